/* commwatch-aggregator */
#include <argp.h>
#include <string.h>

#include "aggregator/server/server.h"
#include "common/clock.h"
#include "common/daemon.h"
#include "common/hang_after.h"
#include "common/log.h"
#include "common/rpc/address.h"
#include "common/version.h"

#define DEFAULT_LISTEN "127.0.0.1:7460"
#define DEFAULT_HTTP "127.0.0.1:7461"
#define STORE_PATIENCE_NS CW_SECOND
#define STORE_RETRY_NS (50 * CW_MILLISECOND)

const char *argp_program_version = "commwatch-aggregator " CW_VERSION;

enum {
    DATA = 256,
    LISTEN,
    HTTP,
    HANG_AFTER,
};

static const struct argp_option flags[] = {
    {"data", DATA, "DIR", 0, "The store's folder, created if missing. Required.", 0},
    {"listen", LISTEN, "HOST:PORT", 0, "Where to serve gRPC (" DEFAULT_LISTEN ").", 0},
    {"http", HTTP, "HOST:PORT|off", 0, "Where to serve HTTP (" DEFAULT_HTTP ").", 0},
    {"hang-after", HANG_AFTER, "SECONDS", 0,
     "When a stall becomes an incident (by default it depends on the job, and is at most 100).", 0},
    {0},
};

static const char help[] =
    "Stores and analyses what agents send, and answers queries about it.\v"
    "Port 0 picks a free port. Each flag has a variable: COMMWATCH_DATA, COMMWATCH_LISTEN, "
    "COMMWATCH_HTTP and COMMWATCH_HANG_AFTER. The flag wins.\n\n"
    "Example:\n  commwatch-aggregator --data /var/lib/commwatch --listen 0.0.0.0:7460";

static void read_hang_after(const char *value, struct argp_state *state)
{
    cw_error *error =
        cw_read_hang_after(value, &((cw_server_options *)state->input)->hang_after_ns);
    if (error)
        argp_error(state, "%s", error->message);
    cw_error_free(error);
}

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    cw_server_options *options = state->input;
    if (key == DATA)
        options->data = value;
    else if (key == LISTEN)
        options->listen = value;
    else if (key == HTTP)
        options->http = value;
    else if (key == HANG_AFTER)
        read_hang_after(value, state);
    else if (key == ARGP_KEY_ARG)
        argp_error(state, "unexpected argument '%s'", value);
    else if (key == ARGP_KEY_END && (!options->data || !*options->data))
        argp_error(state, "name the store's folder with --data DIR");
    else if (key == ARGP_KEY_END && !options->hang_after_ns)
        read_hang_after(NULL, state);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static cw_server_options parse_options(int argc, char **argv)
{
    cw_server_options options = {.data = cw_daemon_setting("COMMWATCH_DATA", NULL),
                                 .listen = cw_daemon_setting("COMMWATCH_LISTEN", DEFAULT_LISTEN),
                                 .http = cw_daemon_setting("COMMWATCH_HTTP", NULL)};
    const struct argp parser = {.options = flags, .parser = parse_flag, .doc = help};
    argp_parse(&parser, argc, argv, 0, NULL, &options);

    /* A second aggregator on one machine should not fail over a port that nobody asked for. */
    options.http_optional = !options.http;
    if (!options.http)
        options.http = DEFAULT_HTTP;
    else if (strcmp(options.http, "off") == 0)
        options.http = NULL;
    return options;
}

static void announce(const char *service, const char *address, const char *rights)
{
    if (address && !cw_address_is_local(address))
        cw_log(CW_LOG_WARNING,
               "there is no authentication or encryption: whoever reaches %s can %s every job",
               address, rights);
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

int main(int argc, char **argv)
{
    cw_daemon_prepare();
    cw_server_options options = parse_options(argc, argv);
    cw_server *server;
    cw_error *error = start(&options, &server);
    if (error)
        return cw_log_error(error);
    announce("listening", cw_server_grpc_address(server), "read and add to");
    announce("http", cw_server_http_address(server), "read");
    cw_daemon_wait_for_stop();
    cw_server_stop(server);
    cw_log(CW_LOG_INFO, "stopped");
    return 0;
}
