/* The outbox's traffic: it finds each lane's shard, sends what the lanes hold and the agent's
 * status, and takes the acknowledgements. A lane stays with a link until that breaks. */
#pragma once

#include "agent/health.h"
#include "agent/lanes.h"

enum {
    /* A request's id, which comes back in its acknowledgement, need only say which kind it is. */
    CW_ID_LIVE = 1,
    CW_ID_STATUS = 2,
    CW_ID_GOODBYE = 3,
    CW_ID_FIRST_LANE = 4,
};

/* Its owner opens and frees the first three. */
typedef struct {
    cw_links links;
    cw_lanes lanes;
    cw_health health;
    const char *waiting_place; /* Of records while their shard is away, for the log. */
    size_t turn, ask_turn;     /* Among the active lanes. */
    uint64_t contacts;         /* Connections that have brought an acknowledgement. */
    cw_array scratch;
} cw_courier;

/* Tells every shard that is there that the agent stops, and frees what is the courier's own. */
void cw_courier_finish(cw_courier *courier);

/* The link that takes the lane's job now, or NULL. */
cw_link *cw_courier_route(cw_courier *courier, cw_job_lane *lane);

/* Sends what it can of the lanes, without waiting. */
void cw_courier_send(cw_courier *courier);

/* Adds the agent's status to a request that is about to be sent, if that saves it one of its own.
 */
void cw_courier_enclose_status(cw_courier *courier, cw_link *link, cw_packed *request);

/* As cw_outbox_run(). */
bool cw_courier_run(cw_courier *courier, int64_t until_ns);

bool cw_courier_misses_a_shard(const cw_courier *courier);
