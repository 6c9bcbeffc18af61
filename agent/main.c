/* commwatch-agent */
#include <argp.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/collectors/reader/ring_reader.h"
#include "agent/monitor.h"
#include "agent/watch/watcher.h"
#include "common/access/settings.h"
#include "common/clock.h"
#include "common/daemon.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/options.h"
#include "common/rpc/client.h"
#include "common/version.h"

#define STOP_PATIENCE_NS CW_SECOND
#define STOP_LIMIT_NS (3 * CW_SECOND)
#define WATCHER_STOP_NS (2 * CW_SECOND)

const char *argp_program_version = "commwatch-agent " CW_VERSION;

typedef struct {
    cw_agent_options agent;
    cw_watch_options watch;
    int64_t spool_size;
    bool is_sidecar;
    cw_texts folders;
    cw_credentials credentials;
    cw_monitor_settings monitor;
} settings;

static const cw_option rows[] = {
    {"server", "HOST:PORT", NULL,
     "The aggregator, or any of its shards, with commas between several. Required.",
     CW_TEXT(settings, agent.server)},
    {"rings", "DIR", NULL,
     "Where collectors put their rings. Default: /dev/shm/commwatch; none with --watch.",
     CW_TEXT(settings, agent.rings)},
    {"spool", "DIR", NULL,
     "Where records wait while the aggregator is away. Default: under XDG_STATE_HOME.",
     CW_TEXT(settings, agent.spool)},
    {"spool-size", "SIZE", "1GiB", "The most that the spool holds.", CW_SIZE(settings, spool_size),
     .least = "1MB"},
    {"node", "NAME", NULL, "The host's name in answers. Default: as each collector found it.",
     CW_TEXT(settings, agent.node)},
    {"sidecar", NULL, NULL, "It serves one job and ends with it, so it is not the node's agent.",
     CW_SWITCH(settings, is_sidecar)},
    {0},
};

static const cw_option watch_rows[] = {
    {"watch", "DIR", NULL,
     "Takes in profilers' folders and traces, NCCL's logs, msMonitor's files and events files as "
     "they appear there. May be repeated; the variable has colons between folders.",
     CW_LIST(settings, folders, ':')},
    {"job", "NAME", NULL, "The job that watched files belong to. Default: after their folder.",
     CW_TEXT(settings, watch.job)},
    {"watch-patience", "SECONDS", "10",
     "How long a broken file must lie still before it is taken as it is.",
     CW_DURATION(settings, watch.patience_ns), .least = "1ms", .most = "10d"},
    {"watch-limit", "COUNT", "250000", "The most files and folders that are watched.",
     CW_INTEGER(settings, watch.most_entries), .least = "1"},
    {"comm-kernels", "PATTERNS", NULL,
     "More kernels of a watched PyTorch trace that communicate, as in my_a2a,!multimem.",
     CW_TEXT(settings, watch.comm_kernels)},
    {0},
};

static cw_error *check(void *values)
{
    settings *chosen = values;
    if (!chosen->agent.server)
        return cw_error_new(CW_USAGE, "name the aggregator with --server HOST:PORT");
    /* An agent that is started for some files must not take the rings from the node's own. */
    if (!chosen->agent.rings && !chosen->folders.count)
        chosen->agent.rings = cw_rings_folder();
    chosen->agent.spool_size = (uint64_t)chosen->spool_size;
    chosen->agent.role = chosen->is_sidecar ? CW_AGENT_OF_COMMAND : CW_AGENT_OF_RINGS;
    chosen->watch.folders = chosen->folders.items;
    chosen->watch.folder_count = chosen->folders.count;
    chosen->watch.spool_size = (uint64_t)chosen->spool_size;
    chosen->watch.server = chosen->agent.server;
    chosen->watch.node = chosen->agent.node;
    return NULL;
}

static void read_settings(settings *chosen, int argc, char **argv)
{
    const cw_option_set sets[] = {
        {&(cw_option_group){.rows = rows, .check = check}, chosen},
        {&cw_credentials_group, &chosen->credentials},
        {&(cw_option_group){.title = "Watching folders", .rows = watch_rows}, chosen},
        {&cw_monitor_group, &chosen->monitor},
        {&cw_http_gate_group, &chosen->monitor.gate},
        {0},
    };
    const cw_program program = {
        .section = "agent",
        .summary = "Sends the records of this node's jobs to an aggregator.",
        .examples = "Examples:\n"
                    "  commwatch-agent --server monitor:7460 --spool /var/spool/commwatch\n"
                    "  commwatch-agent --server monitor:7460 --watch /data/profiles",
        .sets = sets,
    };
    cw_options_read(&program, argc, argv);
    cw_call_set_credentials(&chosen->credentials);
    chosen->monitor.gate.insecure = chosen->credentials.insecure;
    chosen->monitor.spool_size = chosen->spool_size;
    chosen->monitor.rings_role = chosen->agent.role;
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
    cw_monitor monitor = {0};
    cw_error *error = start_rings(&chosen.agent, &agent);
    if (!error)
        error = start_watching(&chosen.watch, &watcher);
    if (!error)
        error = cw_monitor_start(&monitor, &chosen.monitor);
    monitor.is_ready = !error;
    if (!error)
        cw_daemon_wait_for_stop();
    monitor.is_ready = false;
    if (agent)
        stop_rings(agent);
    bool has_stopped = !watcher || cw_watcher_stop(watcher, WATCHER_STOP_NS);
    cw_monitor_stop(&monitor);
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
    settings chosen = {0};
    read_settings(&chosen, argc, argv);
    const char *owner = chosen.agent.rings ? chosen.agent.rings : chosen.watch.folders[0];
    char *default_spool = NULL;
    cw_error *error = chosen.agent.spool ? NULL : cw_agent_default_spool(owner, &default_spool);
    if (default_spool)
        chosen.agent.spool = default_spool;
    int status = cw_log_error(error ? error : run(chosen));
    free(default_spool);
    return status;
}
