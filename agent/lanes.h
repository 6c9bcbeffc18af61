/* An agent's lanes, and which job each stands for. A lane holds the requests of one job at a time,
 * so that it can go to that job's shard as it is, whenever that turns out to be. */
#pragma once

#include "agent/lane.h"
#include "agent/links.h"

typedef struct {
    cw_lane queue;
    char *job; /* NULL until it is first used. */
    cw_symbol symbol;
    cw_link *link;     /* That takes the job; NULL until one has said so, and after its break. */
    size_t shard;      /* Where it last went, or else SIZE_MAX. */
    int64_t wanted_ns; /* When its job last had anything to send. */
    bool is_active;
} cw_job_lane;

typedef struct {
    cw_job_lane all[CW_SPOOL_LANES];
    cw_array active;  /* Of cw_job_lane *: all that hold something, or were wanted lately. */
    bool has_new_job; /* Set when a lane is given to a job. */
} cw_lanes;

/* For zeroed lanes, whose ids then count from `first_id`. `spool` may be NULL. */
void cw_lanes_open(cw_lanes *lanes, cw_spool *spool, uint64_t first_id);
void cw_lanes_free(cw_lanes *lanes);

/* The job's lane, which it is given if need be. NULL if other jobs are using every lane. */
cw_job_lane *cw_lanes_want(cw_lanes *lanes, const char *job);

bool cw_job_lane_is_empty(const cw_job_lane *lane);

/* Takes the lanes that are empty and long unwanted out of `active`. */
void cw_lanes_tidy(cw_lanes *lanes);

/* Of the lanes that go to `link`, or that go nowhere for NULL. */
size_t cw_lanes_memory(const cw_lanes *lanes, const cw_link *link);

/* How many more bytes the lane may put into a spool of `limit` bytes. Half of that is set aside
 * for the shards in equal parts, so that no outage takes the room that the next one needs. */
uint64_t cw_lanes_allowance(const cw_lanes *lanes, const cw_job_lane *lane, size_t shard_count,
                            uint64_t limit);

uint64_t cw_lanes_spooled_bytes(const cw_lanes *lanes);
