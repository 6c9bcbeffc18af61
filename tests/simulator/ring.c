#include "tests/simulator/ring.h"

#include <string.h>

#include "proto/op_types.h"

enum {
    DUE,
    LOST,
    KIND,
    FIELDS,
};

void cw_sim_ring_free(cw_sim_ring *ring)
{
    cw_array_free(&ring->words);
    cw_array_free(&ring->counts);
}

static size_t length_of(int64_t kind)
{
    return FIELDS + cw_kind_schema((cw_kind)kind)->field_count;
}

static bool is_collective(const cw_op *op)
{
    return !cw_op_type_is_p2p(cw_op_type_of(op->type));
}

void cw_sim_ring_add(cw_sim_ring *ring, cw_kind kind, const void *record, int64_t due_ns, bool lost)
{
    int64_t *entry = cw_array_grow(&ring->words, sizeof(int64_t), length_of(kind));
    entry[DUE] = due_ns;
    entry[LOST] = lost;
    entry[KIND] = kind;
    memcpy(entry + FIELDS, record, cw_row_size(cw_kind_schema(kind)));
    cw_op *op = (cw_op *)(entry + FIELDS);
    if (kind == CW_OP && is_collective(op))
        op->order = op->seq;
}

static void count(cw_array *counts, const cw_op *op)
{
    if (!is_collective(op))
        return;
    cw_progress *found = NULL;
    CW_EACH (cw_progress, progress, counts)
        found = progress->group == op->group ? progress : found;
    if (!found) {
        found = CW_PUSH(counts, cw_progress);
        cw_row_clear(cw_kind_schema(CW_PROGRESS), found);
        found->rank = op->rank;
        found->group = op->group;
    }
    found->enqueued = found->started = op->seq + 1;
    found->completed = op->seq + (op->end_ns != CW_NULL);
}

static void take(cw_sim_ring *ring, const int64_t *entry, cw_records *events)
{
    if (entry[KIND] == CW_OP) {
        const cw_op *op = (const cw_op *)(entry + FIELDS);
        ring->moved_ns = cw_max(ring->moved_ns, op->end_ns);
        count(&ring->counts, op);
    }
    if (entry[KIND] == CW_LOSS)
        memcpy(&ring->loss, entry + FIELDS, sizeof ring->loss);
    else if (!entry[LOST])
        cw_records_copy(events, (cw_kind)entry[KIND], entry + FIELDS, NULL);
}

void cw_sim_ring_drain(cw_sim_ring *ring, int64_t true_ns, cw_records *events)
{
    int64_t *words = ring->words.items;
    size_t kept = 0;
    for (size_t at = 0, length; at < ring->words.count; at += length) {
        length = length_of(words[at + KIND]);
        if (words[at + DUE] < true_ns) {
            take(ring, words + at, events);
        } else {
            memmove(words + kept, words + at, length * sizeof *words);
            kept += length;
        }
    }
    ring->words.count = kept;
}

void cw_sim_ring_snapshot(const cw_sim_ring *ring, cw_progress heartbeat, cw_records *state)
{
    cw_array *counts = &state->of[CW_PROGRESS];
    CW_EACH (const cw_progress, progress, &ring->counts)
        *CW_PUSH(counts, cw_progress) = *progress;
    heartbeat.moved_ns = ring->moved_ns ? ring->moved_ns : CW_NULL;

    const int64_t *words = ring->words.items;
    for (size_t at = 0; at < ring->words.count; at += length_of(words[at + KIND])) {
        const cw_op *op = (const cw_op *)(words + at + FIELDS);
        if (words[at + KIND] != CW_OP || op->start_ns > heartbeat.start_ns)
            continue;
        cw_op *pending = cw_records_copy(state, CW_OP, op, NULL);
        pending->end_ns = CW_NULL;
        heartbeat.moved_ns = cw_max(heartbeat.moved_ns, op->start_ns);
        count(counts, pending);
    }
    CW_EACH (cw_progress, progress, counts)
        progress->start_ns = heartbeat.start_ns;
    *CW_PUSH(counts, cw_progress) = heartbeat;
    if (ring->loss.count)
        cw_records_copy(state, CW_LOSS, &ring->loss, NULL);
}
