#include "agent/feed.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/memory.h"

#define FILLING_SHARE 0.125
#define CROWDED_SHARE 0.5
/* The aggregator goes on asking for definitions while they wait in a backlog. */
#define REDEFINE_REST_NS (5 * CW_SECOND)

enum {
    BATCH_POSITIONS = 16384
};

typedef struct {
    uint64_t receipt;
    uint64_t position;
} checkpoint;

cw_feed cw_feed_new(const char *name, cw_ring_reader *reader)
{
    const cw_ring_source *source = cw_ring_reader_source(reader);
    return (cw_feed){.name = cw_strdup(name),
                     .reader = reader,
                     .source = {source->id, source->job, source->attempt_token,
                                (cw_origin)source->origin, source->incarnation, source->rank,
                                source->started_ns, source->world_size},
                     .position = cw_ring_reader_tail(reader),
                     .opened_ns = cw_monotonic_ns(),
                     .alive = cw_ring_reader_alive(reader),
                     .behind = true};
}

void cw_feed_free(cw_feed *feed)
{
    cw_ring_reader_close(feed->reader);
    cw_job_log_close(feed->log);
    cw_array_free(&feed->checkpoints);
    free(feed->name);
}

/* Wall time, since a later agent must be able to outdo this one's snapshots. */
static uint64_t next_snapshot(cw_feed_context *context)
{
    uint64_t now = (uint64_t)cw_wall_ns();
    context->snapshot_clock = now > context->snapshot_clock ? now : context->snapshot_clock + 1;
    return context->snapshot_clock;
}

static void hand_over(cw_feed *feed, cw_feed_context *context, cw_uplink_batch batch)
{
    batch.source = &feed->source;
    uint64_t receipt = cw_outbox_add(context->outbox, &batch);
    if (batch.range_count)
        feed->position = batch.ranges->end;
    *CW_PUSH(&feed->checkpoints, checkpoint) = (checkpoint){receipt, feed->position};
}

static void redefine_if_needed(cw_feed *feed, cw_outbox *outbox)
{
    int64_t now_ns = cw_monotonic_ns();
    if (now_ns < feed->redefine_ns ||
        !cw_outbox_lacks_definitions(outbox, &feed->source, &feed->contact))
        return;
    feed->redefine_ns = now_ns + REDEFINE_REST_NS;
    cw_ring_reader_repeat_definitions(feed->reader);
    cw_job_log_close(feed->log); /* It is opened again, and read from its start. */
    feed->log = NULL;
}

static void hand_over_definitions(cw_feed *feed, cw_feed_context *context)
{
    cw_records *definitions = &context->definitions;
    cw_ring_reader_definitions(feed->reader, definitions);
    if (!cw_records_count(definitions))
        return;
    if (!feed->log && definitions->of[CW_PROCESS].count)
        feed->log = cw_job_log_open(cw_ring_reader_source(feed->reader),
                                    definitions->of[CW_PROCESS].items, &definitions->symbols);
    if (context->node) {
        CW_EACH (cw_process, process, &definitions->of[CW_PROCESS])
            process->host = cw_symbols_add(&definitions->symbols, context->node);
    }
    hand_over(feed, context, (cw_uplink_batch){.records = definitions});
    cw_records_clear(definitions);
}

/* Returns false while the last of them are awaited. */
static bool hand_over_routes(cw_feed *feed, cw_feed_context *context)
{
    cw_records *routes = &context->definitions;
    bool is_done = !feed->log || cw_job_log_take(feed->log, !feed->alive, routes);
    if (cw_records_count(routes))
        hand_over(feed, context, (cw_uplink_batch){.records = routes});
    cw_records_clear(routes);
    return is_done;
}

static void count_drops(cw_feed *feed, cw_feed_context *context)
{
    int64_t dropped = 0;
    CW_EACH (const cw_loss, loss, &context->records.of[CW_LOSS])
        dropped = cw_sum(dropped, loss->count);
    if (dropped <= feed->dropped)
        return;
    cw_health_count_drops(cw_outbox_health(context->outbox), (uint64_t)(dropped - feed->dropped));
    feed->dropped = dropped;
}

/* Operations that never ended become ordinary records. The last snapshot then replaces the live one
 * that still lists them as pending. */
static void hand_over_final(cw_feed *feed, cw_feed_context *context)
{
    cw_records *records = &context->records;
    cw_ring_reader_final(feed->reader, records);
    count_drops(feed, context);
    hand_over(feed, context, (cw_uplink_batch){.records = records});
    records->of[CW_OP].count = 0;
    hand_over(feed, context,
              (cw_uplink_batch){.records = records, .snapshot = next_snapshot(context)});
    cw_records_clear(records);
    feed->complete = true;
}

void cw_feed_read(cw_feed *feed, cw_feed_context *context)
{
    if (feed->complete)
        return;
    feed->alive = cw_ring_reader_alive(feed->reader);
    feed->read_share = cw_ring_reader_fullness(feed->reader);
    cw_ring_range read =
        cw_ring_reader_read(feed->reader, feed->position, BATCH_POSITIONS, &context->records);
    redefine_if_needed(feed, context->outbox);
    hand_over_definitions(feed, context);

    bool empty = read.first == read.end;
    if (!empty)
        hand_over(feed, context,
                  (cw_uplink_batch){.ranges = &(cw_uplink_range){read.first, read.end},
                                    .range_count = 1,
                                    .records = &context->records});
    cw_records_clear(&context->records);
    bool has_routes = hand_over_routes(feed, context);
    feed->behind = feed->alive ? read.end - read.first >= BATCH_POSITIONS : !empty || !has_routes;
    if (!feed->alive && !feed->behind)
        hand_over_final(feed, context);
}

void cw_feed_snapshot(cw_feed *feed, cw_feed_context *context)
{
    feed->announced = true;
    /* Asked afresh: a ring that is not being read must not vouch for a dead process. */
    feed->alive = cw_ring_reader_alive(feed->reader);
    if (!feed->alive)
        return;
    cw_ring_reader_snapshot(feed->reader, &context->records);
    count_drops(feed, context);
    cw_outbox_add_live(context->outbox, &(cw_uplink_batch){.source = &feed->source,
                                                           .records = &context->records,
                                                           .snapshot = next_snapshot(context)});
    cw_records_clear(&context->records);
}

bool cw_feed_settle(cw_feed *feed, const cw_outbox *outbox)
{
    const checkpoint *oldest = feed->checkpoints.items;
    while (feed->checkpoints.count && cw_outbox_is_safe(outbox, oldest->receipt)) {
        cw_ring_reader_advance(feed->reader, oldest->position);
        cw_array_drop_first(&feed->checkpoints, sizeof(checkpoint));
        feed->read_share = 0;
    }
    return feed->complete && !feed->checkpoints.count;
}

bool cw_feed_is_filling(const cw_feed *feed)
{
    return feed->behind ||
           (feed->alive &&
            cw_ring_reader_fullness(feed->reader) - feed->read_share > FILLING_SHARE);
}

bool cw_feed_is_crowded(const cw_feed *feed)
{
    return feed->alive && cw_ring_reader_fullness(feed->reader) > CROWDED_SHARE;
}
