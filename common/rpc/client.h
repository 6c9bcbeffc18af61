/* One gRPC call on a connection of its own, for one thread. Messages are bytes.
 *
 * Every kind of call has the same shape: send, end the sending, receive until it has ended. Nothing
 * is retried here, so when to connect again is the caller's decision alone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/access/credentials.h"
#include "common/array.h"
#include "common/error.h"

#define CW_NO_DEADLINE INT64_MAX

typedef struct cw_call cw_call;

typedef enum {
    CW_CALL_WAITING,   /* The time is up and nothing has happened. */
    CW_CALL_CONNECTED, /* The server has taken the call. At most once, before any message. */
    CW_CALL_MESSAGE,
    CW_CALL_ENDED, /* For good: see cw_call_status(). */
} cw_call_event;

/* A process has one identity: every later call to a HOST:PORT uses these. Their text must last, and
 * no other thread may be opening a call. */
void cw_call_set_credentials(const cw_credentials *credentials);

/* Starts connecting to HOST:PORT or unix:PATH. Only a malformed address (CW_USAGE) and a file of
 * the credentials that is of no use fail here.
 * `method` is "/package.Service/Method". Times are those of cw_monotonic_ns(). */
CW_MUST_USE cw_error *cw_call_open(const char *address, const char *method, int64_t deadline_ns,
                                   cw_call **call);

/* Queues a copy, which moves while the caller is in cw_call_next(). The caller bounds the queue.
 * That a message was sent does not mean that it was read. */
void cw_call_send(cw_call *call, const void *message, size_t size);
void cw_call_end_sending(cw_call *call);

/* Waits for the next event until `until_ns`. A message replaces the bytes of `message`. */
cw_call_event cw_call_next(cw_call *call, int64_t until_ns, cw_array *message);

/* How a call that has ended did: the server's own error, or CW_UNAVAILABLE "cannot reach ..." or
 * "lost ..." if the fault lies between. A refusal for want of a right is CW_DENIED. */
CW_MUST_USE cw_error *cw_call_status(const cw_call *call);

/* Copies the release that the server named when it took the call. If it did not, nothing. */
void cw_call_server_release(const cw_call *call, char *text, size_t size);

/* Cancels the call if it has not ended. Accepts NULL. */
void cw_call_close(cw_call *call);

/* Takes one reply, which is borrowed. An error cancels the call and becomes its result. */
typedef cw_error *cw_reply_fn(void *context, const void *reply, size_t size);

/* A whole unary or server-streaming call. */
CW_MUST_USE cw_error *cw_call_run(const char *address, const char *method, int64_t deadline_ns,
                                  const cw_array *request, cw_reply_fn *take, void *context);

/* What a caller does while it waits, some twenty times a second. An error cancels the call and
 * becomes its result. */
typedef struct {
    cw_error *(*attend)(void *context);
    void *context;
} cw_attendant;

/* The rest of such a call, after cw_call_open(). It closes the call. `attendant` may be NULL. */
CW_MUST_USE cw_error *cw_call_complete(cw_call *call, const cw_array *request, cw_reply_fn *take,
                                       void *context, const cw_attendant *attendant);
