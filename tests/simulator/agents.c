#include "tests/simulator/agents.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/memory.h"
#include "tests/simulator/ring.h"

enum {
    FIRST_PID = 1000,
    RUSHED_INTERVALS = 8, /* In one request. */
};

typedef struct {
    cw_uplink_source source;
    cw_records definitions; /* Until they are sent. Without text, like all records here. */
    cw_sim_ring ring;
    uint64_t position;
    int64_t died_ns;
    bool buried; /* Its death has been sent. */
} rank_feed;

typedef struct {
    cw_sim_output output;
    const cw_sim_options *options;
    const cw_sim_agents_options *agents;
    rank_feed *ranks;
    cw_records batch;
    int64_t began_ns; /* On the monotonic clock. */
    /* True times. */
    int64_t sent_ns;
    int64_t last_due_ns;
    int64_t next_heartbeat_ns;
    bool stopped;
} agent_output;

static void describe_process(const agent_output *feed, cw_process *process)
{
    const cw_sim_options *options = feed->options;
    const cw_uplink_source *source = &feed->ranks[process->rank].source;
    process->start_ns = source->started_ns;
    process->incarnation = (int64_t)source->incarnation;
    process->pid = FIRST_PID + process->rank % options->ranks_per_host;
    process->world_size = cw_sim_ranks(options);
    process->covers =
        CW_COVERS_COLLECTIVES | CW_COVERS_P2P | (options->transfers ? CW_COVERS_TRANSFERS : 0) |
        (options->compute ? CW_COVERS_COMPUTE : 0) | (options->step_marks ? CW_COVERS_STEPS : 0);
}

static void on_record(cw_sim_output *output, cw_kind kind, const void *record, int64_t due_ns)
{
    agent_output *feed = (agent_output *)output;
    rank_feed *rank = &feed->ranks[((const cw_record *)record)->rank];
    if (kind == CW_PROCESS) {
        describe_process(feed, cw_records_copy(&rank->definitions, kind, record, NULL));
    } else if (kind == CW_MEMBER) {
        cw_records_copy(&rank->definitions, kind, record, NULL);
    } else if (kind == CW_PROGRESS) {
        if (((const cw_progress *)record)->liveness == CW_DIED)
            rank->died_ns = due_ns;
    } else {
        cw_sim_ring_add(&rank->ring, kind, record, due_ns, false);
        if (due_ns == INT64_MAX)
            feed->stopped = true;
        else
            feed->last_due_ns = cw_max(feed->last_due_ns, due_ns);
    }
}

static void on_loss(cw_sim_output *output, const cw_op *op, int64_t due_ns)
{
    agent_output *feed = (agent_output *)output;
    cw_sim_ring_add(&feed->ranks[op->rank].ring, CW_OP, op, due_ns, true);
    feed->last_due_ns = cw_max(feed->last_due_ns, due_ns);
}

static cw_error *send_batch(agent_output *feed, const rank_feed *rank, cw_records records,
                            cw_uplink_range range, uint64_t snapshot)
{
    if (!cw_records_count(&records))
        return NULL;
    records.symbols = *feed->output.symbols;
    cw_uplink_batch batch = {&rank->source, &range, range.end > range.first, &records, snapshot};
    return feed->agents->batch(feed->agents->context,
                               cw_sim_host_of(feed->options, rank->source.rank), &batch);
}

/* Sends feed->batch as the source's next positions. */
static cw_error *send_events(agent_output *feed, rank_feed *rank)
{
    uint64_t first = rank->position;
    for (cw_kind kind = 0; kind < CW_KIND_COUNT; kind++) {
        for (size_t i = 0; i < feed->batch.of[kind].count; i++)
            cw_records_at(&feed->batch, kind, i)->position = (int64_t)rank->position++;
    }
    return send_batch(feed, rank, feed->batch, (cw_uplink_range){first, rank->position}, 0);
}

static cw_error *send_snapshot(agent_output *feed, rank_feed *rank, bool exited)
{
    rank->buried = rank->died_ns < feed->sent_ns;
    int64_t true_ns = exited ? feed->last_due_ns : cw_min(feed->sent_ns, rank->died_ns);
    cw_progress beat;
    cw_row_clear(cw_kind_schema(CW_PROGRESS), &beat);
    beat.rank = rank->source.rank;
    beat.start_ns = cw_sim_clock(feed->options, beat.rank, true_ns);
    beat.liveness = exited ? CW_EXITED : rank->buried ? CW_DIED : CW_ALIVE;

    rank->ring.loss.source = (int64_t)rank->source.id;
    cw_records_clear(&feed->batch);
    cw_sim_ring_snapshot(&rank->ring, beat, &feed->batch);
    CW_TRY(send_batch(feed, rank, feed->batch, (cw_uplink_range){0}, (uint64_t)feed->sent_ns));
    /* What a dead process leaves is history too. */
    return rank->buried ? send_events(feed, rank) : NULL;
}

static cw_error *send_rank(agent_output *feed, rank_feed *rank, bool exited)
{
    CW_TRY(send_batch(feed, rank, rank->definitions, (cw_uplink_range){0}, 0));
    cw_records_free(&rank->definitions);

    cw_records_clear(&feed->batch);
    cw_sim_ring_drain(&rank->ring, feed->sent_ns, &feed->batch);
    CW_TRY(send_events(feed, rank));
    bool beats = exited || feed->sent_ns >= feed->next_heartbeat_ns;
    return beats && !rank->buried ? send_snapshot(feed, rank, exited) : NULL;
}

static bool is_rushing(const agent_output *feed)
{
    return feed->sent_ns < feed->agents->rush_s * CW_SECOND;
}

static int64_t next_interval_ns(const agent_output *feed)
{
    return feed->agents->interval_ms * CW_MILLISECOND * (is_rushing(feed) ? RUSHED_INTERVALS : 1);
}

/* Real agents do not send in step, so the hosts take turns through a part of the interval. The rest
 * is for simulating the next. */
static void await_turn(const agent_output *feed, int64_t rank)
{
    int64_t spread_ns = feed->agents->interval_ms * CW_MILLISECOND / 2;
    int64_t due_ns = feed->sent_ns + spread_ns * rank / cw_sim_ranks(feed->options);
    int64_t early_ns = feed->began_ns + due_ns - cw_monotonic_ns();
    if (early_ns > 0)
        cw_sleep_ns(early_ns);
}

static cw_error *send_interval(agent_output *feed, bool exited)
{
    const cw_sim_options *options = feed->options;
    if (is_rushing(feed))
        feed->began_ns = cw_monotonic_ns() - feed->sent_ns;
    for (int64_t rank = 0; rank < cw_sim_ranks(options); rank++) {
        if (feed->agents->paced && !is_rushing(feed) && rank % options->ranks_per_host == 0)
            await_turn(feed, rank);
        CW_TRY(send_rank(feed, &feed->ranks[rank], exited));
        int64_t host = cw_sim_host_of(options, rank);
        if (rank + 1 == cw_sim_ranks(options) || cw_sim_host_of(options, rank + 1) != host)
            CW_TRY(feed->agents->end_request(feed->agents->context, host));
    }
    if (feed->sent_ns >= feed->next_heartbeat_ns)
        feed->next_heartbeat_ns = feed->sent_ns + CW_SECOND;
    return NULL;
}

static cw_error *on_advance(cw_sim_output *output, int64_t true_ns)
{
    agent_output *feed = (agent_output *)output;
    for (bool last = false; !last && feed->sent_ns + next_interval_ns(feed) <= true_ns;) {
        feed->sent_ns += next_interval_ns(feed);
        last = true_ns == INT64_MAX && feed->sent_ns > feed->last_due_ns;
        CW_TRY(send_interval(feed, last && !feed->stopped));
    }
    return NULL;
}

static void on_free(cw_sim_output *output)
{
    agent_output *feed = (agent_output *)output;
    for (int64_t rank = 0; rank < cw_sim_ranks(feed->options); rank++) {
        cw_records_free(&feed->ranks[rank].definitions);
        cw_sim_ring_free(&feed->ranks[rank].ring);
    }
    cw_records_free(&feed->batch);
    free(feed->ranks);
    free(feed);
}

/* Another job or attempt has other sources, and the same one again is a repeat. */
static uint64_t identity(const agent_output *feed, int64_t rank, int64_t index)
{
    uint64_t launch = (uint64_t)cw_symbol_of(feed->agents->job) * 3 +
                      (uint64_t)cw_symbol_of(feed->agents->attempt_token);
    return (cw_sim_random(feed->options, CW_SIM_IDENTITY, rank, index) ^ launch) | 1;
}

cw_sim_output *cw_sim_agents_new(const cw_sim_options *options, const cw_sim_agents_options *agents)
{
    agent_output *feed = cw_alloc(sizeof *feed);
    feed->output = (cw_sim_output){NULL, on_record, on_advance, on_free, on_loss};
    feed->options = options;
    feed->agents = agents;
    feed->began_ns = cw_monotonic_ns();
    feed->ranks = cw_alloc(cw_sim_ranks(options) * sizeof(rank_feed));
    for (int64_t rank = 0; rank < cw_sim_ranks(options); rank++) {
        feed->ranks[rank].died_ns = INT64_MAX;
        feed->ranks[rank].source = (cw_uplink_source){
            .id = identity(feed, rank, 0),
            .job = agents->job,
            .attempt_token = agents->attempt_token,
            .origin = CW_ORIGIN_API,
            .incarnation = identity(feed, rank, 1),
            .rank = (uint32_t)rank,
            .world_size = (uint32_t)cw_sim_ranks(options),
            .started_ns = cw_sim_clock(options, rank, 0),
        };
    }
    return &feed->output;
}
