#include "cli/job_environment.h"

#include <errno.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/messages.h"
#include "cli/paths.h"
#include "cli/render/text.h"

static const char *const collectors[] = {
    [CW_MPI_OPENMPI] = "libcommwatch-openmpi.so",
    [CW_MPI_MPICH] = "libcommwatch-mpich.so",
};

static char *library_folder(const char *given)
{
    if (given)
        return cw_absolute_path(given);
    char *program = realpath("/proc/self/exe", NULL);
    char *folder = cw_format("%s/lib", program ? dirname(dirname(program)) : "/usr");
    free(program);
    return folder;
}

static bool list_has(const char *list, const char *item)
{
    for (size_t length; *list; list += length + (list[length] != '\0')) {
        length = strcspn(list, ":");
        if (length == strlen(item) && strncmp(list, item, length) == 0)
            return true;
    }
    return false;
}

/* Adds nothing twice, since one run may be inside another. */
static void extend_list(const char *variable, const cw_array *items, cw_array *changes)
{
    const char *old = getenv(variable);
    cw_array list = {0};
    cw_text_add(&list, old ? old : "");
    for (size_t i = 0; i < items->count; i++) {
        const char *item = *CW_AT(items, char *, i);
        if (!old || !list_has(old, item))
            cw_text_addf(&list, "%s%s", list.count ? ":" : "", item);
    }
    char *value = cw_text_finish(&list);
    if (items->count)
        *CW_PUSH(changes, char *) = cw_format("%s=%s", variable, value);
    free(value);
}

static void add_collector(const char *folder, const char *name, cw_array *preloads)
{
    char *path = cw_format("%s/%s", folder, name);
    if (access(path, R_OK) != 0)
        cw_warn(cw_error_errno(errno, "cannot read the collector %s", path),
                "name its folder with --lib, or that MPI goes unwatched");
    else /* LD_PRELOAD splits at spaces too; the library path does not. */
        *CW_PUSH(preloads, char *) = cw_strdup(strchr(path, ' ') ? name : path);
    free(path);
}

static void add_libraries(const char *folder, cw_mpi_choice choice, cw_array *changes)
{
    if (strchr(folder, ':')) {
        cw_say("warning: the loader cannot use %s, which has a colon; the job goes unwatched",
               folder);
        return;
    }
    cw_array preloads = {0};
    for (cw_mpi_choice mpi = CW_MPI_OPENMPI; mpi <= CW_MPI_MPICH; mpi++) {
        if (choice == CW_MPI_AUTO || choice == mpi)
            add_collector(folder, collectors[mpi], &preloads);
    }
    extend_list("LD_PRELOAD", &preloads, changes);
    extend_list("LD_LIBRARY_PATH", &(cw_array){.items = &folder, .count = 1}, changes);
    cw_texts_free(&preloads);
}

void cw_job_environment(const cw_job_settings *settings, cw_array *changes)
{
    *CW_PUSH(changes, char *) = cw_format("COMMWATCH_JOB=%s", settings->job);
    *CW_PUSH(changes, char *) = cw_format("COMMWATCH_RINGS=%s", settings->rings);
    char *folder = library_folder(settings->lib);
    add_libraries(folder, settings->mpi, changes);
    free(folder);
}
