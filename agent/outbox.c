#include "agent/outbox.h"

#include <stdlib.h>

#include "agent/courier.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"

#define SPOOL_RETRY_NS (500 * CW_MILLISECOND)

enum {
    MAX_LANE_MEMORY = 8 << 20,
    MAX_LANE_REQUESTS = 1024,
    /* For each shard. From there on, only a lane that is empty takes more. */
    MAX_MEMORY = 2 * MAX_LANE_MEMORY,
    RECEIPT_LANE_SHIFT = 48,
};

struct cw_outbox {
    cw_courier courier;
    cw_spool *spool; /* May be NULL. */
    uint64_t spool_size;
    int64_t spool_retry_ns;
};

cw_error *cw_outbox_open(const cw_agent_options *options, cw_outbox **outbox)
{
    cw_outbox *opened = cw_alloc(sizeof *opened);
    cw_courier *courier = &opened->courier;
    courier->health = cw_health_new(options->node, options->role);
    CW_NOTICE_SET(courier->health.notice.server, options->server);
    CW_NOTICE_SET(courier->health.notice.spool, options->spool ? options->spool : "");
    courier->waiting_place = options->role == CW_AGENT_OF_FOLDERS ? "the watched files"
                             : options->spool                     ? "the spool"
                                                                  : "their rings";
    opened->spool_size = options->spool_size ? options->spool_size : CW_DEFAULT_SPOOL_SIZE;
    cw_error *error = cw_links_open(&courier->links, options->server, options->spool,
                                    options->before_reconnect, options->context);
    if (!error && options->spool)
        error = cw_spool_open(options->spool, opened->spool_size, &opened->spool);
    if (error)
        cw_outbox_close(opened);
    else
        cw_lanes_open(&courier->lanes, opened->spool, CW_ID_FIRST_LANE);
    *outbox = error ? NULL : opened;
    return error;
}

void cw_outbox_close(cw_outbox *outbox)
{
    if (!outbox)
        return;
    cw_courier_finish(&outbox->courier);
    cw_links_close(&outbox->courier.links);
    cw_lanes_free(&outbox->courier.lanes);
    cw_health_free(&outbox->courier.health);
    cw_spool_close(outbox->spool);
    free(outbox);
}

cw_health *cw_outbox_health(cw_outbox *outbox)
{
    return &outbox->courier.health;
}

bool cw_outbox_has_room(cw_outbox *outbox, const char *job)
{
    cw_lanes *lanes = &outbox->courier.lanes;
    const cw_job_lane *lane = cw_lanes_want(lanes, job);
    if (!lane || !lane->queue.parcels.count)
        return lane != NULL;
    return lane->queue.parcels_size < MAX_LANE_MEMORY &&
           lane->queue.parcels.count < MAX_LANE_REQUESTS &&
           cw_lanes_memory(lanes, lane->link) < MAX_MEMORY;
}

uint64_t cw_outbox_add(cw_outbox *outbox, const cw_uplink_batch *batch)
{
    cw_lanes *lanes = &outbox->courier.lanes;
    cw_job_lane *lane = cw_lanes_want(lanes, batch->source->job);
    return (uint64_t)(lane - lanes->all) << RECEIPT_LANE_SHIFT | cw_lane_add(&lane->queue, batch);
}

void cw_outbox_flush(cw_outbox *outbox)
{
    CW_EACH (cw_job_lane *, lane, &outbox->courier.lanes.active)
        cw_lane_flush(&(*lane)->queue);
    cw_courier_send(&outbox->courier);
}

bool cw_outbox_is_safe(const cw_outbox *outbox, uint64_t receipt)
{
    uint64_t number = receipt >> RECEIPT_LANE_SHIFT;
    return receipt - (number << RECEIPT_LANE_SHIFT) <=
           outbox->courier.lanes.all[number].queue.safe_count;
}

static cw_link *link_of(cw_outbox *outbox, const char *job)
{
    cw_job_lane *lane = cw_lanes_want(&outbox->courier.lanes, job);
    return lane ? cw_courier_route(&outbox->courier, lane) : NULL;
}

bool cw_outbox_takes_live(cw_outbox *outbox, const char *job)
{
    const cw_link *link = link_of(outbox, job);
    return link && !link->live_in_flight;
}

void cw_outbox_add_live(cw_outbox *outbox, const cw_uplink_batch *batch)
{
    cw_job_lane *lane = cw_lanes_want(&outbox->courier.lanes, batch->source->job);
    cw_packer_add(cw_lane_can_carry(&lane->queue) ? &lane->queue.live : &lane->link->live, batch);
}

/* `carrier` may be NULL. */
static void send_live(cw_outbox *outbox, cw_packer *live, cw_link *link, cw_lane *carrier)
{
    for (cw_packed request; cw_packer_take(live, true, &request); cw_array_free(&request.bytes)) {
        cw_courier_enclose_status(&outbox->courier, link, &request);
        if (carrier && cw_lane_carry(carrier, link->pipeline, &request, &outbox->courier.scratch))
            continue;
        cw_pipeline_send(link->pipeline, CW_ID_LIVE, &request.bytes);
        link->live_in_flight++;
    }
}

void cw_outbox_send_live(cw_outbox *outbox)
{
    CW_EACH (cw_link *, link, &outbox->courier.links.open)
        send_live(outbox, &(*link)->live, *link, NULL);
    CW_EACH (cw_job_lane *, lane, &outbox->courier.lanes.active)
        send_live(outbox, &(*lane)->queue.live, (*lane)->link, &(*lane)->queue);
}

bool cw_outbox_run(cw_outbox *outbox, int64_t until_ns)
{
    bool delivered = cw_courier_run(&outbox->courier, until_ns);
    char *trouble = outbox->courier.health.notice.spool_trouble;
    if (*trouble && delivered && !cw_outbox_spooled_bytes(outbox) &&
        !cw_outbox_unsafe_bytes(outbox)) {
        cw_log(CW_LOG_INFO, "the backlog is delivered");
        *trouble = '\0';
    }
    cw_health_publish(&outbox->courier.health, cw_outbox_spooled_bytes(outbox));
    return delivered;
}

void cw_outbox_spill(cw_outbox *outbox, int64_t age_ns)
{
    cw_courier *courier = &outbox->courier;
    int64_t now_ns = cw_monotonic_ns();
    CW_EACH (cw_job_lane *, each, &courier->lanes.active) {
        cw_job_lane *lane = *each;
        if (now_ns < outbox->spool_retry_ns || !lane->queue.parcels.count)
            continue;
        bool is_away = !cw_courier_route(courier, lane) && cw_courier_misses_a_shard(courier);
        cw_error *error =
            cw_lane_spill(&lane->queue, is_away ? now_ns : now_ns - age_ns,
                          cw_lanes_allowance(&courier->lanes, lane, courier->links.shard_count,
                                             outbox->spool_size));
        if (!error)
            continue;
        if (!*courier->health.notice.spool_trouble)
            cw_log(CW_LOG_WARNING, "%s; rings that fill up will drop records and count them",
                   error->message);
        CW_NOTICE_SET(courier->health.notice.spool_trouble, error->message);
        /* A full spool costs nothing to ask again, but a failing disk does. */
        if (error->code != CW_UNAVAILABLE)
            outbox->spool_retry_ns = now_ns + SPOOL_RETRY_NS;
        cw_error_free(error);
    }
}

bool cw_outbox_lacks_definitions(cw_outbox *outbox, const cw_uplink_source *source,
                                 uint64_t *contact)
{
    const cw_link *link = link_of(outbox, source->job);
    if (!link || !link->contact)
        return false;
    bool has_reconnected = *contact && *contact != link->contact;
    *contact = link->contact;
    return cw_pipeline_take_undefined(link->pipeline, source->id) || has_reconnected;
}

void cw_outbox_hurry(cw_outbox *outbox)
{
    CW_EACH (cw_link *, link, &outbox->courier.links.open)
        cw_pipeline_retry_now((*link)->pipeline);
}

bool cw_outbox_is_sharded(const cw_outbox *outbox)
{
    return outbox->courier.links.shard_count > 1;
}

bool cw_outbox_is_held_up(cw_outbox *outbox, const char *job)
{
    cw_job_lane *lane = cw_lanes_want(&outbox->courier.lanes, job);
    return !lane || !cw_courier_route(&outbox->courier, lane) ||
           cw_lane_spooled_bytes(&lane->queue);
}

size_t cw_outbox_unsafe_bytes(const cw_outbox *outbox)
{
    size_t size = 0;
    CW_EACH (cw_job_lane *, lane, &outbox->courier.lanes.active)
        size += (*lane)->queue.parcels_size;
    return size;
}

bool cw_outbox_is_empty(const cw_outbox *outbox)
{
    CW_EACH (cw_link *, link, &outbox->courier.links.open) {
        if ((*link)->live_in_flight)
            return false;
    }
    return !cw_outbox_unsafe_bytes(outbox) && !cw_outbox_spooled_bytes(outbox);
}

uint64_t cw_outbox_spooled_bytes(const cw_outbox *outbox)
{
    return cw_lanes_spooled_bytes(&outbox->courier.lanes);
}
