/* gRPC's standard health service. It lives on the network thread, so that busy workers fail no
 * probe and a watcher holds none. */
#include <string.h>

#include "common/rpc/health.pb-c.h"
#include "common/rpc/server_state.h"

#define STATUS(name) GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__##name

enum {
    MOST_WATCHERS = 1024 /* They need no credentials. */
};

static const cw_rpc_method check = {.path = CW_HEALTH_CHECK_METHOD, .needs = CW_RIGHT_ANYONE};
static const cw_rpc_method watch = {.path = CW_HEALTH_WATCH_METHOD, .needs = CW_RIGHT_ANYONE};

const cw_rpc_method *cw_rpc_health_method(const cw_rpc_server *server, grpc_slice path)
{
    if (!server->options.services)
        return NULL;
    if (grpc_slice_str_cmp(path, check.path) == 0)
        return &check;
    return grpc_slice_str_cmp(path, watch.path) == 0 ? &watch : NULL;
}

static uint64_t bit_of(const cw_rpc_server *server, const char *name)
{
    for (size_t i = 0; server->options.services[i].name; i++) {
        if (strcmp(server->options.services[i].name, name) == 0)
            return UINT64_C(1) << i;
    }
    return 0;
}

cw_error *cw_rpc_health_begin(cw_rpc_call *call, const cw_array *request)
{
    Grpc__Health__V1__HealthCheckRequest *message =
        grpc__health__v1__health_check_request__unpack(NULL, request->count, request->items);
    if (!message)
        return cw_error_new(CW_USAGE, "the request is not a HealthCheckRequest");
    call->health.service = bit_of(call->server, message->service);
    grpc__health__v1__health_check_request__free_unpacked(message, NULL);
    if (call->method == &check && !call->health.service)
        return cw_error_new(CW_NOT_FOUND, "there is no such service");
    if (call->method == &watch && call->server->health_calls >= MOST_WATCHERS)
        return cw_error_new(CW_UNAVAILABLE, "the server's health has too many watchers");
    call->server->health_calls++;
    call->health.is_open = call->serving = true;
    return NULL;
}

static int status_for(const cw_rpc_call *call)
{
    if (!call->health.service)
        return STATUS(SERVICE_UNKNOWN);
    bool is_serving = !call->server->draining && (call->server->healthy & call->health.service);
    return is_serving ? STATUS(SERVING) : STATUS(NOT_SERVING);
}

grpc_byte_buffer *cw_rpc_health_next(cw_rpc_call *call)
{
    grpc_byte_buffer *reply = NULL;
    if (!call->decided && call->health.told != status_for(call)) {
        Grpc__Health__V1__HealthCheckResponse message =
            GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
        message.status = call->health.told = status_for(call);
        uint8_t bytes[16];
        reply =
            cw_grpc_buffer(bytes, grpc__health__v1__health_check_response__pack(&message, bytes));
    }
    if (call->decided || call->method == &check || call->server->draining) {
        call->server->health_calls--;
        call->health.is_open = call->serving = false;
        call->read_to_end = call->method == &check; /* A watch never ends well. */
    }
    return reply;
}

void cw_rpc_health_refresh(cw_rpc_server *server)
{
    uint64_t healthy = 0;
    const cw_rpc_service *services = server->options.services;
    for (size_t i = 0; services && services[i].name; i++) {
        if (!services[i].is_serving || services[i].is_serving(server->options.context))
            healthy |= UINT64_C(1) << i;
    }
    if (healthy == server->healthy)
        return;
    pthread_mutex_lock(&server->lock);
    server->healthy = healthy;
    for (cw_rpc_call *call = TAILQ_FIRST(&server->calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, in_server);
        if (call->health.is_open)
            cw_rpc_call_advance(call);
    }
    pthread_mutex_unlock(&server->lock);
}
