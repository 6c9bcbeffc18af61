#include "aggregator/analysis/stall/tail.h"

#include "aggregator/analysis/match.h"

typedef struct {
    cw_symbol group;
    int64_t local_rank;
    int64_t rank;
} global_rank;

void cw_tail_init(cw_tail *tail, const cw_catalog *catalog)
{
    *tail = (cw_tail){.catalog = catalog,
                      .ranks = CW_MAP(cw_last_seen, 1),
                      .sequences = CW_MAP(cw_sequence, 4),
                      .global_ranks = CW_MAP(global_rank, 2)};
    cw_clock_samples_init(&tail->samples);
}

void cw_tail_free(cw_tail *tail)
{
    CW_EACH (cw_last_seen, seen, &tail->ranks.items)
        cw_array_free(&seen->unnamed_ends);
    CW_EACH (cw_sequence, sequence, &tail->sequences.items)
        cw_array_free(&sequence->recent);
    cw_map_free(&tail->ranks);
    cw_map_free(&tail->sequences);
    cw_array_free(&tail->pending);
    cw_clock_samples_free(&tail->samples);
    cw_map_free(&tail->global_ranks);
    cw_symbols_free(&tail->symbols);
}

static cw_last_seen *last_seen(cw_tail *tail, int64_t rank)
{
    bool added;
    cw_last_seen *seen = cw_map_insert(&tail->ranks, &rank, &added);
    if (added) {
        seen->moved_ns = seen->heard_ns = seen->finished_issue_ns = seen->earlier_beat_ns = CW_NULL;
        cw_row_clear(cw_kind_schema(CW_PROGRESS), &seen->beat);
        cw_row_clear(cw_kind_schema(CW_STEP), &seen->mark);
    }
    return seen;
}

static cw_sequence *sequence_at(cw_tail *tail, cw_sequence_key key)
{
    bool added;
    cw_sequence *sequence = cw_map_insert(&tail->sequences, &key, &added);
    if (added)
        sequence->entered = sequence->enqueued = sequence->completed = CW_NULL;
    return sequence;
}

static void make_peer_global(cw_tail *tail, cw_op *op)
{
    if (!tail->global_ranks.items.count) {
        CW_EACH (const cw_membership, member, &tail->catalog->memberships.items) {
            int64_t key[] = {member->group, member->local_rank};
            ((global_rank *)cw_map_insert(&tail->global_ranks, key, NULL))->rank = member->rank;
        }
    }
    const global_rank *peer = cw_map_find(&tail->global_ranks, (int64_t[]){op->group, op->peer});
    op->peer = peer ? peer->rank : CW_NULL;
    op->flags &= ~(int64_t)CW_PEER_IS_LOCAL;
}

static void remember(cw_sequence *sequence, const cw_op *op)
{
    int64_t position = cw_position_of(op);
    cw_op *lowest = sequence->recent.items;
    CW_EACH (cw_op, kept, &sequence->recent) {
        if (cw_position_of(kept) == position)
            return;
        if (cw_position_of(kept) < cw_position_of(lowest))
            lowest = kept;
    }
    if (sequence->recent.count < CW_RECENT_OPS)
        *CW_PUSH(&sequence->recent, cw_op) = *op;
    else if (position > cw_position_of(lowest))
        *lowest = *op;
}

static void add_op(cw_tail *tail, cw_op op)
{
    if (op.peer != CW_NULL && cw_has_flag(op.flags, CW_PEER_IS_LOCAL))
        make_peer_global(tail, &op);
    cw_last_seen *seen = last_seen(tail, op.rank);
    seen->moved_ns = cw_max(seen->moved_ns, cw_max(op.start_ns, op.end_ns));
    seen->heard_ns = cw_max(seen->heard_ns, seen->moved_ns);
    cw_sequence *sequence = sequence_at(tail, cw_sequence_key_of(&op));
    if (!cw_has_flag(op.flags, CW_UNNUMBERED))
        sequence->entered = cw_max(sequence->entered, cw_position_of(&op));
    if (op.end_ns == CW_NULL) {
        *CW_PUSH(&tail->pending, cw_op) = op;
        return;
    }
    seen->finished_issue_ns = cw_max(seen->finished_issue_ns, cw_issued_ns(&op));
    remember(sequence, &op);
    cw_clock_samples_add(&tail->samples, &op);
}

static bool says_gone(const cw_progress *beat)
{
    return beat->liveness == CW_EXITED || beat->liveness == CW_DIED;
}

static bool replaces(const cw_progress *beat, const cw_progress *kept)
{
    if (says_gone(beat) != says_gone(kept))
        return says_gone(beat);
    return beat->start_ns != kept->start_ns ? beat->start_ns > kept->start_ns
                                            : beat->liveness > kept->liveness;
}

static void add_heartbeat(cw_last_seen *seen, const cw_progress *beat)
{
    if (beat->completed != CW_NULL)
        *CW_PUSH(&seen->unnamed_ends, int64_t) = beat->completed;
    seen->has_state |= beat->moved_ns != CW_NULL;
    seen->moved_ns = cw_max(seen->moved_ns, beat->moved_ns);
    seen->heard_ns = cw_max(seen->heard_ns, cw_max(beat->start_ns, beat->moved_ns));
    if (seen->beat.start_ns != CW_NULL && seen->beat.start_ns != beat->start_ns)
        seen->earlier_beat_ns =
            cw_max(seen->earlier_beat_ns, cw_min(seen->beat.start_ns, beat->start_ns));
    if (replaces(beat, &seen->beat))
        seen->beat = *beat;
}

static void add_progress(cw_tail *tail, const cw_progress *progress)
{
    cw_last_seen *seen = last_seen(tail, progress->rank);
    if (progress->group == CW_NULL) {
        add_heartbeat(seen, progress);
        return;
    }
    seen->has_state = true;
    seen->heard_ns = cw_max(seen->heard_ns, progress->start_ns);
    cw_sequence *sequence =
        sequence_at(tail, (cw_sequence_key){seen->rank, progress->group, CW_NULL, CW_NULL});
    sequence->enqueued = cw_max(sequence->enqueued, progress->enqueued);
    sequence->completed = cw_max(sequence->completed, progress->completed);
}

static void add_mark(cw_tail *tail, const cw_step *mark)
{
    cw_last_seen *seen = last_seen(tail, mark->rank);
    if (mark->start_ns > seen->mark.start_ns)
        seen->mark = *mark;
}

void cw_tail_add(cw_tail *tail, cw_kind kind, const void *record)
{
    if (kind == CW_OP)
        add_op(tail, *(const cw_op *)record);
    else if (kind == CW_PROGRESS)
        add_progress(tail, record);
    else if (kind == CW_STEP)
        add_mark(tail, record);
}

static bool counts_by_function(const cw_op *op)
{
    return op->space == CW_SPACE_FUNCTION;
}

cw_sequence_key cw_sequence_key_of(const cw_op *op)
{
    if (cw_op_is_paired(op))
        return (cw_sequence_key){op->rank, op->group, op->type, op->peer};
    bool by_type = counts_by_function(op) && op->order == CW_NULL;
    return (cw_sequence_key){op->rank, op->group, by_type ? op->type : CW_NULL, CW_NULL};
}

int64_t cw_position_of(const cw_op *op)
{
    return counts_by_function(op) ? cw_or(op->order, op->seq) : op->seq;
}

const cw_op *cw_sequence_find(const cw_sequence *sequence, int64_t position)
{
    if (!sequence)
        return NULL;
    CW_EACH (const cw_op, op, &sequence->recent) {
        if (cw_position_of(op) == position)
            return op;
    }
    return NULL;
}
