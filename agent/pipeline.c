#include "agent/pipeline.h"

#include <stdlib.h>
#include <unistd.h>

#include "agent/backoff.h"
#include "common/map.h"
#include "common/memory.h"
#include "common/number.h"
#include "common/rpc/address.h"
#include "common/rpc/client.h"
#include "proto/ingest.pb-c.h"

/* A wait in gRPC costs several times a plain sleep. A stream that is owed nothing needs one only to
 * answer pings and to learn of a break. */
#define RESTING_POLL_NS (250 * CW_MILLISECOND)

/* Enough to keep the aggregator's writer busy, and little for live state to queue behind. */
enum {
    WINDOW_SIZE = 2 << 20,
    WINDOW_REQUESTS = 16,
    MAX_UNDEFINED = 4096, /* Then all are forgotten. The aggregator names them again. */
};

typedef struct {
    uint64_t id;
    size_t size;
} flight;

typedef struct {
    int64_t source;
    bool is_taken;
} undefined_source;

struct cw_pipeline {
    char *address;
    cw_reconnect_fn *before_reconnect;
    void *context;
    cw_backoff backoff;
    bool has_tried;
    cw_code reported_code; /* Of the last break that was worth reporting. */
    cw_call *call;         /* NULL between connections. */
    bool connected;
    int64_t polled_ns;
    cw_array flights; /* Oldest first. */
    size_t size_in_flight;
    cw_map undefined;
    cw_array scratch;
};

cw_error *cw_pipeline_open(const char *address, cw_reconnect_fn *before_reconnect, void *context,
                           cw_pipeline **pipeline)
{
    CW_TRY(cw_address_check(address));
    *pipeline = cw_alloc(sizeof **pipeline);
    **pipeline = (cw_pipeline){.address = cw_strdup(address),
                               .before_reconnect = before_reconnect,
                               .context = context,
                               .undefined = CW_MAP(undefined_source, 1),
                               .backoff = {.seed = (uint64_t)(cw_wall_ns() ^ getpid()),
                                           .local = before_reconnect != NULL}};
    return NULL;
}

void cw_pipeline_close(cw_pipeline *pipeline)
{
    if (!pipeline)
        return;
    cw_call_close(pipeline->call);
    cw_array_free(&pipeline->flights);
    cw_map_free(&pipeline->undefined);
    cw_array_free(&pipeline->scratch);
    free(pipeline->address);
    free(pipeline);
}

static cw_pipeline_event broken(cw_pipeline *pipeline, cw_error *error)
{
    cw_call_close(pipeline->call);
    pipeline->call = NULL;
    pipeline->connected = false;
    pipeline->flights.count = pipeline->size_in_flight = 0;
    /* A refusal needs a person, so an outage that came before it must not hide it. */
    bool is_news = cw_backoff_fail(&pipeline->backoff, cw_monotonic_ns()) ||
                   (pipeline->backoff.reported && error->code == CW_DENIED &&
                    pipeline->reported_code != CW_DENIED);
    if (is_news)
        pipeline->reported_code = error->code;
    return (cw_pipeline_event){
        .kind = CW_PIPELINE_BROKEN, .error = error, .worth_reporting = is_news};
}

static cw_error *connect_stream(cw_pipeline *pipeline)
{
    if (pipeline->has_tried && pipeline->before_reconnect)
        CW_TRY(pipeline->before_reconnect(pipeline->context));
    pipeline->has_tried = true;
    return cw_call_open(pipeline->address, "/commwatch.v1.Ingest/Stream", CW_NO_DEADLINE,
                        &pipeline->call);
}

static void note_undefined(cw_map *undefined, const Commwatch__V1__Ack *ack)
{
    for (size_t i = 0; i < ack->n_undefined_sources; i++) {
        if (undefined->items.count >= MAX_UNDEFINED)
            cw_map_clear(undefined);
        undefined_source *named = cw_map_insert(undefined, &ack->undefined_sources[i], NULL);
        named->is_taken = false;
    }
}

static cw_pipeline_event acknowledged(cw_pipeline *pipeline)
{
    Commwatch__V1__Ack *ack =
        commwatch__v1__ack__unpack(NULL, pipeline->scratch.count, pipeline->scratch.items);
    const flight *oldest = pipeline->flights.items;
    cw_pipeline_event event = {.kind = CW_PIPELINE_ACKED};
    if (ack && pipeline->flights.count && ack->id == oldest->id) {
        event.id = ack->id;
        event.size = oldest->size;
        note_undefined(&pipeline->undefined, ack);
        if (*ack->refusal)
            event.error =
                cw_error_new(CW_CORRUPT, "%s refused data: %s", pipeline->address, ack->refusal);
        pipeline->size_in_flight -= oldest->size;
        cw_array_drop_first(&pipeline->flights, sizeof(flight));
    } else {
        event = broken(pipeline, cw_error_new(CW_FAILED, "%s acknowledged what was not sent",
                                              pipeline->address));
    }
    if (ack)
        commwatch__v1__ack__free_unpacked(ack, NULL);
    return event;
}

static cw_pipeline_event ended(cw_pipeline *pipeline)
{
    cw_error *error = cw_call_status(pipeline->call);
    if (!error)
        error = cw_error_new(CW_UNAVAILABLE, "lost %s: it closed the stream", pipeline->address);
    return broken(pipeline, error);
}

/* Returns whether the time is up. */
static bool sleep_if_resting(const cw_pipeline *pipeline, int64_t until_ns)
{
    if (cw_pipeline_is_waiting(pipeline) || until_ns - pipeline->polled_ns > RESTING_POLL_NS)
        return false;
    int64_t pause_ns = until_ns - cw_monotonic_ns();
    if (pause_ns > 0)
        cw_sleep_ns(pause_ns);
    return pause_ns > 0;
}

cw_pipeline_event cw_pipeline_next(cw_pipeline *pipeline, int64_t until_ns)
{
    if (!pipeline->call) {
        int64_t retry_at_ns = pipeline->backoff.retry_at_ns;
        int64_t pause_ns = cw_min(retry_at_ns, until_ns) - cw_monotonic_ns();
        if (pause_ns > 0)
            cw_sleep_ns(pause_ns);
        if (cw_monotonic_ns() < retry_at_ns)
            return (cw_pipeline_event){.kind = CW_PIPELINE_IDLE};
        cw_error *error = connect_stream(pipeline);
        if (error)
            return broken(pipeline, error);
    }
    if (sleep_if_resting(pipeline, until_ns))
        return (cw_pipeline_event){.kind = CW_PIPELINE_IDLE};
    cw_call_event event = cw_call_next(pipeline->call, until_ns, &pipeline->scratch);
    pipeline->polled_ns = cw_monotonic_ns();
    switch (event) {
    case CW_CALL_CONNECTED:
        pipeline->connected = true;
        return (cw_pipeline_event){.kind = CW_PIPELINE_CONNECTED};
    case CW_CALL_MESSAGE:
        return acknowledged(pipeline);
    case CW_CALL_ENDED:
        return ended(pipeline);
    default:
        return (cw_pipeline_event){.kind = CW_PIPELINE_IDLE};
    }
}

bool cw_pipeline_is_connected(const cw_pipeline *pipeline)
{
    return pipeline->connected;
}

bool cw_pipeline_has_room(const cw_pipeline *pipeline)
{
    return pipeline->connected && pipeline->flights.count < WINDOW_REQUESTS &&
           pipeline->size_in_flight < WINDOW_SIZE;
}

void cw_pipeline_send(cw_pipeline *pipeline, uint64_t id, const cw_array *request)
{
    Commwatch__V1__IngestRequest head = COMMWATCH__V1__INGEST_REQUEST__INIT;
    head.id = id;
    cw_array *message = &pipeline->scratch;
    message->count = 0;
    commwatch__v1__ingest_request__pack(
        &head, cw_array_grow(message, 1, commwatch__v1__ingest_request__get_packed_size(&head)));
    cw_array_append(message, request->items, request->count);
    cw_call_send(pipeline->call, message->items, message->count);
    *CW_PUSH(&pipeline->flights, flight) = (flight){id, request->count};
    pipeline->size_in_flight += request->count;
}

bool cw_pipeline_declare_healthy(cw_pipeline *pipeline)
{
    return cw_backoff_succeed(&pipeline->backoff);
}

bool cw_pipeline_take_undefined(cw_pipeline *pipeline, uint64_t source)
{
    undefined_source *named = cw_map_find(&pipeline->undefined, &source);
    if (!named || named->is_taken)
        return false;
    named->is_taken = true;
    return true;
}

bool cw_pipeline_is_waiting(const cw_pipeline *pipeline)
{
    return pipeline->call && (!pipeline->connected || pipeline->flights.count);
}

const cw_array *cw_pipeline_last_ack(const cw_pipeline *pipeline)
{
    return &pipeline->scratch;
}

void cw_pipeline_redirect(cw_pipeline *pipeline, const char *address)
{
    free(pipeline->address);
    pipeline->address = cw_strdup(address);
}

void cw_pipeline_retry_now(cw_pipeline *pipeline)
{
    pipeline->backoff.retry_at_ns = 0;
}
