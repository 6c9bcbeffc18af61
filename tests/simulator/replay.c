#include "tests/simulator/replay.h"

#include "common/memory.h"
#include "tests/support.h"

enum {
    INTERVALS = 6, /* Few snapshots are enough, since only a source's last one counts. */
    PIECES = 8,
};

typedef struct {
    cw_records records;
    uint64_t snapshot;
} extra_batch;

typedef struct {
    cw_uplink_source source;
    cw_records events;
    uint64_t end;
    cw_array extras; /* extra_batch: the definitions, then the snapshots. */
} captured;

static void copy_range(cw_records *to, const cw_records *from, cw_uplink_range range)
{
    for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
        for (size_t i = 0; i < from->of[kind].count; i++) {
            const cw_record *record = cw_records_at(from, kind, i);
            if ((uint64_t)record->position >= range.first && (uint64_t)record->position < range.end)
                cw_records_copy(to, kind, record, NULL);
        }
    }
}

static cw_error *capture_batch(void *context, int64_t host, const cw_uplink_batch *batch)
{
    (void)host;
    cw_sim_replay *replay = context;
    if (batch->source->rank == replay->sources.count)
        *CW_PUSH(&replay->sources, captured) = (captured){.source = *batch->source};
    if (!replay->symbols.texts.items.count)
        cw_symbols_copy_all(&replay->symbols, &batch->records->symbols);

    captured *source = CW_AT(&replay->sources, captured, batch->source->rank);
    cw_records *into = &source->events;
    if (batch->range_count) {
        source->end = batch->ranges->end;
    } else {
        extra_batch *extra = CW_PUSH(&source->extras, extra_batch);
        *extra = (extra_batch){.snapshot = batch->snapshot};
        into = &extra->records;
    }
    copy_range(into, batch->records, (cw_uplink_range){0, UINT64_MAX});
    return NULL;
}

static cw_error *ignore_request(void *context, int64_t host)
{
    (void)context;
    (void)host;
    return NULL;
}

/* Adds to a snapshot, as pending, the first operation from `position` on. */
static void add_pending(const captured *source, extra_batch *snapshot, uint64_t position)
{
    CW_EACH (const cw_op, op, &source->events.of[CW_OP]) {
        if ((uint64_t)op->position < position)
            continue;
        cw_op *pending = cw_records_copy(&snapshot->records, CW_OP, op, NULL);
        pending->position = pending->end_ns = CW_NULL;
        return;
    }
}

cw_sim_replay cw_sim_replay_capture(const cw_sim_options *options, bool unfinished)
{
    return cw_sim_replay_capture_every(options, unfinished,
                                       options->steps * options->step_us / 1000 / INTERVALS + 1);
}

cw_sim_replay cw_sim_replay_capture_every(const cw_sim_options *options, bool unfinished,
                                          int64_t interval_ms)
{
    cw_sim_replay replay = {0};
    cw_sim_agents_options agents = {
        .job = "job",
        .attempt_token = "launch",
        .interval_ms = interval_ms,
        .context = &replay,
        .batch = capture_batch,
        .end_request = ignore_request,
    };
    cw_sim_output *output = cw_sim_agents_new(options, &agents);
    assert_ok(cw_sim_check(options));
    assert_ok(cw_sim_run(options, &output, 1, NULL));
    output->free(output);

    if (!unfinished)
        return replay;
    uint64_t seed = (uint64_t)options->seed;
    CW_EACH (captured, source, &replay.sources) {
        source->end -= 1 + random_below(&seed, source->end / 4);
        add_pending(source, CW_AT(&source->extras, extra_batch, source->extras.count - 1),
                    source->end);
    }
    return replay;
}

void cw_sim_replay_free(cw_sim_replay *replay)
{
    CW_EACH (captured, source, &replay->sources) {
        CW_EACH (extra_batch, extra, &source->extras)
            cw_records_free(&extra->records);
        cw_array_free(&source->extras);
        cw_records_free(&source->events);
    }
    cw_array_free(&replay->sources);
    cw_symbols_free(&replay->symbols);
}

static int by_turn(const void *a, const void *b)
{
    const cw_sim_piece *left = a, *right = b;
    return (left->when > right->when) - (left->when < right->when);
}

cw_array cw_sim_replay_in_order(const cw_sim_replay *replay)
{
    cw_array pieces = {0};
    for (size_t i = 0; i < replay->sources.count; i++) {
        const captured *source = CW_AT(&replay->sources, captured, i);
        cw_sim_piece *three = cw_array_grow(&pieces, sizeof *three, 3);
        three[0] = (cw_sim_piece){0, i, .extra = 0};
        three[1] = (cw_sim_piece){0.5, i, .ranges = {{0, source->end}}};
        three[2] = (cw_sim_piece){1, i, .extra = source->extras.count - 1};
    }
    cw_array_sort(&pieces, sizeof(cw_sim_piece), by_turn);
    return pieces;
}

static double fraction(uint64_t *seed)
{
    return (double)random_below(seed, 1 << 20) / (1 << 20);
}

static void cut_events(cw_array *pieces, size_t index, uint64_t end, uint64_t *seed)
{
    uint64_t most = 2 * end / PIECES + 1;
    for (uint64_t first = 0, next; first < end; first = next) {
        next = (uint64_t)cw_min((int64_t)end, (int64_t)(first + 1 + random_below(seed, most)));
        uint64_t overlap = random_below(seed, 3) ? 0 : random_below(seed, first + 1);
        cw_sim_piece piece = {(double)next / (double)end, index,
                              .ranges = {{first - overlap, next}}};
        /* Now and then a second range, beyond a gap. */
        if (next + 1 < end && !random_below(seed, 4)) {
            uint64_t beyond = next + 1 + random_below(seed, end - next - 1);
            piece.ranges[1] =
                (cw_uplink_range){beyond, beyond + 1 + random_below(seed, end - beyond)};
        }
        *CW_PUSH(pieces, cw_sim_piece) = piece;
    }
}

cw_array cw_sim_replay_in_disorder(const cw_sim_replay *replay, uint64_t *seed, double lateness)
{
    cw_array pieces = {0};
    for (size_t i = 0; i < replay->sources.count; i++) {
        const captured *source = CW_AT(&replay->sources, captured, i);
        size_t count = source->extras.count;
        for (size_t extra = 0; extra < count; extra++)
            *CW_PUSH(&pieces, cw_sim_piece) =
                (cw_sim_piece){(double)extra / (double)count, i, .extra = extra};
        cut_events(&pieces, i, source->end, seed);
    }
    for (size_t repeats = pieces.count / 5; repeats; repeats--) {
        cw_sim_piece again = *CW_AT(&pieces, cw_sim_piece, random_below(seed, pieces.count));
        *CW_PUSH(&pieces, cw_sim_piece) = again;
    }
    CW_EACH (cw_sim_piece, piece, &pieces)
        piece->when += lateness * fraction(seed) * fraction(seed);
    cw_array_sort(&pieces, sizeof(cw_sim_piece), by_turn);
    return pieces;
}

void cw_sim_replay_pack(const cw_sim_replay *replay, const cw_sim_piece *piece, cw_packer *packer)
{
    const captured *source = CW_AT(&replay->sources, captured, piece->source);
    cw_records events = {0}, records;
    cw_uplink_batch batch = {&source->source, piece->ranges, .records = &records};
    for (; batch.range_count < 2 && piece->ranges[batch.range_count].end; batch.range_count++)
        copy_range(&events, &source->events, piece->ranges[batch.range_count]);

    const extra_batch *extra = CW_AT(&source->extras, extra_batch, piece->extra);
    records = batch.range_count ? events : extra->records;
    records.symbols = replay->symbols;
    batch.snapshot = batch.range_count ? 0 : extra->snapshot;
    cw_packer_add(packer, &batch);
    cw_records_free(&events);
}
