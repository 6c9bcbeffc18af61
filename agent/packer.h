/* Turns batches of records into serialised IngestRequests that respect the protocol's limits.
 * proto/ingest.proto says what the fields mean. */
#pragma once

#include "proto/model.h"

typedef struct {
    uint64_t id;
    const char *job;
    const char *attempt_token; /* May be NULL. */
    cw_origin origin;
    /* The rest is for processes, and 0 for files. */
    uint64_t incarnation;
    uint32_t rank;
    int64_t started_ns;
    uint32_t world_size;
} cw_uplink_source;

typedef struct {
    uint64_t first;
    uint64_t end;
} cw_uplink_range;

/* Everything in it is borrowed. It may be of any size. Records without a position are sent ahead
 * of the others, without ranges. A snapshot cannot be split, so one past the limits is cut. */
typedef struct {
    const cw_uplink_source *source;
    const cw_uplink_range *ranges; /* Ascending. Empty ones are passed over. */
    size_t range_count;
    const cw_records *records;
    uint64_t snapshot;
} cw_uplink_batch;

/* The bytes of an IngestRequest that has no id yet. */
typedef struct {
    cw_array bytes;
    size_t record_count;
} cw_packed;

/* Whether it is worth adding to. Two such, strung together, are one request within the limits. */
bool cw_packed_is_small(const cw_packed *request);

/* Zeroed, it is empty. */
typedef struct {
    cw_array requests; /* Of cw_packed. Only the last can still grow. */
} cw_packer;

void cw_packer_add(cw_packer *packer, const cw_uplink_batch *batch);

/* Removes the oldest request, whose bytes the caller then owns. False if there is none, or if
 * `even_small` is false and it is small. */
bool cw_packer_take(cw_packer *packer, bool even_small, cw_packed *request);

void cw_packer_free(cw_packer *packer);
