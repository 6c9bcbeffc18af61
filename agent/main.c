/* commwatch-agent */
#include <argp.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/collectors/reader/ring_reader.h"
#include "agent/watch/watcher.h"
#include "common/array.h"
#include "common/clock.h"
#include "common/daemon.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/version.h"

#define STOP_PATIENCE_NS CW_SECOND
#define STOP_LIMIT_NS (3 * CW_SECOND)
#define WATCHER_STOP_NS (2 * CW_SECOND)
#define LONGEST_PATIENCE_S 1e6
#define SMALLEST_SPOOL 1e6
#define LARGEST_SPOOL 1e18

const char *argp_program_version = "commwatch-agent " CW_VERSION;

enum {
    SERVER = 256,
    RINGS,
    SPOOL,
    SPOOL_SIZE,
    NODE,
    JOB,
    PATIENCE,
    COMM_KERNELS,
    WATCH,
};

static const struct argp_option flags[] = {
    {"server", SERVER, "HOST:PORT", 0, "The aggregator. Required.", 0},
    {"rings", RINGS, "DIR", 0,
     "Where collectors put their rings (/dev/shm/commwatch; none with --watch).", 0},
    {"spool", SPOOL, "DIR", 0,
     "Where records wait while the aggregator is away (under XDG_STATE_HOME).", 0},
    {"spool-size", SPOOL_SIZE, "SIZE", 0, "The most that the spool holds, as in 500MB (1GiB).", 0},
    {"node", NODE, "NAME", 0, "The host's name in answers (as each collector found it).", 0},
    {"job", JOB, "NAME", 0, "The job that watched files belong to (named after their folder).", 0},
    {"watch-patience", PATIENCE, "SECONDS", 0,
     "How long a broken file must lie still before it is taken as it is (10).", 0},
    {"comm-kernels", COMM_KERNELS, "PATTERNS", 0,
     "More kernels of a watched PyTorch trace that communicate, as in my_a2a,!multimem.", 0},
    {"watch", WATCH, "DIR", 0,
     "Takes in profilers' folders and traces, NCCL's logs, msMonitor's files and events files as "
     "they appear "
     "there. "
     "May be repeated.",
     0},
    {0},
};

static const char help[] =
    "Sends the records of this node's jobs to an aggregator.\v"
    "Each flag has a variable: COMMWATCH_SERVER, COMMWATCH_RINGS, COMMWATCH_SPOOL, "
    "COMMWATCH_SPOOL_SIZE, COMMWATCH_NODE, COMMWATCH_JOB, COMMWATCH_WATCH_PATIENCE, "
    "COMMWATCH_COMM_KERNELS and COMMWATCH_WATCH (with colons between folders). The flag wins.\n\n"
    "Examples:\n  commwatch-agent --server monitor:7460 --spool /var/spool/commwatch\n"
    "  commwatch-agent --server monitor:7460 --watch /data/profiles";

typedef struct {
    cw_agent_options agent;
    cw_watch_options watch;
    const char *spool_size, *patience;
    cw_array folders; /* char *, to watch. */
} settings;

/* In bytes; 0 if it is no size. MB is decimal and MiB binary, with or without the B. */
static double parse_size(const char *text)
{
    char *unit;
    double size = strtod(text, &unit);
    unit += *unit == ' ';
    const char *prefixes = "kmgt", *prefix = *unit ? strchr(prefixes, *unit | 0x20) : NULL;
    if (prefix) {
        bool binary = *++unit == 'i';
        unit += binary;
        for (const char *step = prefixes; step <= prefix; step++)
            size *= binary ? 1024 : 1000;
    }
    return !*unit || strcasecmp(unit, "B") == 0 ? size : 0;
}

static void check_watching(settings *chosen, struct argp_state *state)
{
    const char *listed = chosen->folders.count ? "" : cw_daemon_setting("COMMWATCH_WATCH", "");
    while (*(listed += strspn(listed, ":"))) {
        int size = (int)strcspn(listed, ":");
        *CW_PUSH(&chosen->folders, char *) = cw_format("%.*s", size, listed);
        listed += size;
    }
    char *rest;
    double seconds = strtod(chosen->patience, &rest);
    if ((*rest && strcmp(rest, "s") != 0) || !(seconds > 0 && seconds <= LONGEST_PATIENCE_S))
        argp_error(state, "'%s' is not a patience: expected seconds, as in 10", chosen->patience);
    chosen->watch.patience_ns = (int64_t)(seconds * CW_SECOND);
    chosen->watch.folders = chosen->folders.items;
    chosen->watch.folder_count = chosen->folders.count;
    chosen->watch.server = chosen->agent.server;
    chosen->watch.node = chosen->agent.node;
}

static void check_settings(settings *chosen, struct argp_state *state)
{
    if (!chosen->agent.server)
        argp_error(state, "name the aggregator with --server HOST:PORT");
    check_watching(chosen, state);
    /* An agent that is started for some files must not take the rings from the node's own. */
    if (!chosen->agent.rings && !chosen->folders.count)
        chosen->agent.rings = cw_rings_folder();
    if (!chosen->spool_size)
        return;
    double size = parse_size(chosen->spool_size);
    if (size >= SMALLEST_SPOOL && size <= LARGEST_SPOOL)
        chosen->agent.spool_size = (uint64_t)size;
    else
        argp_error(state, "'%s' is not a spool size: expected 1MB or more, as in 500MB or 2GiB",
                   chosen->spool_size);
}

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    settings *chosen = state->input;
    const char **texts[] = {&chosen->agent.server, &chosen->agent.rings,       &chosen->agent.spool,
                            &chosen->spool_size,   &chosen->agent.node,        &chosen->watch.job,
                            &chosen->patience,     &chosen->watch.comm_kernels};
    if (key >= SERVER && key <= WATCH && !*value)
        argp_error(state, "--%s needs a value", flags[key - SERVER].name);
    else if (key == WATCH)
        *CW_PUSH(&chosen->folders, char *) = cw_strdup(value);
    else if (key >= SERVER && key < WATCH)
        *texts[key - SERVER] = value;
    else if (key == ARGP_KEY_ARG)
        argp_error(state, "unexpected argument '%s'", value);
    else if (key == ARGP_KEY_END)
        check_settings(chosen, state);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static settings parse_settings(int argc, char **argv)
{
    settings chosen = {.agent = {.server = cw_daemon_setting("COMMWATCH_SERVER", NULL),
                                 .rings = cw_daemon_setting("COMMWATCH_RINGS", NULL),
                                 .spool = cw_daemon_setting("COMMWATCH_SPOOL", NULL),
                                 .node = cw_daemon_setting("COMMWATCH_NODE", NULL)},
                       .watch = {.job = cw_daemon_setting("COMMWATCH_JOB", NULL),
                                 .comm_kernels = cw_daemon_setting("COMMWATCH_COMM_KERNELS", NULL)},
                       .spool_size = cw_daemon_setting("COMMWATCH_SPOOL_SIZE", NULL),
                       .patience = cw_daemon_setting("COMMWATCH_WATCH_PATIENCE", "10")};
    const struct argp parser = {.options = flags, .parser = parse_flag, .doc = help};
    argp_parse(&parser, argc, argv, 0, NULL, &chosen);
    return chosen;
}

static cw_error *start_rings(const cw_agent_options *options, cw_agent **agent)
{
    if (!options->rings) {
        cw_log(CW_LOG_INFO, "reading no rings; --rings DIR would do that too");
        return NULL;
    }
    CW_TRY(cw_agent_start(options, agent));
    cw_log(CW_LOG_INFO, "reading rings in %s for %s, with the spool in %s", options->rings,
           options->server, options->spool);
    return NULL;
}

static cw_error *start_watching(const cw_watch_options *options, cw_watcher **watcher)
{
    if (options->folder_count)
        CW_TRY(cw_watcher_start(options, watcher));
    for (size_t i = 0; i < options->folder_count; i++)
        cw_log(CW_LOG_INFO, "watching %s%s for %s", options->folders[i],
               access(options->folders[i], F_OK) ? ", which is not there yet," : "",
               options->server);
    return NULL;
}

static void stop_rings(cw_agent *agent)
{
    cw_agent_leftovers left = cw_agent_stop(agent, STOP_PATIENCE_NS, STOP_LIMIT_NS);
    if (left.spooled_bytes || left.rings)
        cw_log(CW_LOG_WARNING,
               "left for the next start: %" PRIu64 " bytes in the spool, and records in %" PRIu64
               " rings",
               left.spooled_bytes, left.rings);
}

static cw_error *run(settings chosen)
{
    char *state = cw_format("%s/watch", chosen.agent.spool);
    chosen.watch.state = state;
    cw_agent *agent = NULL;
    cw_watcher *watcher = NULL;
    cw_error *error = start_rings(&chosen.agent, &agent);
    if (!error)
        error = start_watching(&chosen.watch, &watcher);
    if (!error)
        cw_daemon_wait_for_stop();
    if (agent)
        stop_rings(agent);
    bool has_stopped = !watcher || cw_watcher_stop(watcher, WATCHER_STOP_NS);
    if (!error)
        cw_log(CW_LOG_INFO, "stopped");
    if (!has_stopped)
        _exit(0);
    free(state);
    return error;
}

int main(int argc, char **argv)
{
    cw_daemon_prepare();
    settings chosen = parse_settings(argc, argv);
    const char *owner = chosen.agent.rings ? chosen.agent.rings : chosen.watch.folders[0];
    char *default_spool = NULL;
    cw_error *error = chosen.agent.spool ? NULL : cw_agent_default_spool(owner, &default_spool);
    if (default_spool)
        chosen.agent.spool = default_spool;
    int status = cw_log_error(error ? error : run(chosen));
    free(default_spool);
    CW_EACH (char *, folder, &chosen.folders)
        free(*folder);
    cw_array_free(&chosen.folders);
    return status;
}
