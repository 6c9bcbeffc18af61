#include "agent/outbox.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agent/pipeline.h"
#include "agent/spool.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"

#define SPOOL_RETRY_NS (500 * CW_MILLISECOND)
#define GOODBYE_NS (250 * CW_MILLISECOND)

enum {
    MAX_MEMORY_SIZE = 8 << 20,
    MAX_MEMORY_REQUESTS = 1024,
    /* A request's id, which comes back in its acknowledgement, need only say which kind it is. */
    DURABLE = 1,
    LIVE = 2,
    STATUS = 3,
    GOODBYE = 4,
};

typedef struct {
    cw_array bytes;
    int64_t added_ns;
} parcel;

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
    bool spool_trouble_reported;
    cw_array scratch;

    cw_array parcels; /* In memory, oldest first. Receipts count the requests since the start. */
    size_t parcels_size;
    size_t parcels_sent; /* Not 0 only when the whole spool is in flight too. */
    uint64_t last_safe_receipt;
    cw_packer packer;
};

cw_error *cw_outbox_open(const cw_agent_options *options, cw_outbox **outbox)
{
    cw_outbox *opened = cw_alloc(sizeof *opened);
    opened->server = cw_strdup(options->server);
    opened->health = cw_health_new(options->node, options->role);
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
    CW_EACH (parcel, waiting, &outbox->parcels)
        cw_array_free(&waiting->bytes);
    cw_array_free(&outbox->parcels);
    cw_array_free(&outbox->scratch);
    cw_packer_free(&outbox->packer);
    cw_health_free(&outbox->health);
    free(outbox->server);
    free(outbox);
}

cw_health *cw_outbox_health(cw_outbox *outbox)
{
    return &outbox->health;
}

bool cw_outbox_has_room(const cw_outbox *outbox)
{
    return outbox->parcels_size < MAX_MEMORY_SIZE && outbox->parcels.count < MAX_MEMORY_REQUESTS;
}

static void take_requests(cw_outbox *outbox, bool even_small)
{
    for (cw_packed request; cw_packer_take(&outbox->packer, even_small, &request);) {
        *CW_PUSH(&outbox->parcels, parcel) = (parcel){request.bytes, cw_monotonic_ns()};
        outbox->parcels_size += request.bytes.count;
    }
}

uint64_t cw_outbox_add(cw_outbox *outbox, const cw_uplink_batch *batch)
{
    cw_packer_add(&outbox->packer, batch);
    take_requests(outbox, false);
    return outbox->last_safe_receipt + outbox->parcels.count + outbox->packer.requests.count;
}

static void send_durable(cw_outbox *outbox)
{
    cw_pipeline *pipeline = outbox->pipeline;
    if (outbox->spool) {
        while (cw_pipeline_has_room(pipeline) && cw_spool_read(outbox->spool, &outbox->scratch))
            cw_pipeline_send(pipeline, DURABLE, &outbox->scratch);
        if (cw_spool_has_unread(outbox->spool))
            return;
    }
    while (cw_pipeline_has_room(pipeline) && outbox->parcels_sent < outbox->parcels.count)
        cw_pipeline_send(pipeline, DURABLE,
                         &CW_AT(&outbox->parcels, parcel, outbox->parcels_sent++)->bytes);
}

void cw_outbox_flush(cw_outbox *outbox)
{
    take_requests(outbox, true);
    send_durable(outbox);
}

bool cw_outbox_is_safe(const cw_outbox *outbox, uint64_t receipt)
{
    return receipt <= outbox->last_safe_receipt;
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

static void oldest_parcel_is_safe(cw_outbox *outbox)
{
    parcel *oldest = outbox->parcels.items;
    outbox->parcels_size -= oldest->bytes.count;
    cw_array_free(&oldest->bytes);
    cw_array_drop_first(&outbox->parcels, sizeof(parcel));
    outbox->parcels_sent -= outbox->parcels_sent > 0;
    outbox->last_safe_receipt++;
}

static void acknowledged(cw_outbox *outbox, const cw_pipeline_event *event)
{
    if (event->id == LIVE)
        outbox->live_in_flight--;
    else if (event->id == STATUS)
        outbox->status_in_flight = false;
    else if (!outbox->spool || !cw_spool_release(outbox->spool))
        oldest_parcel_is_safe(outbox);

    /* One bad ring is refused again and again, so complain at doubling intervals. */
    if (event->error && __builtin_popcountll(++outbox->health.refusals) == 1)
        cw_log(CW_LOG_WARNING, "%s (refusal %" PRIu64 ")", event->error->message,
               outbox->health.refusals);
}

static void broken(cw_outbox *outbox, const cw_pipeline_event *event)
{
    outbox->away = true;
    outbox->parcels_sent = outbox->live_in_flight = 0;
    outbox->status_in_flight = false;
    outbox->status_due_ns = 0;
    if (outbox->spool)
        cw_spool_rewind(outbox->spool);
    if (event->worth_reporting)
        cw_log(CW_LOG_WARNING, "%s; retrying, while records wait in %s", event->error->message,
               outbox->waiting_place);
}

static void report_recovery(cw_outbox *outbox)
{
    if (cw_pipeline_declare_healthy(outbox->pipeline))
        cw_log(CW_LOG_INFO, "delivering to %s again", outbox->server);
    if (outbox->spool_trouble_reported && !cw_outbox_spooled_bytes(outbox) &&
        !outbox->parcels.count) {
        cw_log(CW_LOG_INFO, "the backlog is delivered");
        outbox->spool_trouble_reported = false;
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

    bool delivered = event.kind == CW_PIPELINE_ACKED && event.id == DURABLE;
    if (delivered || (cw_pipeline_is_connected(outbox->pipeline) && cw_outbox_is_empty(outbox)))
        report_recovery(outbox);
    return delivered;
}

void cw_outbox_spill(cw_outbox *outbox, int64_t age_ns)
{
    int64_t now_ns = cw_monotonic_ns();
    while (outbox->spool && outbox->parcels.count && now_ns >= outbox->spool_retry_ns) {
        const parcel *oldest = outbox->parcels.items;
        if (!outbox->away && now_ns - oldest->added_ns < age_ns)
            return;
        cw_error *error = cw_spool_append(outbox->spool, &oldest->bytes, outbox->parcels_sent > 0);
        if (!error) {
            oldest_parcel_is_safe(outbox);
            continue;
        }
        if (!outbox->spool_trouble_reported)
            cw_log(CW_LOG_WARNING, "%s; rings that fill up will drop records and count them",
                   error->message);
        outbox->spool_trouble_reported = true;
        /* A full spool costs nothing to ask again, but a failing disk does. */
        if (error->code != CW_UNAVAILABLE)
            outbox->spool_retry_ns = now_ns + SPOOL_RETRY_NS;
        cw_error_free(error);
        return;
    }
}

void cw_outbox_hurry(cw_outbox *outbox)
{
    cw_pipeline_retry_now(outbox->pipeline);
}

bool cw_outbox_is_empty(const cw_outbox *outbox)
{
    return !outbox->parcels.count && !outbox->live_in_flight && !cw_outbox_spooled_bytes(outbox);
}

uint64_t cw_outbox_spooled_bytes(const cw_outbox *outbox)
{
    return outbox->spool ? cw_spool_backlog(outbox->spool) : 0;
}
