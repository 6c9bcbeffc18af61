/* The requests of one job on their way out, as one queue whose old end is on disk:
 *
 *   pipeline <- [ spool | memory ] <- packer <- batches
 *
 * They leave in order, since the aggregator counts what a source skips as lost. */
#pragma once

#include "agent/packer.h"
#include "agent/pipeline.h"
#include "agent/spool.h"

/* It starts zeroed but for the first two members. */
typedef struct {
    uint64_t id;          /* Of all its requests. */
    cw_spool_lane *spool; /* May be NULL. */
    cw_packer packer;
    cw_packer live;   /* Live state that is to share the request which `packer` has begun. */
    cw_array parcels; /* The requests in memory, oldest first. */
    size_t parcels_size;
    size_t parcels_sent; /* Not 0 only when the whole spool is in flight too. */
    uint64_t safe_count; /* Requests that were acknowledged or spooled. */
    size_t flights, size_in_flight;
} cw_lane;

void cw_lane_free(cw_lane *lane);

/* Returns what `safe_count` must reach for the batch to be safe. Batches share a request until the
 * next flush. */
uint64_t cw_lane_add(cw_lane *lane, const cw_uplink_batch *batch);
void cw_lane_flush(cw_lane *lane);

/* Sends the next request. False if there is none. */
bool cw_lane_send(cw_lane *lane, cw_pipeline *pipeline, cw_array *scratch);

/* Whether all that the lane holds is one request that has been begun. */
bool cw_lane_can_carry(const cw_lane *lane);

/* Sends that request together with `live`, which is neither kept nor sent again. False, with
 * nothing sent, if the lane cannot carry it. */
bool cw_lane_carry(cw_lane *lane, cw_pipeline *pipeline, const cw_packed *live, cw_array *scratch);

/* The oldest request in flight, which had `size` bytes. */
void cw_lane_acknowledge(cw_lane *lane, size_t size);

/* Nothing is in flight any more. */
void cw_lane_rewind(cw_lane *lane);

/* Moves to the spool what was added by `added_by_ns`, on the monotonic clock. Past `allowance`
 * bytes it fails as for a full spool. */
CW_MUST_USE cw_error *cw_lane_spill(cw_lane *lane, int64_t added_by_ns, uint64_t allowance);

uint64_t cw_lane_spooled_bytes(const cw_lane *lane);
