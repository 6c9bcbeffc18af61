/* A gRPC server whose messages are bytes. One network thread runs a state machine for each call,
 * so an open stream costs memory and no thread. None of its threads takes signals. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/access/gate.h"
#include "common/error.h"

typedef struct cw_rpc_server cw_rpc_server;
typedef struct cw_rpc_call cw_rpc_call;
typedef struct cw_rpc_ticket cw_rpc_ticket;

/* Has one of the two handlers. Both borrow the request. */
typedef struct {
    const char *path; /* "/package.Service/Method" */
    cw_right needs;
    /* Other servers' workers wait for it. It has workers of its own, or servers whose workers all
     * wait for each other would never answer. */
    bool is_inner;

    /* One request and any number of cw_rpc_reply(). Runs on a worker and may block. */
    cw_error *(*serve)(void *context, cw_rpc_call *call, const void *request, size_t size);

    /* A stream of requests, each owed one cw_rpc_answer(). Runs on the network thread, in the
     * stream's order, and must not block. */
    void (*submit)(void *context, cw_rpc_ticket *ticket, const void *request, size_t size);
} cw_rpc_method;

/* What gRPC's standard health service reports on. Nothing is serving once the server drains. */
typedef struct {
    const char *name; /* "package.Service", or "" for the whole server. */
    /* NULL for always. Asked some times a second on the network thread, so it must not block. */
    bool (*is_serving)(void *context);
} cw_rpc_service;

typedef struct {
    const cw_rpc_service *services; /* Borrowed. Ends with a zeroed one. NULL offers no health. */
    const cw_rpc_method *methods;   /* Borrowed. Ends with a zeroed one. */
    void *context;
    cw_gate *gate;       /* Borrowed. Guards HOST:PORT, and ends calls whose right is revoked. */
    size_t worker_count; /* The most. They are started when they are needed. */
    size_t inner_worker_count; /* With none, inner methods are served like the others. */
    size_t max_waiting_calls;  /* For a worker. Further ones are turned away as CW_UNAVAILABLE. */
    int64_t reply_patience_ns; /* How long a client that does not read may hold a worker. */
    size_t max_calls; /* Of all kinds, or 0 for any number. Further ones are turned away too. */
    /* Bytes of unanswered requests at which one stream, or every stream, is no longer read. One
     * that is owed nothing is read all the same, so that others cannot shut it out. */
    size_t stream_budget;
    size_t total_budget;
} cw_rpc_server_options;

cw_rpc_server *cw_rpc_server_new(const cw_rpc_server_options *options);

/* Binds HOST:PORT or unix:PATH, before the start. A socket file that is already there is replaced.
 * Whoever may open it has every right: its owner, and the group if that can write to the folder.
 * Unless NULL, `bound` gets the address with its real port, which the caller frees. */
CW_MUST_USE cw_error *cw_rpc_server_listen(cw_rpc_server *server, const char *address,
                                           char **bound);

void cw_rpc_server_start(cw_rpc_server *server);

/* Takes no more calls or requests, and waits until `deadline_ns` at most for the rest. Streams end
 * as CW_UNAVAILABLE once their answers are out. */
void cw_rpc_server_drain(cw_rpc_server *server, int64_t deadline_ns);

/* Cancels every call, waits until handlers have returned and tickets are answered, and frees the
 * server, whether or not it was started or drained. Accepts NULL. */
void cw_rpc_server_free(cw_rpc_server *server);

/* Sends a copy, blocking while the client is behind. Fails once the client has gone. */
CW_MUST_USE cw_error *cw_rpc_reply(cw_rpc_call *call, const void *reply, size_t size);

/* For a `serve` whose client sends a stream: gives each later request to `take`, until the client
 * ends its sending. An error from `take` is the result. */
CW_MUST_USE cw_error *
cw_rpc_take_rest(cw_rpc_call *call,
                 cw_error *(*take)(void *context, const void *request, size_t size), void *context);

/* For a `serve`: returns when the server takes no more calls, or at the deadline. */
void cw_rpc_wait_for_drain(cw_rpc_call *call, int64_t deadline_ns);

/* Whether the client has gone or its deadline has passed. It takes a cw_rpc_call. */
bool cw_rpc_has_client_left(void *call);

/* The address that sent the request. It lasts until the ticket is used up. */
const char *cw_rpc_peer_of(const cw_rpc_ticket *ticket);

/* How many calls were open when its request came. */
size_t cw_rpc_calls_beside(const cw_rpc_ticket *ticket);

/* Uses up the ticket, from any thread and without blocking. Replies leave in the order of their
 * requests. With an `error`, which is borrowed, the stream ends there instead. */
void cw_rpc_answer(cw_rpc_ticket *ticket, const void *reply, size_t size, const cw_error *error);
