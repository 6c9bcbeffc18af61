#include "cli/job_environment.h"

#include <errno.h>
#include <libgen.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/collectors/join/other_profiler.h"
#include "agent/collectors/rank_variables.h"
#include "cli/messages.h"
#include "cli/paths.h"
#include "cli/render/text.h"

enum {
    MOST_DIGITS = 9
};

typedef struct {
    const cw_job_settings *settings;
    char *folder; /* The collectors'. */
    cw_array *changes;
} setup;

static const char *const collectors[] = {
    [CW_MPI_OPENMPI] = "libcommwatch-openmpi.so",
    [CW_MPI_MPICH] = "libcommwatch-mpich.so",
};

char *cw_collectors_folder(const char *given)
{
    if (given)
        return cw_absolute_path(given);
    char *program = realpath("/proc/self/exe", NULL);
    char *folder = cw_format("%s/lib/commwatch", program ? dirname(dirname(program)) : "/usr");
    free(program);
    /* Installed, they have a folder of their own, since it goes on the job's library path. */
    if (access(folder, F_OK) != 0)
        *strrchr(folder, '/') = '\0';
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

static void set(const setup *s, const char *variable, const char *value)
{
    if (value)
        *CW_PUSH(s->changes, char *) = cw_format("%s=%s", variable, value);
}

static const char *inherited(const setup *s, const char *variable)
{
    const char *value = s->settings->is_elsewhere ? NULL : getenv(variable);
    return value ? value : "";
}

/* Adds nothing twice, since one run may be inside another. */
static void extend_list(const setup *s, const char *variable, const cw_array *items)
{
    const char *old = inherited(s, variable);
    cw_array list = {0};
    cw_text_add(&list, old);
    CW_EACH (char *const, item, items) {
        if (!list_has(old, *item))
            cw_text_addf(&list, "%s%s", list.count ? ":" : "", *item);
    }
    char *value = cw_text_finish(&list);
    set(s, variable, items->count ? value : NULL);
    free(value);
}

/* Its path, which the caller frees. NULL, after a warning, if it is not there. */
static char *find_collector(const setup *s, const char *name, const char *library)
{
    char *path = cw_format("%s/%s", s->folder, name);
    if (s->settings->is_elsewhere || access(path, R_OK) == 0)
        return path;
    cw_error *error = cw_error_errno(errno, "cannot read the collector %s", path);
    char *consequence = cw_format("name its folder with --lib, or %s goes unwatched", library);
    cw_warn(error, consequence);
    free(consequence);
    free(path);
    return NULL;
}

static void add_mpi(const setup *s)
{
    cw_array preloads = {0};
    for (cw_mpi_choice mpi = CW_MPI_OPENMPI; mpi <= CW_MPI_MPICH; mpi++) {
        bool is_wanted = s->settings->mpi == CW_MPI_AUTO || s->settings->mpi == mpi;
        char *path = is_wanted ? find_collector(s, collectors[mpi], "that MPI") : NULL;
        if (path) /* LD_PRELOAD splits at spaces too; the library path does not. */
            *CW_PUSH(&preloads, char *) = cw_strdup(strchr(path, ' ') ? collectors[mpi] : path);
        free(path);
    }
    extend_list(s, "LD_PRELOAD", &preloads);
    cw_texts_free(&preloads);
}

char *cw_rival_nccl_profiler(void)
{
    const struct passwd *user = getpwuid(getuid());
    char clause[CW_CLAUSE_SIZE];
    return cw_find_other_profiler(user ? user->pw_dir : NULL, clause) ? cw_strdup(clause) : NULL;
}

/* The reason goes into the job, where the PyTorch collector puts it among each rank's notes. */
static void add_nccl(const setup *s)
{
    cw_nccl_choice choice = s->settings->nccl;
    bool yields = choice == CW_NCCL_AUTO && !s->settings->is_elsewhere;
    char *other = yields ? cw_rival_nccl_profiler() : NULL;
    if (other && cw_is_first_rank())
        cw_say("warning: NCCL loads one profiler, and %s; its operations are not timed unless you "
               "give --nccl replace",
               other);
    const char *reason = choice == CW_NCCL_NONE ? "--nccl none was given" : other;
    char *path = reason ? NULL : find_collector(s, CW_NCCL_PLUGIN, "NCCL");
    set(s, CW_NCCL_PLUGIN_VARIABLE, path);
    if (reason || *inherited(s, "COMMWATCH_NCCL_OFF"))
        set(s, "COMMWATCH_NCCL_OFF", reason ? reason : "");
    free(path);
    free(other);
}

/* Python imports the first sitecustomize on its path. Ours goes on to the user's. */
static void add_python(const setup *s)
{
    char *boot = find_collector(s, "python/commwatch/_boot", "PyTorch");
    const char *old = inherited(s, "PYTHONPATH");
    if (boot && list_has(old, boot))
        set(s, "PYTHONPATH", old);
    else if (boot)
        *CW_PUSH(s->changes, char *) = cw_format("PYTHONPATH=%s%s%s", boot, *old ? ":" : "", old);
    free(boot);
}

cw_error *cw_read_job_settings(const cw_invocation *invocation, cw_job_settings *settings)
{
    const char *steps = cw_setting(invocation, "overlap-every");
    *settings = (cw_job_settings){
        .job = cw_setting(invocation, "job"),
        .rings = cw_setting(invocation, "rings"),
        .overlap_every = steps,
        .lib = cw_setting(invocation, "lib"),
        .mpi = (cw_mpi_choice)cw_choice(invocation, "mpi"),
        .nccl = (cw_nccl_choice)cw_choice(invocation, "nccl"),
    };
    if (!steps || (*steps && !steps[strspn(steps, "0123456789")] && strlen(steps) <= MOST_DIGITS))
        return NULL;
    return cw_error_new(CW_USAGE, "%s takes a number of steps, or 0 for never, not '%s'",
                        cw_flag_value(invocation, "overlap-every") ? "--overlap-every"
                                                                   : "COMMWATCH_OVERLAP_EVERY",
                        steps);
}

void cw_job_environment(const cw_job_settings *settings, cw_array *changes)
{
    setup s = {settings, cw_collectors_folder(settings->lib), changes};
    set(&s, "COMMWATCH_JOB", settings->job);
    set(&s, "COMMWATCH_RINGS", settings->rings);
    set(&s, "COMMWATCH_OVERLAP_EVERY", settings->overlap_every);
    if (strchr(s.folder, ':')) {
        cw_say("warning: the loader cannot use %s, which has a colon; the job goes unwatched",
               s.folder);
    } else {
        add_nccl(&s);
        add_python(&s);
        add_mpi(&s);
        /* An image's own library path must not be lost, and its job can do without ours. */
        if (!settings->is_elsewhere)
            extend_list(&s, "LD_LIBRARY_PATH", &(cw_array){.items = &s.folder, .count = 1});
    }
    free(s.folder);
}

bool cw_is_first_rank(void)
{
    static const char *const variables[] = {CW_RANK_VARIABLES};
    for (size_t i = 0; i < CW_COUNT(variables); i++) {
        const char *rank = getenv(variables[i]);
        if (rank && *rank)
            return strcmp(rank, "0") == 0;
    }
    return true;
}
