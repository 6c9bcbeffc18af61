/* What a collector keeps for its agent about one rank: the records that have not been fetched, and
 * the live state, which losing records does not touch. None of the records here has its text. */
#pragma once

#include "proto/model.h"

/* Zeroed, it is empty. */
typedef struct {
    cw_array words; /* For each record: when it is due, whether it is lost, its kind, its fields. */
    cw_array counts; /* cw_progress, for each group. */
    cw_loss loss;    /* The latest that was due. */
    int64_t moved_ns;
} cw_sim_ring;

void cw_sim_ring_free(cw_sim_ring *ring);

/* `due_ns` is the true time at which the record is complete. */
void cw_sim_ring_add(cw_sim_ring *ring, cw_kind kind, const void *record, int64_t due_ns,
                     bool lost);

/* Moves to `events` what was due before `true_ns`. */
void cw_sim_ring_drain(cw_sim_ring *ring, int64_t true_ns, cw_records *events);

/* Adds the heartbeat to `state`, with the pending operations, progress counters and losses at its
 * time. The ring must have been drained up to then. */
void cw_sim_ring_snapshot(const cw_sim_ring *ring, cw_progress heartbeat, cw_records *state);
