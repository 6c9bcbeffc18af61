/* commwatch-aggregator */
#include <argp.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/ingest/retention/flags.h"
#include "aggregator/server/server.h"
#include "common/access/settings.h"
#include "common/arenas.h"
#include "common/clock.h"
#include "common/daemon.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/options.h"
#include "common/rpc/address.h"
#include "common/rpc/client.h"
#include "common/version.h"

#define DEFAULT_HTTP "127.0.0.1:7461"
#define STORE_PATIENCE_NS CW_SECOND
#define STORE_RETRY_NS (50 * CW_MILLISECOND)

const char *argp_program_version = "commwatch-aggregator " CW_VERSION;

static const cw_option rows[] = {
    {"data", "DIR", NULL, "The store's folder, created if missing. Required.",
     CW_TEXT(cw_server_options, data)},
    {"listen", "HOST:PORT", "127.0.0.1:7460", "Where to serve gRPC. Port 0 picks a free one.",
     CW_TEXT(cw_server_options, listen)},
    {"http", "HOST:PORT|off", NULL,
     "Where to serve HTTP. Default: " DEFAULT_HTTP ", if it is free.",
     CW_TEXT(cw_server_options, http)},
    {"hang-after", "SECONDS", NULL,
     "When a stall becomes an incident. The default depends on the job, and is at most 100.",
     CW_DURATION(cw_server_options, engine.hang_after_ns), .least = "1s", .most = "1d"},
    {0},
};

static cw_error *check_address(const char *address, const cw_gate_options *gate)
{
    CW_TRY(cw_address_check(address));
    return cw_address_would_expose(address) ? cw_gate_check_exposure(gate, address) : NULL;
}

static cw_error *check(void *values)
{
    cw_server_options *options = values;
    if (!options->data)
        return cw_error_new(CW_USAGE, "name the store's folder with --data DIR");
    /* A second aggregator on one machine should not fail over a port that nobody asked for. */
    options->http_optional = !options->http;
    if (!options->http)
        options->http = DEFAULT_HTTP;
    else if (strcmp(options->http, "off") == 0)
        options->http = NULL;
    CW_TRY(check_address(options->listen, &options->gate));
    return options->http ? check_address(options->http, &options->gate) : NULL;
}

static void read_options(cw_server_options *options, int argc, char **argv)
{
    static cw_shard_settings shards;
    const cw_option_set sets[] = {
        {&(cw_option_group){.rows = rows, .check = check}, options},
        {&cw_retention_options, &options->engine.retention},
        {&cw_gate_group, &options->gate},
        {&cw_shard_options, &shards},
        {0},
    };
    const cw_program program = {
        .section = "aggregator",
        .summary = "Stores and analyses what agents send, and answers queries about it.",
        .examples = "Example:\n  commwatch-aggregator --data /var/lib/commwatch",
        .sets = sets,
    };
    cw_options_read(&program, argc, argv);
    options->shards = &shards;
    shards.credentials.insecure = options->gate.insecure;
    shards.credentials.flag_prefix = "shard-";
    cw_call_set_credentials(&shards.credentials);
}

static void announce(const char *service, const char *address)
{
    if (address)
        cw_log(CW_LOG_INFO, "%s on %s", service, address);
}

/* The CLI opens a store that has no owner for as long as one answer takes. */
static cw_error *start(const cw_server_options *options, cw_server **server)
{
    for (int64_t until_ns = cw_monotonic_ns() + STORE_PATIENCE_NS;; cw_sleep_ns(STORE_RETRY_NS)) {
        cw_error *error = cw_server_start(options, server);
        if (!error || error->code != CW_UNAVAILABLE || cw_monotonic_ns() >= until_ns)
            return error;
        cw_error_free(error);
    }
}

static void keep_address(char **kept, const char *address)
{
    free(*kept);
    *kept = address ? cw_strdup(address) : NULL;
}

/* A restore asks for a new start, which keeps the ports that were picked for 0. */
static cw_error *serve(cw_server_options options)
{
    char *listen = NULL, *http = NULL;
    cw_error *error = NULL;
    cw_server *server;
    for (bool stops = false; !stops && !(error = start(&options, &server));) {
        keep_address(&listen, cw_server_grpc_address(server));
        keep_address(&http, cw_server_http_address(server));
        announce("listening", options.listen = listen);
        announce("http", options.http = http);
        stops = cw_daemon_wait_for_stop();
        cw_server_stop(server);
    }
    free(listen);
    free(http);
    return error;
}

int main(int argc, char **argv)
{
    cw_limit_arenas(0);
    cw_daemon_prepare();
    cw_daemon_allow_restarts();
    cw_server_options options = {0};
    read_options(&options, argc, argv);
    cw_error *error = serve(options);
    if (!error)
        cw_log(CW_LOG_INFO, "stopped");
    return cw_log_error(error);
}
