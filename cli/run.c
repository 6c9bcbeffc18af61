/* The command run. The job starts first and alone: it waits for no store and inherits nothing of
 * ours, and its rings keep until our agent is up. Past that point no trouble is more than a
 * warning. */
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "agent/collectors/job_name.h"
#include "agent/collectors/reader/ring_reader.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/delivery.h"
#include "cli/job_environment.h"
#include "cli/job_incidents.h"
#include "cli/messages.h"
#include "cli/paths.h"
#include "cli/render/text.h"

/* `rings` is NULL to leave the job unwatched. Returns 0, or our exit status if it did not start. */
static int start_job(const cw_invocation *invocation, cw_job_settings settings, const char *rings)
{
    cw_array changes = {0};
    settings.rings = rings;
    if (rings)
        cw_job_environment(&settings, &changes);
    *CW_PUSH(&changes, char *) = NULL;
    cw_error *error = cw_child_execute(invocation->operands.items, changes.items);
    cw_texts_free(&changes);
    if (!error)
        return 0;
    int status = error->code == CW_NOT_FOUND ? CW_STATUS_NOT_FOUND : CW_STATUS_CANNOT_EXECUTE;
    cw_exit_status(error);
    return status;
}

static int run_without_agent(const cw_invocation *invocation, cw_job_settings settings,
                             const char *rings)
{
    char *absolute = rings ? cw_absolute_path(rings) : NULL; /* The job may change folder. */
    int failure = start_job(invocation, settings, absolute);
    free(absolute);
    return failure ? failure : cw_child_wait();
}

/* The agent removes each ring that it has emptied, so the kernel notes for us that one was made.
 * Returns -1 if it cannot. */
static int watch_for_rings(const char *rings)
{
    int watch = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (watch < 0 || inotify_add_watch(watch, rings, IN_CREATE | IN_MOVED_TO) >= 0)
        return watch;
    close(watch);
    return -1;
}

static bool saw_a_ring(int watch)
{
    _Alignas(struct inotify_event) char events[4096];
    for (ssize_t size; (size = read(watch, events, sizeof events)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (const struct inotify_event *)(events + at);
            if (event->len && cw_is_ring_name(event->name))
                return true;
            at += (ssize_t)(sizeof *event + event->len);
        }
    }
    return false;
}

static void say_what_next(const cw_connection *connection, const char *job, bool recorded)
{
    if (!cw_is_first_rank())
        return;
    if (recorded)
        cw_mention_incidents(connection, job);
    char *command = cw_connection_command(connection, "report", job);
    if (recorded)
        cw_say("see the result with: %s", command);
    else
        cw_say("nothing was recorded: no process on this host used NCCL, torch.distributed, MPI or "
               "the commwatch API");
    free(command);
}

/* The line for when records are left over. The caller frees it. */
static char *kept_message(const cw_connection *connection, const char *rings)
{
    char *command = cw_delivery_command(connection, rings), *safe = cw_safe_text(command);
    char *message = cw_format(
        "commwatch: warning: not all records were delivered; they are kept for: %s\n", safe);
    free(safe);
    free(command);
    return message;
}

static int watch_job(cw_connection *connection, const char *job, const char *rings, int watch)
{
    cw_delivery delivery;
    cw_error *error = cw_delivery_start(&delivery, connection, rings);
    bool has_agent = !error;
    cw_warn(error, "records stay in their rings");

    int status = cw_child_wait();
    bool recorded = watch < 0 || saw_a_ring(watch);
    char *kept = kept_message(connection, rings);
    cw_child_allow_interrupt(kept);
    bool delivered = has_agent ? cw_delivery_finish(&delivery) : !recorded;
    cw_child_allow_interrupt(NULL);
    if (delivered) {
        cw_remove_rings_folder(rings);
        say_what_next(connection, job, recorded);
    } else {
        fputs(kept, stderr);
    }
    free(kept);
    return status;
}

static int run_with_agent(const cw_invocation *invocation, cw_job_settings settings)
{
    cw_connection connection;
    char *rings = NULL;
    cw_error *error = cw_connection_init(&connection, invocation);
    if (!error)
        error = cw_make_rings_folder(&rings);
    if (error) {
        cw_warn(error, "the job goes unwatched");
        cw_connection_close(&connection);
        return run_without_agent(invocation, settings, NULL);
    }
    int watch = watch_for_rings(rings);
    int status = start_job(invocation, settings, rings);
    if (status)
        cw_remove_rings_folder(rings);
    else
        status = watch_job(&connection, settings.job, rings, watch);
    if (watch >= 0)
        close(watch);
    cw_connection_close(&connection);
    free(rings);
    return status;
}

/* A torchrun that we start has yet to set its variable. */
static const char *run_id_of(const cw_array *words)
{
    const size_t size = strlen("--rdzv-id");
    CW_EACH (char *const, word, words) {
        if (strncmp(*word, "--rdzv-id", size) != 0 && strncmp(*word, "--rdzv_id", size) != 0)
            continue;
        if ((*word)[size] == '=')
            return *word + size + 1;
        if (!(*word)[size] && word + 1 != word_end)
            return word[1];
    }
    return getenv("TORCHELASTIC_RUN_ID");
}

static char *default_name(const cw_array *words)
{
    char name[CW_LAUNCHER_NAME_SIZE];
    if (cw_name_from_launcher(name, sizeof name, run_id_of(words)))
        return cw_strdup(name);
    /* Every job that torchrun or python starts would otherwise have the same name. */
    CW_EACH (char *const, word, words) {
        const char *dot = strrchr(*word, '.');
        if (dot && strcmp(dot, ".py") == 0 && !strpbrk(*word, " =\n"))
            return cw_base_name(*word);
    }
    return cw_base_name(*CW_AT(words, char *, 0));
}

static int run_job(const cw_invocation *invocation)
{
    cw_job_settings settings;
    cw_error *error = cw_read_job_settings(invocation, &settings);
    if (error)
        return cw_exit_status(error);
    char *name = default_name(&invocation->operands);
    settings.job = settings.job ? settings.job : name;
    bool disabled = cw_variable_is_on("COMMWATCH_DISABLE");
    int status = disabled || settings.rings
                     ? run_without_agent(invocation, settings, disabled ? NULL : settings.rings)
                     : run_with_agent(invocation, settings);
    free(name);
    return status;
}

static const cw_flag run_flags[] = {
    {"job", "NAME", "the job's name; the default is Slurm's, torchrun's or the script's",
     "COMMWATCH_JOB", CW_FLAG_TEXT},
    {"rings", "DIR", "leave the rings in DIR for the agent that reads it, and start none",
     "COMMWATCH_RINGS", CW_FLAG_PATH},
    CW_COLLECTOR_FLAGS,
    {0},
};

const cw_command cw_run_command = {
    .name = "run",
    .summary = "run a job with the collectors on",
    .details = "The command keeps its input and output, gets the signals that commwatch is sent, "
               "and gives its exit status. Views answer while it runs. Trouble with monitoring is "
               "a warning and never stops the job.\n"
               "It watches the processes on this host. For a job on several hosts, put it round "
               "each rank or each host's launcher, and name an aggregator.",
    .examples = "commwatch run -- torchrun --nproc-per-node 8 train.py\n"
                "commwatch run --job melt -- mpirun -np 8 lmp -in in.melt\n"
                "mpirun -np 64 commwatch run --job melt --server head:7460 -- lmp -in in.melt",
    .operands = CW_TAKES_COMMAND_LINE,
    .flags = run_flags,
    .run = run_job,
};
