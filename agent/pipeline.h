/* An ingest stream with a bounded window of unacknowledged requests, which reconnects with
 * back-off. It keeps no request: after a break the caller sends again what was not acknowledged.
 * For one thread, and nothing moves unless that thread is in cw_pipeline_next(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/array.h"
#include "common/error.h"

typedef struct cw_pipeline cw_pipeline;

typedef struct {
    enum {
        CW_PIPELINE_IDLE, /* The time is up. */
        CW_PIPELINE_CONNECTED,
        CW_PIPELINE_ACKED,  /* The oldest request in flight. */
        CW_PIPELINE_BROKEN, /* Or it could not connect. Nothing is in flight any more. */
    } kind;
    uint64_t id;          /* Of the request that was acknowledged, */
    size_t size;          /* and its bytes as they were given. */
    cw_error *error;      /* Why it broke, or why the request was refused. The caller frees it. */
    bool worth_reporting; /* On one break of each spell of trouble that lasts, and its first denial.
                           */
} cw_pipeline_event;

/* Runs before each connection but the first. An error counts as a break. Having one marks the
 * server as one that the caller may replace, so retries come sooner and complaints later. */
typedef cw_error *cw_reconnect_fn(void *context);

/* Only a malformed address fails. `before_reconnect` may be NULL. */
CW_MUST_USE cw_error *cw_pipeline_open(const char *address, cw_reconnect_fn *before_reconnect,
                                       void *context, cw_pipeline **pipeline);

/* Accepts NULL. */
void cw_pipeline_close(cw_pipeline *pipeline);

cw_pipeline_event cw_pipeline_next(cw_pipeline *pipeline, int64_t until_ns);

bool cw_pipeline_is_connected(const cw_pipeline *pipeline);

/* Whether it is connected and the window is not full. */
bool cw_pipeline_has_room(const cw_pipeline *pipeline);

/* Sends a request from agent/packer.h under any id. It must be connected; the window is advice. */
void cw_pipeline_send(cw_pipeline *pipeline, uint64_t id, const cw_array *request);

/* Resets the back-off, and says whether trouble worth reporting has ended. A connection alone
 * proves little, as an aggregator with a full disk shows, so this is the caller's call. */
bool cw_pipeline_declare_healthy(cw_pipeline *pipeline);

/* Whether the aggregator has lately said that it lacks the source's definitions. Asking ends that.
 */
bool cw_pipeline_take_undefined(cw_pipeline *pipeline, uint64_t source);

/* Whether a connection or an acknowledgement is awaited. */
bool cw_pipeline_is_waiting(const cw_pipeline *pipeline);

/* The bytes of the Ack that was just reported, until anything is sent. */
const cw_array *cw_pipeline_last_ack(const cw_pipeline *pipeline);

/* Makes the next connection go there. The address is copied. */
void cw_pipeline_redirect(cw_pipeline *pipeline, const char *address);

/* Cuts short the wait before the next connection. */
void cw_pipeline_retry_now(cw_pipeline *pipeline);
