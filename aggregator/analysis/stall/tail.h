/* The last that is known of each rank: its pending operations, how far it has got with each group
 * and peer, and its heartbeats. Records are folded in, in any order. */
#pragma once

#include "aggregator/analysis/catalog.h"
#include "aggregator/analysis/clocks.h"

enum {
    CW_RECENT_OPS = 4
};

/* Times are on the rank's own clock, and what is not known is CW_NULL. */
typedef struct {
    int64_t rank;
    int64_t moved_ns;          /* When it last began or ended an operation. */
    int64_t heard_ns;          /* Its last sign of life. */
    int64_t finished_issue_ns; /* The latest issue among the operations that it has finished. */
    cw_progress beat;          /* The one that says it is gone, else the latest. */
    int64_t earlier_beat_ns;
    cw_step mark;          /* Its latest. */
    bool has_state;        /* Its state comes from counters, which lost records do not touch. */
    cw_array unnamed_ends; /* The `completed` counts (int64_t) of groups that have no name. */
} cw_last_seen;

/* One rank's operations that are numbered in one sequence. */
typedef struct {
    int64_t rank;
    cw_symbol group;
    cw_symbol type; /* CW_NULL where all of the group's collectives count together. */
    int64_t peer;   /* CW_NULL for collectives, and for a receive from anybody. */
} cw_sequence_key;

typedef struct {
    cw_sequence_key key;
    int64_t entered;             /* The highest position seen, pending or finished. */
    int64_t enqueued, completed; /* As the rank's counters have them. */
    cw_array recent;             /* cw_op: the few finished ones with the highest positions. */
} cw_sequence;

typedef struct {
    const cw_catalog *catalog; /* Borrowed. */
    cw_map ranks;              /* cw_last_seen */
    cw_map sequences;          /* cw_sequence */
    cw_array pending;          /* cw_op; some may have finished since. Peers are global. */
    cw_clock_samples samples;
    cw_map global_ranks; /* By group and local rank; filled when first needed. */
    cw_symbols symbols;  /* Whoever adds records adds their text. */
} cw_tail;

void cw_tail_init(cw_tail *tail, const cw_catalog *catalog);
void cw_tail_free(cw_tail *tail);

/* Takes operations, step marks and progress, and passes over other kinds. */
void cw_tail_add(cw_tail *tail, cw_kind kind, const void *record);

cw_sequence_key cw_sequence_key_of(const cw_op *op);

/* Operations run in this order, and one that is still queued has no other time. */
static inline int64_t cw_issued_ns(const cw_op *op)
{
    return cw_or(op->enqueue_ns, op->start_ns);
}

/* An operation's place in its sequence, which is the same on every member. */
int64_t cw_position_of(const cw_op *op);

/* The finished operation at `position`, if the sequence still has it. `sequence` may be NULL. */
const cw_op *cw_sequence_find(const cw_sequence *sequence, int64_t position);
