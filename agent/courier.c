#include "agent/courier.h"

#include <inttypes.h>

#include "common/clock.h"
#include "common/log.h"

#define GOODBYE_NS (250 * CW_MILLISECOND)
#define EARLY_STATUS_NS (1500 * CW_MILLISECOND) /* More than lies between two rounds. */
/* For a job that no shard takes. One that comes back is asked at once. */
#define ASK_AGAIN_NS (200 * CW_MILLISECOND)
#define ASK_IN_OUTAGE_NS (2 * CW_SECOND)

enum {
    /* What a lane may have in flight even if others have filled the window. */
    OWN_WINDOW_SIZE = 128 << 10,
    OWN_WINDOW_REQUESTS = 8,
    LONGEST_INQUIRY = 128 << 10,
};

static bool is_connected(const cw_link *link)
{
    return cw_pipeline_is_connected(link->pipeline);
}

bool cw_courier_misses_a_shard(const cw_courier *courier)
{
    CW_EACH (cw_link *, link, &courier->links.open) {
        if ((*link)->is_away)
            return true;
    }
    return false;
}

cw_link *cw_courier_route(cw_courier *courier, cw_job_lane *lane)
{
    CW_EACH (cw_link *, link, &courier->links.open) {
        if (!lane->link && (*link)->takes_all && is_connected(*link))
            lane->link = *link;
    }
    return lane->link;
}

static bool send_one(cw_courier *courier, cw_job_lane *lane)
{
    const cw_link *link = cw_courier_route(courier, lane);
    cw_lane *queue = &lane->queue;
    return link &&
           (cw_pipeline_has_room(link->pipeline) ||
            (queue->flights < OWN_WINDOW_REQUESTS && queue->size_in_flight < OWN_WINDOW_SIZE)) &&
           cw_lane_send(queue, link->pipeline, &courier->scratch);
}

/* The lanes take turns, with a request each, until none can send. */
void cw_courier_send(cw_courier *courier)
{
    const cw_array *active = &courier->lanes.active;
    for (size_t passed = 0; passed < active->count;) {
        cw_job_lane *lane = *CW_AT(active, cw_job_lane *, courier->turn++ % active->count);
        passed = send_one(courier, lane) ? 0 : passed + 1;
    }
}

static void pack_status(cw_courier *courier)
{
    courier->health.spooled_bytes = cw_lanes_spooled_bytes(&courier->lanes);
    cw_health_pack(&courier->health, &courier->scratch);
}

/* Not for a shard, which says where jobs belong only in answer to a request without batches. */
void cw_courier_enclose_status(cw_courier *courier, cw_link *link, cw_packed *request)
{
    int64_t now_ns = cw_monotonic_ns();
    if (!link->has_spoken || link->is_shard || now_ns < link->status_due_ns - EARLY_STATUS_NS ||
        !cw_packed_is_small(request))
        return;
    pack_status(courier);
    cw_array_append(&request->bytes, courier->scratch.items, courier->scratch.count);
    link->status_due_ns = now_ns + CW_AGENT_STATUS_INTERVAL_NS;
}

static void pack_questions(cw_courier *courier)
{
    const cw_array *active = &courier->lanes.active;
    for (size_t i = 0; i < active->count && courier->scratch.count < LONGEST_INQUIRY; i++) {
        cw_job_lane *lane = *CW_AT(active, cw_job_lane *, courier->ask_turn++ % active->count);
        if (!cw_courier_route(courier, lane))
            cw_ask_about(lane->job, &courier->scratch);
    }
}

/* A connection begins with this, so a shard's list comes before any refusal of records. */
static void send_status_and_questions(cw_courier *courier, cw_link *link, int64_t now_ns)
{
    bool is_status_due = now_ns >= link->status_due_ns;
    int64_t rest_ns = cw_courier_misses_a_shard(courier) ? ASK_IN_OUTAGE_NS : ASK_AGAIN_NS;
    courier->scratch.count = 0;
    if (is_status_due) {
        pack_status(courier);
        link->status_due_ns = now_ns + CW_AGENT_STATUS_INTERVAL_NS;
    }
    if (!link->takes_all && (is_status_due || now_ns - link->asked_ns >= rest_ns)) {
        pack_questions(courier);
        link->asked_ns = now_ns;
    }
    link->status_in_flight = courier->scratch.count;
    if (link->status_in_flight)
        cw_pipeline_send(link->pipeline, CW_ID_STATUS, &courier->scratch);
}

static void take_placement(cw_courier *courier, cw_link *link)
{
    cw_array taken = {0};
    bool took_all = link->takes_all;
    cw_links_hear(&courier->links, link, &taken);
    CW_EACH (const cw_symbol, job, &taken) {
        CW_EACH (cw_job_lane *, each, &courier->lanes.active) {
            cw_job_lane *lane = *each;
            if (lane->link || lane->symbol != *job)
                continue;
            lane->link = link;
            lane->shard = link->shard;
        }
    }
    courier->lanes.has_new_job |= took_all && !link->takes_all;
    cw_array_free(&taken);
}

static void acknowledged(cw_courier *courier, cw_link *link, const cw_pipeline_event *event)
{
    if (!link->contact)
        link->contact = ++courier->contacts;
    courier->health.notice.acknowledged_ns = cw_wall_ns();
    if (event->id == CW_ID_LIVE) {
        link->live_in_flight--;
    } else if (event->id == CW_ID_STATUS) {
        link->status_in_flight = false;
        take_placement(courier, link);
    } else {
        cw_lane_acknowledge(&courier->lanes.all[event->id - CW_ID_FIRST_LANE].queue, event->size);
    }

    /* One bad ring is refused again and again, so complain at doubling intervals. */
    if (event->error && __builtin_popcountll(++courier->health.refusals) == 1)
        cw_log(CW_LOG_WARNING, "%s (refusal %" PRIu64 ")", event->error->message,
               courier->health.refusals);
}

static void leave(void *context, cw_link *link)
{
    cw_courier *courier = context;
    link->live_in_flight = link->contact = 0;
    link->status_in_flight = false;
    link->status_due_ns = 0;
    cw_packer_free(&link->live);
    CW_EACH (cw_job_lane *, lane, &courier->lanes.active) {
        if ((*lane)->link != link)
            continue;
        cw_lane_rewind(&(*lane)->queue);
        (*lane)->link = NULL;
        courier->lanes.has_new_job = true;
    }
}

static void broken(cw_courier *courier, cw_link *link, const cw_pipeline_event *event)
{
    leave(courier, link);
    CW_NOTICE_SET(courier->health.notice.delivery_trouble, event->error->message);
    courier->health.notice.delivery_code = event->error->code;
    if (event->worth_reporting)
        cw_log_about(CW_LOG_WARNING, &(cw_log_subject){.peer = link->address},
                     "%s; retrying, while records wait in %s", event->error->message,
                     courier->waiting_place);
}

static bool owes_nothing(const cw_courier *courier, const cw_link *link)
{
    if (!is_connected(link) || (!link->takes_all && !link->has_spoken) || link->live_in_flight)
        return false;
    CW_EACH (cw_job_lane *, lane, &courier->lanes.active) {
        if (((*lane)->link == link || link->takes_all) && !cw_job_lane_is_empty(*lane))
            return false;
    }
    return true;
}

static void report_recovery(cw_courier *courier, cw_link *link)
{
    if (!cw_courier_misses_a_shard(courier))
        *courier->health.notice.delivery_trouble = '\0';
    if (cw_pipeline_declare_healthy(link->pipeline))
        cw_log_about(CW_LOG_INFO, &(cw_log_subject){.peer = link->address},
                     "delivering to %s again", link->address);
}

bool cw_courier_run(cw_courier *courier, int64_t until_ns)
{
    int64_t now_ns = cw_monotonic_ns();
    CW_EACH (cw_link *, each, &courier->links.open) {
        if (courier->lanes.has_new_job)
            (*each)->asked_ns = 0;
        if (is_connected(*each) && !(*each)->status_in_flight)
            send_status_and_questions(courier, *each, now_ns);
    }
    courier->lanes.has_new_job = false;
    cw_courier_send(courier);
    cw_lanes_tidy(&courier->lanes);

    cw_link *link;
    cw_pipeline_event event = cw_links_next(&courier->links, until_ns, &link);
    if (event.kind == CW_PIPELINE_CONNECTED)
        send_status_and_questions(courier, link, cw_monotonic_ns());
    else if (event.kind == CW_PIPELINE_ACKED)
        acknowledged(courier, link, &event);
    else if (event.kind == CW_PIPELINE_BROKEN)
        broken(courier, link, &event);
    cw_error_free(event.error);

    bool delivered = event.kind == CW_PIPELINE_ACKED && event.id >= CW_ID_FIRST_LANE;
    CW_EACH (cw_link *, each, &courier->links.open) {
        if ((delivered && *each == link) || owes_nothing(courier, *each))
            report_recovery(courier, *each);
    }
    cw_links_review(&courier->links, leave, courier);
    return delivered;
}

/* So that the node shows as stopped, and not as one that fell silent. */
void cw_courier_finish(cw_courier *courier)
{
    courier->health.is_stopping = true;
    pack_status(courier);
    CW_EACH (cw_link *, link, &courier->links.open) {
        if (is_connected(*link))
            cw_pipeline_send((*link)->pipeline, CW_ID_GOODBYE, &courier->scratch);
    }
    int64_t until_ns = cw_monotonic_ns() + GOODBYE_NS;
    CW_EACH (cw_link *, link, &courier->links.open) {
        cw_pipeline_event event = {.kind = CW_PIPELINE_ACKED};
        while (is_connected(*link) && event.kind == CW_PIPELINE_ACKED &&
               event.id != CW_ID_GOODBYE) {
            event = cw_pipeline_next((*link)->pipeline, until_ns);
            cw_error_free(event.error);
        }
        cw_packer_free(&(*link)->live);
    }
    cw_array_free(&courier->scratch);
}
