#include "agent/collectors/mpi/lookup.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>

#include "agent/collectors/text.h"

typedef struct {
    size_t to_skip;
    char path[PATH_MAX];
} search;

/* Only copies the name: calling dlopen() from here would take the linker's locks out of order. */
static int copy_path(struct dl_phdr_info *object, size_t size __attribute__((unused)), void *data)
{
    search *wanted = data;
    if (wanted->to_skip--)
        return 0;
    cw_text_set(wanted->path, sizeof wanted->path, object->dlpi_name);
    return 1;
}

static void *find_in(const char *path, const char *name)
{
    void *library = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return NULL;
    /* Going back to one of our own libraries would pass the call round in a circle. */
    void *symbol = dlsym(library, "commwatch_init") ? NULL : dlsym(library, name);
    /* A library whose symbol we keep stays open, so that it cannot be unloaded. */
    if (!symbol)
        dlclose(library);
    return symbol;
}

void *cw_lookup_next(const char *name)
{
    void *symbol = dlsym(RTLD_NEXT, name);
    for (size_t index = 0; !symbol; index++) {
        search wanted = {.to_skip = index};
        if (!dl_iterate_phdr(copy_path, &wanted))
            break;
        symbol = find_in(wanted.path, name);
    }
    dlerror(); /* Our misses are not the program's errors. */
    return symbol;
}

void *cw_lookup_beside(const void *address, const char *name)
{
    Dl_info library;
    void *own = dladdr(address, &library) ? find_in(library.dli_fname, name) : NULL;
    void *first = own ? dlsym(RTLD_DEFAULT, name) : NULL;
    dlerror();
    return first ? first : own;
}
