/* Delivers batches to an aggregator for a program that can wait, such as an import. Small batches
 * share a request, several requests are in flight, and a broken stream is reopened and what it
 * lost is sent again. For one thread. The agent, which cannot wait, uses agent/pipeline.h. */
#pragma once

#include "agent/packer.h"
#include "common/error.h"

typedef struct cw_uplink cw_uplink;

typedef struct {
    const char *address; /* HOST:PORT or unix:PATH. Copied. */
    /* Optional. All batches are of this job, and go to whichever shard takes it. `address` may then
     * be a list. Borrowed. Not with `before_reconnect`. */
    const char *job;
    /* How long an aggregator that was reached may then stay away or silent. 0 means a minute. One
     * that was never reached is an error at once. */
    int64_t patience_ns;
    /* Optional. Called before each new connection but the first, and makes even a first failure
     * worth retrying. An error from it ends the uplink, unless it is CW_UNAVAILABLE. */
    cw_error *(*before_reconnect)(void *context);
    void *context;
} cw_uplink_options;

/* Connects, so that an unreachable aggregator (CW_UNAVAILABLE) is known before any work. */
CW_MUST_USE cw_error *cw_uplink_open(const cw_uplink_options *options, cw_uplink **uplink);

/* Encodes the batch, and blocks only while the window is full. After an error from this or the
 * next two, only closing is left. A refusal by the aggregator is CW_CORRUPT. */
CW_MUST_USE cw_error *cw_uplink_send(cw_uplink *uplink, const cw_uplink_batch *batch);

/* Sends now what cw_uplink_send() holds back to fill a request, and waits for no acknowledgement
 * unless the window is full. */
CW_MUST_USE cw_error *cw_uplink_flush(cw_uplink *uplink);

/* Returns when everything sent so far is on the aggregator's disk. More may be sent afterwards. */
CW_MUST_USE cw_error *cw_uplink_finish(cw_uplink *uplink);

/* Abandons what is not acknowledged. Accepts NULL. */
void cw_uplink_close(cw_uplink *uplink);
