#include "aggregator/server/server.h"

#include <stdlib.h>

#include "aggregator/health.h"
#include "aggregator/server/http.h"
#include "aggregator/server/services.h"
#include "aggregator/shards/shards.h"
#include "aggregator/views/pacing.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"
#include "common/rpc/address.h"
#include "common/signals.h"

#define STOP_GRACE_NS (3 * CW_SECOND)

struct cw_server {
    cw_engine *engine;
    cw_gate *gate;
    cw_rpc_server *rpc;
    char *grpc_address;
    cw_http *http;
};

static bool takes_data(void *engine)
{
    return cw_engine_health(engine).state == CW_STATE_OK;
}

static const cw_rpc_service health[] = {
    {"", NULL},
    {"commwatch.v1.Ingest", takes_data},
    {"commwatch.v1.Query", NULL},
    {"commwatch.v1.Admin", NULL},
    {0},
};

static cw_error *bind_grpc(cw_server *server, const cw_server_options *options)
{
    server->rpc = cw_rpc_server_new(&(cw_rpc_server_options){
        .services = health,
        .methods = cw_services,
        .context = server->engine,
        .gate = server->gate,
        .worker_count = CW_QUERY_THREADS,
        .inner_worker_count = CW_QUERY_THREADS,
        .max_waiting_calls = 1024,
        .max_calls = 16384,
        .reply_patience_ns = 300 * CW_SECOND,
        .stream_budget = 4 << 20,
        .total_budget = 32 << 20,
    });
    if (options->listen)
        CW_TRY(cw_rpc_server_listen(server->rpc, options->listen, &server->grpc_address));
    /* We hold the store, so a socket that is there is a dead owner's. */
    char *address = cw_server_socket_address(options->data);
    cw_error *error = cw_rpc_server_listen(server->rpc, address, NULL);
    free(address);
    return error;
}

static cw_error *start_http(cw_server *server, const cw_server_options *options)
{
    if (!options->http)
        return NULL;
    cw_error *error = cw_http_start(server->engine, options->http, server->gate, &server->http);
    if (!error || !options->http_optional)
        return error;
    cw_log(CW_LOG_WARNING, "%s; going on without HTTP", error->message);
    cw_error_free(error);
    return NULL;
}

static cw_error *start(cw_server *server, const cw_server_options *options)
{
    if (options->listen)
        CW_TRY(cw_address_check(options->listen));
    if (options->http)
        CW_TRY(cw_address_check(options->http));
    CW_TRY(cw_gate_open(&options->gate, &server->gate));
    CW_TRY(cw_engine_open(options->data, &options->engine, &server->engine));
    if (options->shards)
        CW_TRY(cw_shards_join(server->engine, options->data, options->shards));
    CW_TRY(bind_grpc(server, options));
    CW_TRY(start_http(server, options));
    cw_rpc_server_start(server->rpc);
    return NULL;
}

/* The store goes last: whoever takes it next also takes the socket's name. */
static void free_server(cw_server *server)
{
    cw_http_free(server->http);
    cw_rpc_server_free(server->rpc);
    cw_gate_close(server->gate);
    if (server->engine) {
        cw_shards_leave(server->engine);
        cw_engine_close(server->engine);
    }
    free(server->grpc_address);
    free(server);
}

cw_error *cw_server_start(const cw_server_options *options, cw_server **server)
{
    cw_server *started = cw_alloc(sizeof *started);
    sigset_t mask = cw_signals_block();
    cw_error *error = start(started, options);
    cw_signals_restore(&mask);
    if (error)
        free_server(started);
    *server = error ? NULL : started;
    return error;
}

void cw_server_stop(cw_server *server)
{
    if (!server)
        return;
    int64_t deadline_ns = cw_monotonic_ns() + STOP_GRACE_NS;
    if (server->http)
        cw_http_drain(server->http, 0);
    cw_rpc_server_drain(server->rpc, deadline_ns);
    if (server->http)
        cw_http_drain(server->http, deadline_ns);
    cw_engine_interrupt(server->engine);
    cw_shards_interrupt(server->engine);
    free_server(server);
}

cw_engine *cw_server_engine(const cw_server *server)
{
    return server->engine;
}

const char *cw_server_grpc_address(const cw_server *server)
{
    return server->grpc_address;
}

const char *cw_server_http_address(const cw_server *server)
{
    return server->http ? cw_http_address(server->http) : NULL;
}

char *cw_server_socket_address(const char *data)
{
    return cw_format("unix:%s/socket", data);
}
