/* commwatch-agent */
#include <argp.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "agent/agent.h"
#include "agent/collectors/reader/ring_reader.h"
#include "common/clock.h"
#include "common/daemon.h"
#include "common/log.h"
#include "common/version.h"

#define STOP_PATIENCE_NS CW_SECOND
#define STOP_LIMIT_NS (3 * CW_SECOND)
#define SMALLEST_SPOOL 1e6
#define LARGEST_SPOOL 1e18

const char *argp_program_version = "commwatch-agent " CW_VERSION;

enum {
    SERVER = 256,
    RINGS,
    SPOOL,
    SPOOL_SIZE,
    NODE,
};

static const struct argp_option flags[] = {
    {"server", SERVER, "HOST:PORT", 0, "The aggregator. Required.", 0},
    {"rings", RINGS, "DIR", 0, "Where collectors put their rings (/dev/shm/commwatch).", 0},
    {"spool", SPOOL, "DIR", 0,
     "Where records wait while the aggregator is away (under XDG_STATE_HOME).", 0},
    {"spool-size", SPOOL_SIZE, "SIZE", 0, "The most that the spool holds, as in 500MB (1GiB).", 0},
    {"node", NODE, "NAME", 0, "The host's name in answers (as each collector found it).", 0},
    {0},
};

static const char help[] =
    "Sends the records of this node's jobs to an aggregator.\v"
    "Each flag has a variable: COMMWATCH_SERVER, COMMWATCH_RINGS, COMMWATCH_SPOOL, "
    "COMMWATCH_SPOOL_SIZE and COMMWATCH_NODE. The flag wins.\n\n"
    "Example:\n  commwatch-agent --server monitor:7460 --spool /var/spool/commwatch";

typedef struct {
    cw_agent_options agent;
    const char *spool_size;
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

static void check_settings(settings *chosen, struct argp_state *state)
{
    if (!chosen->agent.server)
        argp_error(state, "name the aggregator with --server HOST:PORT");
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
    const char **texts[] = {&chosen->agent.server, &chosen->agent.rings, &chosen->agent.spool,
                            &chosen->spool_size, &chosen->agent.node};
    if (key >= SERVER && key <= NODE && !*value)
        argp_error(state, "--%s needs a value", flags[key - SERVER].name);
    else if (key >= SERVER && key <= NODE)
        *texts[key - SERVER] = value;
    else if (key == ARGP_KEY_ARG)
        argp_error(state, "unexpected argument '%s'", value);
    else if (key == ARGP_KEY_END)
        check_settings(chosen, state);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static cw_agent_options parse_options(int argc, char **argv)
{
    settings chosen = {{.server = cw_daemon_setting("COMMWATCH_SERVER", NULL),
                        .rings = cw_rings_folder(),
                        .spool = cw_daemon_setting("COMMWATCH_SPOOL", NULL),
                        .node = cw_daemon_setting("COMMWATCH_NODE", NULL)},
                       cw_daemon_setting("COMMWATCH_SPOOL_SIZE", NULL)};
    const struct argp parser = {.options = flags, .parser = parse_flag, .doc = help};
    argp_parse(&parser, argc, argv, 0, NULL, &chosen);
    return chosen.agent;
}

static cw_error *run(const cw_agent_options *options)
{
    cw_agent *agent;
    CW_TRY(cw_agent_start(options, &agent));
    cw_log(CW_LOG_INFO, "reading rings in %s for %s, with the spool in %s", options->rings,
           options->server, options->spool);
    cw_daemon_wait_for_stop();
    cw_agent_leftovers left = cw_agent_stop(agent, STOP_PATIENCE_NS, STOP_LIMIT_NS);
    if (left.spooled_bytes || left.rings)
        cw_log(CW_LOG_WARNING,
               "left for the next start: %" PRIu64 " bytes in the spool, and records in %" PRIu64
               " rings",
               left.spooled_bytes, left.rings);
    cw_log(CW_LOG_INFO, "stopped");
    return NULL;
}

int main(int argc, char **argv)
{
    cw_daemon_prepare();
    cw_agent_options options = parse_options(argc, argv);
    char *default_spool = NULL;
    cw_error *error = options.spool ? NULL : cw_agent_default_spool(options.rings, &default_spool);
    if (default_spool)
        options.spool = default_spool;
    int status = cw_log_error(error ? error : run(&options));
    free(default_spool);
    return status;
}
