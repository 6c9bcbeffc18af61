/* Turns the collectors on from inside a container, whose /etc/ld.so.preload names this library.
 *
 * A pod's spec cannot extend a variable that only the image sets, and none of its variables reach
 * what sshd starts. This runs at the start of each process, sees the environment as it really is,
 * and adds to it. Every program of the container pays for a mistake here, so it loads on any glibc
 * since 2.17, prints nothing, and leaves the collectors out where they could not load. */
#include <errno.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <link.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "agent/collectors/join/other_profiler.h"
#include "agent/collectors/join/program.h"
#include "agent/collectors/join/variables.h"
#include "agent/collectors/text.h"

#define OWN_NAME "/libcommwatch-join.so"
#define OLDEST_GLIBC "2.28"

/* A program built with AddressSanitizer would refuse to start behind any preloaded library. */
const char *cw_sanitizer_options(void) __asm__("__asan_default_options");
const char *cw_sanitizer_options(void)
{
    return "verify_asan_link_order=0";
}

static int copy_folder(struct dl_phdr_info *object, size_t size __attribute__((unused)),
                       void *folder)
{
    const char *path = object->dlpi_name;
    return cw_text_ends(path, OWN_NAME) &&
           cw_text_append(folder, PATH_MAX, "%.*s", (int)(strlen(path) - strlen(OWN_NAME)), path);
}

static bool is_set_to(const char *name, const char *value)
{
    return cw_env(name) && strcmp(cw_env(name), value) == 0;
}

static const char *list_in(const char *name)
{
    return cw_env(name) ? cw_env(name) : "";
}

/* The user may choose these. The rest say where the process is, and mpiexec brings along the
 * launcher's, which are wrong here. */
static bool is_a_default(const char *name)
{
    return strcmp(name, "COMMWATCH_JOB") == 0 || strcmp(name, "COMMWATCH_RINGS") == 0;
}

static void add_names(const char *folder)
{
    char text[4096], *rest = text;
    cw_text_read(text, sizeof text, "%s/pod.env", folder);
    for (char *value; (value = strsep(&rest, "\n"));) {
        const char *name = strsep(&value, "=");
        if (!value || (is_a_default(name) && cw_env(name)))
            continue;
        if (*value)
            cw_variable_set(name, "%s", value);
        else
            cw_variable_unset(name);
    }
}

/* Python imports the first sitecustomize on its path. Ours goes on to the user's.
 * A shell sees the path without ours, and what it starts comes here again. */
static void add_python(const char *folder, cw_program_kind kind)
{
    char boot[PATH_MAX] = "";
    const char *old = list_in("PYTHONPATH");
    if (!cw_text_append(boot, sizeof boot, "%s/python/commwatch/_boot", folder))
        return;
    if (kind == CW_SHELL)
        cw_variable_remove("PYTHONPATH", boot);
    else if (!cw_text_starts(old, boot))
        cw_variable_set("PYTHONPATH", "%s%s%s", boot, *old ? ":" : "", old);
}

/* getpwuid() would load name services into every process. */
static const char *find_home(char *buffer, size_t size)
{
    FILE *file = fopen("/etc/passwd", "re");
    if (!file)
        return NULL;
    struct passwd entry, *user = NULL;
    while (fgetpwent_r(file, &entry, buffer, size, &user) == 0 && user->pw_uid != getuid())
        user = NULL;
    fclose(file);
    return user ? user->pw_dir : NULL;
}

/* Each process decides afresh, since the script that started it may have brought in a plugin. */
static void add_nccl(const char *folder, cw_program_kind kind)
{
    char ours[PATH_MAX] = "", user[1024], reason[CW_CLAUSE_SIZE] = "";
    cw_text_append(ours, sizeof ours, "%s/" CW_NCCL_PLUGIN, folder);
    if (is_set_to(CW_NCCL_PLUGIN_VARIABLE, ours))
        cw_variable_unset(CW_NCCL_PLUGIN_VARIABLE);
    if (kind == CW_SHELL)
        return;
    if (is_set_to("COMMWATCH_NCCL", "none"))
        cw_text_set(reason, sizeof reason, "COMMWATCH_NCCL is none");
    else if (!is_set_to("COMMWATCH_NCCL", "replace"))
        cw_find_other_profiler(find_home(user, sizeof user), reason);
    if (*reason) {
        cw_variable_set("COMMWATCH_NCCL_OFF", "%s", reason);
    } else {
        cw_variable_unset("COMMWATCH_NCCL_OFF");
        cw_variable_set(CW_NCCL_PLUGIN_VARIABLE, "%s", ours);
    }
}

static bool is_mpi_rank(void)
{
    return cw_env("OMPI_COMM_WORLD_RANK") || cw_env("PMI_RANK") || cw_env("PMI_ID") ||
           cw_env("PMIX_RANK");
}

static bool names_mpi_collector(const char *text)
{
    return strstr(text, "libcommwatch-openmpi") || strstr(text, "libcommwatch-mpich");
}

static int is_mpi_collector(struct dl_phdr_info *object, size_t size __attribute__((unused)),
                            void *unused __attribute__((unused)))
{
    return names_mpi_collector(object->dlpi_name);
}

/* The constructors of the program's libraries have run, and would run again. GNU OpenMP's has bound
 * this thread to its first place if it was asked to, and would then take that for all the CPUs. */
static bool can_start_again(const cw_program *program)
{
    if (cw_env("OMP_PROC_BIND") || cw_env("OMP_PLACES") || cw_env("GOMP_CPU_AFFINITY")) {
        cw_explain("LD_PRELOAD stays as it was loaded, since OpenMP may have bound this process");
        return false;
    }
    /* Where the loader was run by hand, it is the program, and its arguments are gone. */
    return *program->path && getauxval(AT_BASE);
}

/* A rank inherits the MPI collectors from the daemon that starts it. If LD_PRELOAD was replaced on
 * the way, or they are not wanted, it is too late for the loader, so the rank starts again before
 * its main() has run. */
static void add_mpi(const char *folder, const cw_program *program, char **argv)
{
    char ours[PATH_MAX] = "";
    if ((!is_mpi_rank() && program->kind != CW_RANK_STARTER) ||
        !cw_text_append(ours, sizeof ours, "%s/libcommwatch-openmpi.so:%s/libcommwatch-mpich.so",
                        folder, folder))
        return;
    const char *old = list_in("LD_PRELOAD");
    bool is_wanted = !is_set_to("COMMWATCH_MPI", "none");
    /* The variable and the loader must agree. A library may have changed the variable, and then
     * this would start again without end. */
    if (names_mpi_collector(old) == is_wanted ||
        (dl_iterate_phdr(is_mpi_collector, NULL) != 0) == is_wanted)
        return;
    if (is_wanted)
        cw_variable_set("LD_PRELOAD", "%s%s%s", old, *old ? ":" : "", ours);
    else
        cw_variable_remove("LD_PRELOAD", ours);
    if (program->kind == CW_ANY_PROGRAM &&
        names_mpi_collector(list_in("LD_PRELOAD")) == is_wanted && can_start_again(program))
        execve(program->path, argv, environ);
}

/* glibc gives a constructor the arguments of main(). */
__attribute__((constructor)) static void join(int argc __attribute__((unused)), char **argv)
{
    int saved_errno = errno;
    char folder[PATH_MAX] = "";
    if (strverscmp(gnu_get_libc_version(), OLDEST_GLIBC) < 0) {
        cw_explain("off: glibc %s is older than " OLDEST_GLIBC, gnu_get_libc_version());
    } else if (!getauxval(AT_SECURE) && !cw_env_is_on("COMMWATCH_DISABLE") &&
               dl_iterate_phdr(copy_folder, folder)) {
        cw_program program;
        cw_program_find(&program);
        add_names(folder);
        add_python(folder, program.kind);
        add_nccl(folder, program.kind);
        add_mpi(folder, &program, argv);
    }
    errno = saved_errno;
}
