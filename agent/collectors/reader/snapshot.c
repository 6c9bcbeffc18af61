/* The state area as records: heartbeats, progress, pending operations, counters and losses. */
#include "agent/collectors/reader/internal.h"
#include "common/clock.h"

#define STOPPED_AFTER_NS (500 * CW_MILLISECOND) /* Tracers and profilers stop it for moments. */

static const char *const drop_reasons[CW_DROP_REASONS] = {
    [CW_DROP_RING_FULL] = "ring full",
    [CW_DROP_NO_GROUP] = "group not recorded",
    [CW_DROP_NOT_FOLLOWED] = "operation not followed",
};

static int64_t as_count(uint64_t value)
{
    return (int64_t)(value & INT64_MAX);
}

static void add_pending(cw_ring_reader *reader, cw_records *records)
{
    for (size_t i = 0; i < CW_RING_PENDING; i++) {
        cw_ring_slot *slot = &reader->file->pending[i];
        uint64_t stamp = atomic_load_explicit(&slot->stamp, memory_order_relaxed);
        cw_ring_record record;
        if (stamp % CW_PENDING_STATES == CW_PENDING_SHOWN && cw_reader_copy(slot, stamp, &record) &&
            record.kind == CW_RING_OP && record.end_ns == CW_RING_NULL)
            cw_reader_convert(reader, &record, CW_NULL, records);
    }
}

/* A change is dated when it is seen, so a pause is never made longer than it was. */
static void note_movement(cw_ring_reader *reader, int64_t ring_ns)
{
    uint64_t moves = 0;
    for (size_t i = 0; i < CW_RING_GROUPS; i++) {
        if (reader->groups[i].id.text)
            moves += cw_ring_moves(&reader->file->groups[i]);
    }
    if (moves != reader->notes.moves || !reader->notes.moved_ns)
        reader->notes.moved_ns = ring_ns;
    reader->notes.moves = moves;
    uint64_t activity = atomic_load(&reader->file->activity);
    if (activity != reader->activity)
        reader->active_ns = ring_ns;
    reader->activity = activity;
}

/* A process that polls is inside too, however rarely it is caught there. */
static int64_t whereabouts(const cw_ring_reader *reader, int64_t ring_ns)
{
    if (!reader->activity)
        return CW_NULL;
    if (reader->activity & CW_ACTIVITY_DEPTH_MASK)
        return CW_INSIDE_LIBRARY;
    int64_t outside_ns = cw_minus(ring_ns, reader->active_ns);
    bool has_stayed = outside_ns > cw_minus(ring_ns, reader->notes.moved_ns) / 2;
    return has_stayed && outside_ns > 0 ? CW_OUTSIDE_LIBRARY : CW_NULL;
}

static int64_t time_of(const cw_ring_reader *reader, int64_t ring_ns)
{
    return cw_min(cw_reader_time(reader, ring_ns), CW_MAX_TIME_NS - 1);
}

static void add_heartbeat(cw_ring_reader *reader, size_t index, int64_t ring_ns,
                          cw_records *records)
{
    cw_ring_rank *shared = &reader->file->ranks[index];
    const cw_ring_notes *notes = &reader->notes;
    cw_progress *heartbeat = cw_records_add(records, CW_PROGRESS);
    heartbeat->rank = reader->ranks[index].definition.rank;
    heartbeat->start_ns = time_of(reader, ring_ns);
    heartbeat->moved_ns = time_of(reader, cw_min(notes->moved_ns, ring_ns));
    heartbeat->step = atomic_load(&shared->step);
    heartbeat->flags = whereabouts(reader, ring_ns);
    heartbeat->liveness = CW_ALIVE;
    if (reader->stack.rank == index && *reader->stack.text)
        heartbeat->stack =
            cw_symbols_add_bytes(&records->symbols, reader->stack.text, sizeof reader->stack.text);
    int64_t aborted_ns = atomic_load(&shared->aborted_ns);
    if (atomic_load(&shared->exited_ns) && (notes->gone_ns || !atomic_load(&shared->lingers))) {
        heartbeat->liveness = CW_EXITED;
    } else if (notes->gone_ns && aborted_ns) {
        heartbeat->liveness = CW_DIED;
        heartbeat->flags = CW_ABORTED;
        heartbeat->gone_ns = time_of(reader, aborted_ns);
    } else if (notes->gone_ns) {
        heartbeat->liveness = CW_DIED;
        if (reader->crashed)
            heartbeat->flags = cw_or(heartbeat->flags, 0) | CW_CRASHED;
        else if (reader->status)
            heartbeat->flags = cw_or(heartbeat->flags, 0) |
                               (cw_is_kill(reader->status) ? CW_KILLED : CW_NOT_KILLED);
        heartbeat->gone_ns = time_of(reader, notes->gone_ns);
    } else if (notes->stopped_ns && cw_minus(ring_ns, notes->stopped_ns) >= STOPPED_AFTER_NS) {
        heartbeat->liveness = CW_STOPPED;
        heartbeat->gone_ns = time_of(reader, notes->stopped_ns);
    }
    cw_reader_keep_if_valid(records, CW_PROGRESS);
}

static void add_progress(cw_ring_reader *reader, size_t index, int64_t now_ns, cw_records *records)
{
    cw_ring_group *shared = &reader->file->groups[index];
    cw_known_group *known = &reader->groups[index];
    /* Completed first, so that it is never ahead. */
    uint64_t completed = atomic_load(&shared->collectives.completed);
    int64_t queued = as_count(atomic_load(&shared->collectives.queued));
    uint64_t issued = atomic_load(&shared->collectives.issued);
    if ((atomic_load(&shared->closed) && completed == issued) ||
        atomic_load(&shared->version) != known->version)
        return;
    cw_progress *progress = cw_records_add(records, CW_PROGRESS);
    progress->rank = known->rank;
    progress->start_ns = now_ns;
    progress->group = cw_reader_symbol(reader, &known->id, records);
    progress->enqueued = as_count(issued);
    progress->completed = as_count(completed);
    progress->started = cw_max(progress->completed, progress->enqueued - queued);
    cw_reader_keep_if_valid(records, CW_PROGRESS);
}

static void add_loss(const cw_ring_reader *reader, const char *reason, uint64_t count,
                     int64_t now_ns, cw_records *records)
{
    if (!count)
        return;
    cw_loss *loss = cw_records_add(records, CW_LOSS);
    loss->rank = reader->source.rank;
    loss->start_ns = now_ns;
    loss->source = (int64_t)reader->source.id;
    loss->reason = cw_symbols_add(&records->symbols, reason);
    loss->count = as_count(count);
    cw_reader_keep_if_valid(records, CW_LOSS);
}

static void add_losses(cw_ring_reader *reader, int64_t now_ns, cw_records *records)
{
    for (size_t i = 0; i < CW_DROP_REASONS; i++)
        add_loss(reader, drop_reasons[i], atomic_load(&reader->file->drops[i]), now_ns, records);
    add_loss(reader, "invalid record", reader->notes.invalid, now_ns, records);
    add_loss(reader, "unfinished record", reader->notes.unfinished, now_ns, records);
    /* How much went with the rest of the file is unknown, but it must not look like nothing. */
    add_loss(reader, "ring cut short", reader->mapping.truncated, now_ns, records);
}

/* Everything but the pending operations, as of `ring_ns`. */
static void add_state(cw_ring_reader *reader, int64_t ring_ns, cw_records *records)
{
    int64_t now_ns = time_of(reader, ring_ns);
    note_movement(reader, ring_ns);
    for (size_t i = 0; i < CW_RING_RANKS; i++) {
        if (reader->ranks[i].version)
            add_heartbeat(reader, i, ring_ns, records);
    }
    for (size_t i = 0; i < CW_RING_GROUPS; i++) {
        if (reader->groups[i].id.text)
            add_progress(reader, i, now_ns, records);
    }
    cw_reader_add_counters(reader, now_ns, records);
    add_losses(reader, now_ns, records);
}

void cw_ring_reader_snapshot(cw_ring_reader *reader, cw_records *records)
{
    cw_reader_begin(reader);
    add_pending(reader, records);
    int64_t now_ns = reader->notes.gone_ns ? reader->notes.latest_ns : cw_reader_now(reader);
    reader->notes.latest_ns = cw_max(reader->notes.latest_ns, now_ns);
    add_state(reader, now_ns, records);
    cw_reader_end(reader);
}

void cw_ring_reader_final(cw_ring_reader *reader, cw_records *records)
{
    cw_reader_begin(reader);
    add_pending(reader, records);
    /* The ring may be found long after, so this is dated just past the last sign of life. */
    int64_t last_ns = reader->notes.latest_ns;
    for (size_t i = 0; i < CW_RING_RANKS; i++)
        last_ns = cw_max(last_ns, atomic_load(&reader->file->ranks[i].exited_ns));
    add_state(reader, cw_sum(last_ns, 1), records);
    cw_reader_end(reader);
}
