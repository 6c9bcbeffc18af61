/* The command serve. */
#include <pthread.h>
#include <stdlib.h>

#include "aggregator/server/client.h"
#include "aggregator/server/http.h"
#include "cli/commands.h"
#include "cli/connection.h"
#include "cli/messages.h"
#include "common/clock.h"
#include "common/daemon.h"
#include "common/relay_sink.h"
#include "common/rpc/address.h"

#define USUAL_ADDRESS "127.0.0.1:7461"
#define ANY_PORT "127.0.0.1:0"
#define PATIENCE_NS (5 * CW_SECOND)

typedef struct {
    cw_connection connection;
    pthread_mutex_t lock; /* Guards it. A store that we have come to own stays ours. */
} source;

/* Knows whether an answer has begun, after which it cannot be asked for again. */
typedef struct {
    cw_relay_sink relay;
    bool has_begun;
} answer;

static cw_error *begin_answer(cw_sink *sink, const cw_column *columns, size_t count)
{
    ((answer *)sink)->has_begun = true;
    return cw_relay_columns(sink, columns, count);
}

static cw_error *check_asker(void *context)
{
    const cw_query *query = context;
    return query->has_asker_left(query->asker) ? cw_error_new(CW_FAILED, "the asker has left")
                                               : NULL;
}

static cw_error *ask_once(source *from, const cw_query *query, cw_sink *sink)
{
    pthread_mutex_lock(&from->lock);
    cw_error *error = cw_connection_claim(&from->connection);
    cw_server *own = from->connection.server;
    char *address = cw_strdup(from->connection.address);
    pthread_mutex_unlock(&from->lock);
    if (!error && own)
        error = cw_engine_query(cw_server_engine(own), query, sink);
    else if (!error)
        error = cw_client_query_attended(address, query, sink,
                                         &(cw_attendant){check_asker, (void *)query});
    free(address);
    return error;
}

/* The store's owner may be a command that ends at any moment. */
static cw_error *ask(void *context, const cw_query *query, cw_sink *sink)
{
    source *from = context;
    answer given = {{{begin_answer, cw_relay_row, cw_relay_note}, sink}, false};
    for (int64_t until_ns = cw_monotonic_ns() + PATIENCE_NS;; cw_sleep_ns(50 * CW_MILLISECOND)) {
        cw_error *error = ask_once(from, query, &given.relay.sink);
        if (!error || error->code != CW_UNAVAILABLE || given.has_begun ||
            cw_monotonic_ns() > until_ns || query->has_asker_left(query->asker))
            return error;
        cw_error_free(error);
        pthread_mutex_lock(&from->lock);
        cw_connection_choose(&from->connection);
        pthread_mutex_unlock(&from->lock);
    }
}

static cw_error *listen_on(const char *address, cw_http_source *source_of_views, cw_gate *gate,
                           cw_http **http)
{
    cw_error *error =
        cw_http_start_page(source_of_views, address ? address : USUAL_ADDRESS, gate, http);
    if (!error || address)
        return error;
    cw_error_free(error);
    return cw_http_start_page(source_of_views, ANY_PORT, gate, http);
}

static cw_error *serve_until_stopped(source *from, const char *address, cw_gate *gate)
{
    cw_http_source views = {ask, from};
    cw_http *http;
    CW_TRY(cw_connection_claim(&from->connection));
    CW_TRY(listen_on(address, &views, gate, &http));
    const cw_connection *connection = &from->connection;
    cw_say("serving %s until Ctrl-C, at:",
           connection->data ? connection->data : connection->servers);
    printf("http://%s/\n", cw_http_address(http));
    fflush(stdout);
    cw_daemon_wait_for_stop();
    cw_http_free(http);
    return NULL;
}

static cw_error *check_address(const char *address, const cw_gate_options *rules)
{
    CW_TRY(cw_address_check(address));
    if (rules->insecure || !cw_address_would_expose(address))
        return NULL;
    return cw_error_new(
        CW_USAGE,
        "other machines could reach %s, and serve has no TLS: forward the port with "
        "'ssh -L', run commwatch-aggregator, or give --insecure",
        address);
}

static int run_serve(const cw_invocation *invocation)
{
    cw_daemon_prepare();
    const char *address = cw_setting(invocation, "http");
    cw_gate_options rules = {.access = cw_setting(invocation, "access"),
                             .insecure = cw_setting(invocation, "insecure")};
    source from = {.lock = PTHREAD_MUTEX_INITIALIZER};
    cw_gate *gate = NULL;
    cw_error *error = cw_connection_init(&from.connection, invocation);
    if (!error && address)
        error = check_address(address, &rules);
    if (!error)
        error = cw_gate_open(&rules, &gate);
    if (!error)
        error = serve_until_stopped(&from, address, gate);
    cw_gate_close(gate);
    cw_connection_close(&from.connection);
    return cw_exit_status(error);
}

static const cw_flag serve_flags[] = {
    {"http", "HOST:PORT", "where to listen: " USUAL_ADDRESS ", or a free port if that is taken",
     "COMMWATCH_HTTP", CW_FLAG_TEXT},
    {"access", "FILE", "ask for a token from this access file; for a machine with other users",
     "COMMWATCH_ACCESS", CW_FLAG_PATH},
    {0},
};

const cw_command cw_serve_command = {
    .name = "serve",
    .summary = "show a store in the browser",
    .details = "It serves the web page and /api/v1/, and prints the address. Other commands, such "
               "as run and import, can use the store meanwhile, and the page shows what they add.",
    .examples = "commwatch serve\n"
                "commwatch serve --data ./store --http 127.0.0.1:8080",
    .flags = serve_flags,
    .run = run_serve,
};
