#include "agent/outbox.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agent/lane.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"

#define SPOOL_RETRY_NS (500 * CW_MILLISECOND)
#define GOODBYE_NS (250 * CW_MILLISECOND)

enum {
    MAX_LANE_MEMORY = 8 << 20,
    MAX_LANE_REQUESTS = 1024,
    MAX_MEMORY = 2 * MAX_LANE_MEMORY, /* From there on, only a lane that is empty takes more. */
    /* What a lane may have in flight even if others have filled the window. */
    OWN_WINDOW_SIZE = 128 << 10,
    OWN_WINDOW_REQUESTS = 8,
    RECEIPT_LANE_SHIFT = 56,
    /* A request's id, which comes back in its acknowledgement, need only say which kind it is. */
    LIVE = 1,
    STATUS = 2,
    GOODBYE = 3,
    FIRST_LANE = 4,
};

struct cw_outbox {
    char *server;
    const char *waiting_place;
    cw_pipeline *pipeline;
    bool away; /* Between a break and the next connection. */
    size_t live_in_flight;

    cw_health health;
    int64_t status_due_ns;
    bool status_in_flight;

    cw_spool *spool; /* May be NULL. */
    int64_t spool_retry_ns;
    cw_array scratch;

    cw_lane lanes[CW_SPOOL_LANES];
    cw_array busy; /* Of cw_lane *: those that may hold something. */
    size_t turn;   /* Among those. */

    uint64_t contacts; /* Connections that have brought an acknowledgement. */
    bool has_contact;  /* This is one. */
};

static size_t lane_number(const char *job)
{
    return (uint64_t)cw_symbol_of(job) % CW_SPOOL_LANES;
}

static void note_busy(cw_outbox *outbox, cw_lane *lane)
{
    CW_EACH (cw_lane *, busy, &outbox->busy) {
        if (*busy == lane)
            return;
    }
    *CW_PUSH(&outbox->busy, cw_lane *) = lane;
}

static void forget_idle_lanes(cw_outbox *outbox)
{
    size_t kept = 0;
    CW_EACH (cw_lane *, busy, &outbox->busy) {
        const cw_lane *lane = *busy;
        if (lane->packer.requests.count || lane->parcels.count || cw_lane_spooled_bytes(lane))
            *CW_AT(&outbox->busy, cw_lane *, kept++) = *busy;
    }
    outbox->busy.count = kept;
}

/* All start as busy, so that each gets to see what an earlier agent has left in the spool. */
static void open_lanes(cw_outbox *outbox)
{
    for (size_t i = 0; i < CW_SPOOL_LANES; i++) {
        outbox->lanes[i] =
            (cw_lane){.id = FIRST_LANE + i,
                      .spool = outbox->spool ? cw_spool_lane_at(outbox->spool, i) : NULL};
        *CW_PUSH(&outbox->busy, cw_lane *) = &outbox->lanes[i];
    }
}

cw_error *cw_outbox_open(const cw_agent_options *options, cw_outbox **outbox)
{
    cw_outbox *opened = cw_alloc(sizeof *opened);
    opened->server = cw_strdup(options->server);
    opened->health = cw_health_new(options->node, options->role);
    CW_NOTICE_SET(opened->health.notice.server, options->server);
    CW_NOTICE_SET(opened->health.notice.spool, options->spool ? options->spool : "");
    opened->waiting_place = options->spool   ? "the spool"
                            : options->rings ? "their rings"
                                             : "the watched files";
    cw_error *error = cw_pipeline_open(options->server, options->before_reconnect, options->context,
                                       &opened->pipeline);
    if (!error && options->spool)
        error = cw_spool_open(options->spool,
                              options->spool_size ? options->spool_size : CW_DEFAULT_SPOOL_SIZE,
                              &opened->spool);
    if (error)
        cw_outbox_close(opened);
    else
        open_lanes(opened);
    *outbox = error ? NULL : opened;
    return error;
}

static void send_status(cw_outbox *outbox, uint64_t id)
{
    outbox->health.spooled_bytes = cw_outbox_spooled_bytes(outbox);
    cw_health_pack(&outbox->health, &outbox->scratch);
    cw_pipeline_send(outbox->pipeline, id, &outbox->scratch);
    outbox->status_due_ns = cw_monotonic_ns() + CW_AGENT_STATUS_INTERVAL_NS;
    outbox->status_in_flight = true;
}

/* So that the node shows as stopped, and not as one that fell silent. */
static void say_goodbye(cw_outbox *outbox)
{
    outbox->health.is_stopping = true;
    send_status(outbox, GOODBYE);
    int64_t until_ns = cw_monotonic_ns() + GOODBYE_NS;
    cw_pipeline_event event;
    do {
        event = cw_pipeline_next(outbox->pipeline, until_ns);
        cw_error_free(event.error);
    } while (event.kind == CW_PIPELINE_ACKED && event.id != GOODBYE);
}

void cw_outbox_close(cw_outbox *outbox)
{
    if (!outbox)
        return;
    if (outbox->pipeline && cw_pipeline_is_connected(outbox->pipeline))
        say_goodbye(outbox);
    cw_pipeline_close(outbox->pipeline);
    cw_spool_close(outbox->spool);
    for (size_t i = 0; i < CW_SPOOL_LANES; i++)
        cw_lane_free(&outbox->lanes[i]);
    cw_array_free(&outbox->busy);
    cw_array_free(&outbox->scratch);
    cw_health_free(&outbox->health);
    free(outbox->server);
    free(outbox);
}

cw_health *cw_outbox_health(cw_outbox *outbox)
{
    return &outbox->health;
}

static size_t size_in_memory(const cw_outbox *outbox)
{
    size_t size = 0;
    CW_EACH (cw_lane *, lane, &outbox->busy)
        size += (*lane)->parcels_size;
    return size;
}

bool cw_outbox_has_room(const cw_outbox *outbox, const char *job)
{
    const cw_lane *lane = &outbox->lanes[lane_number(job)];
    return !lane->parcels.count ||
           (lane->parcels_size < MAX_LANE_MEMORY && lane->parcels.count < MAX_LANE_REQUESTS &&
            size_in_memory(outbox) < MAX_MEMORY);
}

uint64_t cw_outbox_add(cw_outbox *outbox, const cw_uplink_batch *batch)
{
    uint64_t number = lane_number(batch->source->job);
    note_busy(outbox, &outbox->lanes[number]);
    return number << RECEIPT_LANE_SHIFT | cw_lane_add(&outbox->lanes[number], batch);
}

static bool may_send(const cw_outbox *outbox, const cw_lane *lane)
{
    return cw_pipeline_has_room(outbox->pipeline) ||
           (lane->flights < OWN_WINDOW_REQUESTS && lane->size_in_flight < OWN_WINDOW_SIZE);
}

/* The lanes take turns, with a request each, until none can send. */
static void send_durable(cw_outbox *outbox)
{
    if (!cw_pipeline_is_connected(outbox->pipeline))
        return;
    for (size_t passed = 0; passed < outbox->busy.count;) {
        cw_lane *lane = *CW_AT(&outbox->busy, cw_lane *, outbox->turn++ % outbox->busy.count);
        bool has_sent =
            may_send(outbox, lane) && cw_lane_send(lane, outbox->pipeline, &outbox->scratch);
        passed = has_sent ? 0 : passed + 1;
    }
    forget_idle_lanes(outbox);
}

void cw_outbox_flush(cw_outbox *outbox)
{
    CW_EACH (cw_lane *, lane, &outbox->busy)
        cw_lane_flush(*lane);
    send_durable(outbox);
}

bool cw_outbox_is_safe(const cw_outbox *outbox, uint64_t receipt)
{
    uint64_t number = receipt >> RECEIPT_LANE_SHIFT;
    return receipt - (number << RECEIPT_LANE_SHIFT) <= outbox->lanes[number].safe_count;
}

bool cw_outbox_takes_live(const cw_outbox *outbox)
{
    return cw_pipeline_is_connected(outbox->pipeline) && !outbox->live_in_flight;
}

void cw_outbox_send_live(cw_outbox *outbox, cw_packer *live)
{
    for (cw_packed request; cw_packer_take(live, true, &request); outbox->live_in_flight++) {
        cw_pipeline_send(outbox->pipeline, LIVE, &request.bytes);
        cw_array_free(&request.bytes);
    }
}

static void acknowledged(cw_outbox *outbox, const cw_pipeline_event *event)
{
    outbox->contacts += !outbox->has_contact;
    outbox->has_contact = true;
    outbox->health.notice.acknowledged_ns = cw_wall_ns();
    if (event->id == LIVE)
        outbox->live_in_flight--;
    else if (event->id == STATUS)
        outbox->status_in_flight = false;
    else
        cw_lane_acknowledge(&outbox->lanes[event->id - FIRST_LANE], event->size);

    /* One bad ring is refused again and again, so complain at doubling intervals. */
    if (event->error && __builtin_popcountll(++outbox->health.refusals) == 1)
        cw_log(CW_LOG_WARNING, "%s (refusal %" PRIu64 ")", event->error->message,
               outbox->health.refusals);
}

static void broken(cw_outbox *outbox, const cw_pipeline_event *event)
{
    outbox->away = true;
    outbox->live_in_flight = 0;
    outbox->status_in_flight = outbox->has_contact = false;
    outbox->status_due_ns = 0;
    CW_EACH (cw_lane *, lane, &outbox->busy)
        cw_lane_rewind(*lane);
    CW_NOTICE_SET(outbox->health.notice.delivery_trouble, event->error->message);
    outbox->health.notice.delivery_code = event->error->code;
    if (event->worth_reporting)
        cw_log_about(CW_LOG_WARNING, &(cw_log_subject){.peer = outbox->server},
                     "%s; retrying, while records wait in %s", event->error->message,
                     outbox->waiting_place);
}

static void report_recovery(cw_outbox *outbox)
{
    *outbox->health.notice.delivery_trouble = '\0';
    if (cw_pipeline_declare_healthy(outbox->pipeline))
        cw_log_about(CW_LOG_INFO, &(cw_log_subject){.peer = outbox->server},
                     "delivering to %s again", outbox->server);
    if (*outbox->health.notice.spool_trouble && !cw_outbox_spooled_bytes(outbox) &&
        !size_in_memory(outbox)) {
        cw_log(CW_LOG_INFO, "the backlog is delivered");
        *outbox->health.notice.spool_trouble = '\0';
    }
}

bool cw_outbox_run(cw_outbox *outbox, int64_t until_ns)
{
    if (cw_pipeline_is_connected(outbox->pipeline) && !outbox->status_in_flight &&
        cw_monotonic_ns() >= outbox->status_due_ns)
        send_status(outbox, STATUS);
    send_durable(outbox);
    cw_pipeline_event event = cw_pipeline_next(outbox->pipeline, until_ns);
    if (event.kind == CW_PIPELINE_CONNECTED)
        outbox->away = false;
    else if (event.kind == CW_PIPELINE_ACKED)
        acknowledged(outbox, &event);
    else if (event.kind == CW_PIPELINE_BROKEN)
        broken(outbox, &event);
    cw_error_free(event.error);

    bool delivered = event.kind == CW_PIPELINE_ACKED && event.id >= FIRST_LANE;
    if (delivered || (cw_pipeline_is_connected(outbox->pipeline) && cw_outbox_is_empty(outbox)))
        report_recovery(outbox);
    cw_health_publish(&outbox->health, cw_outbox_spooled_bytes(outbox));
    return delivered;
}

void cw_outbox_spill(cw_outbox *outbox, int64_t age_ns)
{
    int64_t now_ns = cw_monotonic_ns();
    CW_EACH (cw_lane *, lane, &outbox->busy) {
        if (now_ns < outbox->spool_retry_ns)
            return;
        cw_error *error = cw_lane_spill(*lane, outbox->away ? now_ns : now_ns - age_ns);
        if (!error)
            continue;
        if (!*outbox->health.notice.spool_trouble)
            cw_log(CW_LOG_WARNING, "%s; rings that fill up will drop records and count them",
                   error->message);
        CW_NOTICE_SET(outbox->health.notice.spool_trouble, error->message);
        /* A full spool costs nothing to ask again, but a failing disk does. */
        if (error->code != CW_UNAVAILABLE)
            outbox->spool_retry_ns = now_ns + SPOOL_RETRY_NS;
        cw_error_free(error);
    }
}

bool cw_outbox_lacks_definitions(cw_outbox *outbox, uint64_t source, uint64_t *contact)
{
    bool has_reconnected = *contact && *contact != outbox->contacts;
    *contact = outbox->contacts;
    return cw_pipeline_take_undefined(outbox->pipeline, source) || has_reconnected;
}

void cw_outbox_hurry(cw_outbox *outbox)
{
    cw_pipeline_retry_now(outbox->pipeline);
}

bool cw_outbox_is_empty(const cw_outbox *outbox)
{
    return !size_in_memory(outbox) && !outbox->live_in_flight && !cw_outbox_spooled_bytes(outbox);
}

uint64_t cw_outbox_spooled_bytes(const cw_outbox *outbox)
{
    uint64_t size = 0;
    CW_EACH (cw_lane *, lane, &outbox->busy)
        size += cw_lane_spooled_bytes(*lane);
    return size;
}
