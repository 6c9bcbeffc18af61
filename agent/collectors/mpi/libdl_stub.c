/* Linked against, and never loaded or shipped.
 *
 * glibc 2.34 moved these functions from libdl.so.2 to libc.so.6 under a new symbol version, which a
 * collector built there would demand. Linking against this stand-in instead leaves the references
 * without a version and names libdl.so.2, which works on every glibc. */
#define STAND_IN(name)                                                                             \
    void name(void);                                                                               \
    void name(void)                                                                                \
    {                                                                                              \
    }

STAND_IN(dladdr)
STAND_IN(dlclose)
STAND_IN(dlerror)
STAND_IN(dlopen)
STAND_IN(dlsym)
