#include "common/http/server.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/http/door.h"
#include "common/memory.h"
#include "common/rpc/address.h"
#include "common/signals.h"

#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

enum {
    MAX_CONNECTIONS = 256,
    IDLE_TIMEOUT_S = 60,
};

struct cw_http {
    cw_http_options options;
    char *address;
    char *named_address; /* As it was given. */
    struct MHD_Daemon *daemon;
    size_t route_count;
    sem_t *slots;             /* For each route. */
    atomic_int request_count; /* Begun and not yet sent in full. */
    atomic_bool draining;
    atomic_bool cut_off;
};

static const cw_http_route *find_route(const cw_http *http, const char *path)
{
    for (const cw_http_route *route = http->options.routes; route->path; route++) {
        size_t size = strcspn(route->path, "*");
        if (strncmp(path, route->path, size) == 0 && (route->path[size] || !path[size]))
            return route;
    }
    return NULL;
}

static cw_error *serve(cw_http *http, const cw_http_route *route, cw_http_request *request)
{
    if (http->draining)
        return cw_http_stopping();
    if (!route)
        return cw_error_new(CW_NOT_FOUND, "there is nothing at %s: try %s", request->path,
                            http->options.example_path);
    if (route->needs == CW_RIGHT_UNSTATED)
        return cw_error_new(CW_FAILED, "%s does not state which right it needs", route->path);
    sem_t *slots = &http->slots[route - http->options.routes];
    while (sem_wait(slots) != 0)
        continue;
    cw_error *error =
        http->cut_off ? cw_http_stopping() : route->serve(http->options.context, request);
    sem_post(slots);
    return error;
}

/* An unknown path needs what a view does, so that a stranger learns nothing. */
static cw_error *admit(const cw_http *http, const cw_http_route *route, cw_http_request *request,
                       unsigned *status)
{
    cw_right needs = route ? route->needs : CW_RIGHT_READ;
    const cw_gate_options *rules = cw_gate_options_of(http->options.gate);
    *status = MHD_HTTP_FORBIDDEN;
    if (rules->access)
        return cw_door_admit(http->options.gate, request, needs, status);
    if (needs == CW_RIGHT_ANYONE || rules->insecure || rules->tls.cert)
        return NULL;
    return cw_door_check_host(request, http->named_address);
}

static enum MHD_Result answer(cw_http *http, cw_http_request *request)
{
    const cw_http_route *route = find_route(http, request->path);
    unsigned status;
    cw_error *refusal = admit(http, route, request, &status);
    if (!refusal)
        return cw_http_respond(request, serve(http, route, request));
    enum MHD_Result result = cw_http_refuse(request, status, refusal->message);
    cw_error_free(refusal);
    return result;
}

/* Called for the headers, for each piece of a body, and at the end of the request. Answering
 * before the end closes the connection, which suits a refusal only. */
static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **begun)
{
    (void)version, (void)upload;
    cw_http *http = context;
    cw_http_request request = {.connection = connection, .path = path, .cut_off = &http->cut_off};
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return cw_http_refuse(&request, MHD_HTTP_METHOD_NOT_ALLOWED,
                              "only GET and HEAD are served");
    if (!*begun || *upload_size) {
        http->request_count += !*begun;
        *begun = http;
        *upload_size = 0;
        return MHD_YES;
    }
    return answer(http, &request);
}

static void request_ended(void *context, struct MHD_Connection *connection, void **begun,
                          enum MHD_RequestTerminationCode how)
{
    (void)connection, (void)how;
    cw_http *http = context;
    http->request_count -= *begun != NULL;
    *begun = NULL;
}

static cw_http *new_server(const cw_http_options *options)
{
    cw_http *http = cw_alloc(sizeof *http);
    http->options = *options;
    http->named_address = cw_strdup(options->address);
    while (options->routes[http->route_count].path)
        http->route_count++;
    http->slots = cw_resize(NULL, http->route_count, sizeof *http->slots);
    for (size_t i = 0; i < http->route_count; i++) {
        unsigned most = options->routes[i].max_running;
        sem_init(&http->slots[i], 0, most ? most : MAX_CONNECTIONS);
    }
    return http;
}

/* Takes over the listening socket, unless it fails. */
static bool start_daemon(cw_http *http, int fd)
{
    cw_gate *gate = http->options.gate;
    cw_identity *first = cw_gate_options_of(gate)->tls.cert ? cw_gate_identity(gate) : NULL;
    struct MHD_OptionItem tls_options[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, first ? first->texts.cert : NULL},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, first ? first->texts.key : NULL},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)cw_door_attend, gate},
        {MHD_OPTION_END, 0, NULL},
    };
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)request_ended, http},
        {first ? MHD_OPTION_ARRAY : MHD_OPTION_END, 0, tls_options},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                     (first ? MHD_USE_TLS : 0);
    sigset_t mask = cw_signals_block();
    http->daemon = MHD_start_daemon(flags, 0, NULL, NULL, handle, http, MHD_OPTION_ARRAY, options,
                                    MHD_OPTION_END);
    cw_signals_restore(&mask);
    cw_identity_release(first);
    return http->daemon;
}

cw_error *cw_http_open(const cw_http_options *options, cw_http **http)
{
    int fd;
    char *bound;
    CW_TRY(cw_address_listen(options->address, &fd, &bound));
    cw_http *started = new_server(options);
    started->address = bound;
    cw_error *error = cw_address_is_local(bound) ? NULL : cw_gate_expose(options->gate, bound);
    if (!error && !start_daemon(started, fd))
        error = cw_error_new(CW_FAILED, "cannot serve HTTP on %s", options->address);
    if (error) {
        close(fd);
        cw_http_free(started);
        return error;
    }
    *http = started;
    return NULL;
}

const char *cw_http_address(const cw_http *http)
{
    return http->address;
}

void cw_http_drain(cw_http *http, int64_t deadline_ns)
{
    http->draining = true;
    while (http->request_count && cw_monotonic_ns() < deadline_ns)
        cw_sleep_ns(5 * CW_MILLISECOND);
}

void cw_http_free(cw_http *http)
{
    if (!http)
        return;
    http->cut_off = true;
    if (http->daemon)
        MHD_stop_daemon(http->daemon);
    for (size_t i = 0; i < http->route_count; i++)
        sem_destroy(&http->slots[i]);
    free(http->slots);
    free(http->address);
    free(http->named_address);
    free(http);
}

cw_error *cw_http_serve_ok(void *context, cw_http_request *request)
{
    static const char body[] = "{\"status\":\"ok\"}\n";
    (void)context;
    return cw_http_write(request, body, strlen(body));
}
