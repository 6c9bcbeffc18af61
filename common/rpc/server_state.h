/* What the server (server.c) and its calls (server_call.c) know of each other.
 *
 * One lock guards all of it. Whoever changes a call, on whichever thread, then lets the call start
 * the operations that have become possible. The lock is never held while a handler runs. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "common/rpc/security.h"
#include "common/rpc/server.h"

/* The address of one of these is what the completion queue gives back. */
typedef struct {
    cw_rpc_call *call;
    bool busy;
} cw_rpc_operation;

TAILQ_HEAD(cw_rpc_calls, cw_rpc_call);

struct cw_rpc_call {
    cw_rpc_server *server;
    const cw_rpc_method *method; /* NULL if we offer none of that name. */
    grpc_call *call;
    grpc_call_details details;
    grpc_metadata_array headers;
    cw_caller caller;
    bool is_gated;            /* It did not come through a Unix socket. */
    grpc_status_code refusal; /* If the gate has decided it. */
    TAILQ_ENTRY(cw_rpc_call) in_server;
    TAILQ_ENTRY(cw_rpc_call) in_line; /* In `waiting` or `starved`. */

    cw_rpc_operation accept, greet, watch, read, write, finish;
    grpc_byte_buffer *received, *sent;
    pthread_cond_t writable;
    int cancelled; /* Written by gRPC until `watch` completes. */

    bool read_to_end;
    bool starved; /* It would read, but for the total budget. */
    bool serving; /* A worker has it, or will. */
    bool decided; /* Its outcome is `error`, and nothing more is read or written. */
    bool status_sent;
    cw_error *error;

    struct {
        bool is_open;     /* It is a call of the health service that may have more to hear. */
        uint64_t service; /* Its bit in the server's `healthy`, or 0 for an unknown one. */
        int told;
    } health;

    STAILQ_HEAD(, cw_rpc_ticket) tickets; /* Requests whose replies have not left. */
    size_t charge;                        /* Theirs, against the stream's budget. */
};

/* Workers, and the calls that wait for one. */
typedef struct {
    cw_rpc_server *server;
    pthread_cond_t work; /* `waiting` has grown, or the server's `quitting` is set. */
    struct cw_rpc_calls waiting;
    size_t waiting_count;
    size_t worker_count, most_workers, idle_count;
} cw_rpc_pool;

struct cw_rpc_server {
    cw_rpc_server_options options;
    grpc_server *server;
    grpc_completion_queue *queue;
    cw_array endpoints; /* Of cw_endpoint. */
    cw_array ports;     /* Of cw_grpc_tls *. */
    uint64_t edition;   /* The gate's, when the open calls were last judged. */
    cw_array threads;   /* Of pthread_t: the network thread and the workers. */
    cw_array request;   /* The network thread's scratch space. */

    pthread_mutex_t lock;
    pthread_cond_t settled; /* A call has gone, or `draining` or `shut_down` is set. */
    struct cw_rpc_calls calls, starved;
    size_t call_count;
    cw_rpc_pool pools[2]; /* The second is for inner methods. */
    size_t charge;        /* Of unanswered requests, against the total budget. */
    uint64_t healthy;     /* A bit for each of the services. Only the network thread writes it. */
    size_t health_calls;
    bool draining;
    bool shut_down; /* gRPC has closed every connection. */
    bool quitting;
};

/* Finds a worker for a call that has joined the pool. It needs the lock. */
void cw_rpc_pool_wake(cw_rpc_pool *pool);

/* All five need the lock. The last four may free the call, and the last two may drop the lock for
 * a while. */
void cw_rpc_call_expect(cw_rpc_server *server);
void cw_rpc_call_judge_again(cw_rpc_call *call);
void cw_rpc_call_advance(cw_rpc_call *call);
void cw_rpc_call_complete(cw_rpc_operation *operation, bool succeeded);
void cw_rpc_call_serve(cw_rpc_call *call);

/* The health service. NULL if the path is not one of its methods. */
const cw_rpc_method *cw_rpc_health_method(const cw_rpc_server *server, grpc_slice path);

/* These two need the lock. The second gives the reply that is due, if any, and ends the call's
 * `serving` when no other will be. */
cw_error *cw_rpc_health_begin(cw_rpc_call *call, const cw_array *request);
grpc_byte_buffer *cw_rpc_health_next(cw_rpc_call *call);

/* Asks the services, and tells their watchers. For the network thread, without the lock. */
void cw_rpc_health_refresh(cw_rpc_server *server);
