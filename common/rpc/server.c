#include "common/rpc/server.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/files.h"
#include "common/memory.h"
#include "common/number.h"
#include "common/rpc/address.h"
#include "common/rpc/server_state.h"
#include "common/signals.h"
#include "common/thread.h"

/* Closing a socket first could reset it before the client has read its last bytes. */
#define HANG_UP_GRACE_NS (200 * CW_MILLISECOND)
#define LOOK_EVERY_NS (250 * CW_MILLISECOND) /* At the gate and at the services' health. */

cw_rpc_server *cw_rpc_server_new(const cw_rpc_server_options *options)
{
    cw_grpc_init();
    cw_rpc_server *server = cw_alloc(sizeof *server);
    server->options = *options;
    server->edition = cw_gate_edition(options->gate);
    pthread_mutex_init(&server->lock, NULL);
    pthread_cond_init(&server->settled, NULL);
    TAILQ_INIT(&server->calls);
    TAILQ_INIT(&server->starved);
    for (size_t i = 0; i < CW_COUNT(server->pools); i++) {
        server->pools[i].server = server;
        server->pools[i].most_workers = i ? options->inner_worker_count : options->worker_count;
        pthread_cond_init(&server->pools[i].work, NULL);
        TAILQ_INIT(&server->pools[i].waiting);
    }

    grpc_arg settings[] = {
        /* Otherwise a second server would bind the same port and take half of the calls. */
        cw_grpc_setting(GRPC_ARG_ALLOW_REUSEPORT, 0),
        cw_grpc_setting(GRPC_ARG_ENABLE_CHANNELZ, 0),
        cw_grpc_setting(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, CW_MAX_REQUEST_SIZE),
        cw_grpc_setting(GRPC_ARG_KEEPALIVE_TIME_MS, CW_SERVER_PING_MS),
        cw_grpc_setting(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, CW_PING_TIMEOUT_MS),
        cw_grpc_setting(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
        cw_grpc_setting(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                        CW_CLIENT_PING_MS / 2),
    };
    sigset_t mask = cw_signals_block();
    server->server = grpc_server_create(&(grpc_channel_args){CW_COUNT(settings), settings}, NULL);
    cw_signals_restore(&mask);
    server->queue = grpc_completion_queue_create_for_next(NULL);
    grpc_server_register_completion_queue(server->server, server->queue, NULL);
    return server;
}

/* Takes over the endpoint. */
static bool add_port(cw_rpc_server *server, cw_endpoint endpoint, cw_gate *gate)
{
    *CW_PUSH(&server->endpoints, cw_endpoint) = endpoint;
    cw_grpc_tls *tls = *CW_PUSH(&server->ports, cw_grpc_tls *) = cw_alloc(sizeof *tls);
    tls->gate = gate;
    grpc_server_credentials *credentials = cw_grpc_server_credentials(tls);
    int port = grpc_server_add_http2_port(server->server, endpoint.target, credentials);
    grpc_server_credentials_release(credentials);
    return port != 0;
}

static cw_error *listen_on_path(cw_rpc_server *server, const char *path)
{
    if (!add_port(server, cw_endpoint_of_path(path), NULL))
        return cw_error_new(CW_FAILED, "cannot create the socket %s", path);
    char *copy = cw_strdup(path);
    bool is_shared = cw_folder_is_shared(dirname(copy));
    free(copy);
    if (chmod(path, is_shared ? 0660 : 0600) != 0)
        return cw_error_errno(errno, "cannot make the socket %s private", path);
    return NULL;
}

static cw_error *listen_on_port(cw_rpc_server *server, const char *address, char **name)
{
    /* gRPC does not say why it cannot bind, so try the address first. */
    int fd;
    CW_TRY(cw_address_listen(address, &fd, name));
    close(fd);
    if (!cw_address_is_local(*name))
        CW_TRY(cw_gate_expose(server->options.gate, *name));
    if (add_port(server, (cw_endpoint){cw_strdup(*name), -1}, server->options.gate))
        return NULL;
    return cw_error_new(CW_FAILED, "cannot listen on %s: it has just been taken%s", address,
                        cw_gate_options_of(server->options.gate)->tls.cert
                            ? ", or the certificate's key is too weak"
                            : "");
}

cw_error *cw_rpc_server_listen(cw_rpc_server *server, const char *address, char **bound)
{
    CW_TRY(cw_address_check(address));
    const char *path = cw_address_path(address);
    char *name = path ? cw_strdup(address) : NULL;
    cw_error *error = path ? listen_on_path(server, path) : listen_on_port(server, address, &name);
    if (bound && !error)
        *bound = name;
    else
        free(name);
    return error;
}

static void judge_open_calls(cw_rpc_server *server)
{
    uint64_t edition = cw_gate_edition(server->options.gate);
    if (edition == server->edition)
        return;
    server->edition = edition;
    for (cw_rpc_call *call = TAILQ_FIRST(&server->calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, in_server);
        cw_rpc_call_judge_again(call);
    }
}

static void *run_network(void *argument)
{
    cw_rpc_server *server = argument;
    for (int64_t until_ns = 0;;) {
        if (cw_monotonic_ns() >= until_ns) {
            cw_rpc_health_refresh(server);
            until_ns = cw_monotonic_ns() + LOOK_EVERY_NS;
        }
        grpc_event done = grpc_completion_queue_next(server->queue, cw_grpc_time(until_ns), NULL);
        if (done.type == GRPC_QUEUE_SHUTDOWN)
            return NULL;
        pthread_mutex_lock(&server->lock);
        judge_open_calls(server);
        if (done.type == GRPC_OP_COMPLETE && done.tag == server) {
            server->shut_down = true;
            pthread_cond_broadcast(&server->settled);
        } else if (done.type == GRPC_OP_COMPLETE) {
            cw_rpc_call_complete(done.tag, done.success);
        }
        pthread_mutex_unlock(&server->lock);
    }
}

static void *run_worker(void *argument)
{
    cw_rpc_pool *pool = argument;
    cw_rpc_server *server = pool->server;
    pthread_mutex_lock(&server->lock);
    while (!server->quitting) {
        cw_rpc_call *call = TAILQ_FIRST(&pool->waiting);
        if (call) {
            TAILQ_REMOVE(&pool->waiting, call, in_line);
            pool->waiting_count--;
            cw_rpc_call_serve(call);
        } else {
            pool->idle_count++;
            pthread_cond_wait(&pool->work, &server->lock);
            pool->idle_count--;
        }
    }
    pthread_mutex_unlock(&server->lock);
    return NULL;
}

void cw_rpc_pool_wake(cw_rpc_pool *pool)
{
    pthread_cond_signal(&pool->work);
    if (pool->waiting_count <= pool->idle_count || pool->worker_count == pool->most_workers)
        return;
    pool->worker_count++;
    *CW_PUSH(&pool->server->threads, pthread_t) = cw_thread_start("rpc-worker", run_worker, pool);
}

static void start_threads(cw_rpc_server *server)
{
    grpc_server_start(server->server);
    *CW_PUSH(&server->threads, pthread_t) = cw_thread_start("rpc-network", run_network, server);
}

void cw_rpc_server_start(cw_rpc_server *server)
{
    start_threads(server);
    pthread_mutex_lock(&server->lock);
    cw_rpc_call_expect(server);
    pthread_mutex_unlock(&server->lock);
}

void cw_rpc_server_drain(cw_rpc_server *server, int64_t deadline_ns)
{
    pthread_mutex_lock(&server->lock);
    if (!server->draining) {
        server->draining = true;
        pthread_cond_broadcast(&server->settled);
        grpc_server_shutdown_and_notify(server->server, server->queue, server);
        for (cw_rpc_call *call = TAILQ_FIRST(&server->calls), *next; call; call = next) {
            next = TAILQ_NEXT(call, in_server);
            cw_rpc_call_advance(call);
        }
    }
    while (!TAILQ_EMPTY(&server->calls) &&
           cw_cond_wait_until(&server->settled, &server->lock, deadline_ns))
        continue;
    deadline_ns = cw_min(deadline_ns, cw_monotonic_ns() + HANG_UP_GRACE_NS);
    while (!server->shut_down && cw_cond_wait_until(&server->settled, &server->lock, deadline_ns))
        continue;
    pthread_mutex_unlock(&server->lock);
}

static void stop_threads(cw_rpc_server *server)
{
    /* gRPC releases the ports of a server only if it has run. */
    if (!server->threads.count)
        start_threads(server);
    cw_rpc_server_drain(server, 0);
    grpc_server_cancel_all_calls(server->server);

    pthread_mutex_lock(&server->lock);
    while (!server->shut_down || !TAILQ_EMPTY(&server->calls))
        pthread_cond_wait(&server->settled, &server->lock);
    server->quitting = true;
    for (size_t i = 0; i < CW_COUNT(server->pools); i++)
        pthread_cond_broadcast(&server->pools[i].work);
    pthread_mutex_unlock(&server->lock);

    grpc_completion_queue_shutdown(server->queue);
    CW_EACH (pthread_t, thread, &server->threads)
        pthread_join(*thread, NULL);
}

void cw_rpc_server_free(cw_rpc_server *server)
{
    if (!server)
        return;
    stop_threads(server);
    grpc_server_destroy(server->server);
    grpc_completion_queue_destroy(server->queue);
    CW_EACH (cw_endpoint, endpoint, &server->endpoints)
        cw_endpoint_close(endpoint);
    cw_array_free(&server->endpoints);
    CW_EACH (cw_grpc_tls *, tls, &server->ports)
        free(*tls);
    cw_array_free(&server->ports);
    cw_array_free(&server->threads);
    cw_array_free(&server->request);
    for (size_t i = 0; i < CW_COUNT(server->pools); i++)
        pthread_cond_destroy(&server->pools[i].work);
    pthread_cond_destroy(&server->settled);
    pthread_mutex_destroy(&server->lock);
    free(server);
}
