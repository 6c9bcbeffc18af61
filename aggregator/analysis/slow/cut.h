/* Which of each rank's records make up the next step.
 *
 * Ranks that number their steps say so themselves. The others give the calls that meet those taken
 * already, and all their earlier ones. If no rank numbers them, the lowest one's rhythm leads. */
#pragma once

#include "aggregator/analysis/slow/state.h"

/* One rank's part. The calls are the first in its queue, after those that are skipped. */
typedef struct {
    size_t skipped, calls;
    int64_t begin_ns; /* Of its mark, or CW_NULL. */
    int64_t taken_ns, extras_ns, seen_ns;
} cw_cut_rank;

/* Who calls in which sequence space, kept from step to step. See pull.c. */
typedef struct {
    cw_map demands, supplies;
    cw_array members, recent;
} cw_market;

typedef struct {
    int64_t number;
    int64_t next_beat;
    size_t most_calls;  /* Of a rank. A longer step is passed over, to bound memory. */
    bool ran_out;       /* The records of a rank have ended that had not before. */
    cw_array ranks;     /* cw_cut_rank, in the order of the queues */
    bool has_discarded; /* Records are gone from the queues, so the step cannot be cut again. */
    cw_market market;
} cw_cut;

void cw_cut_free(cw_cut *cut);

/* False if there is no further step. It leaves the state fit for a checkpoint. */
bool cw_cut_next(cw_cut *cut, cw_slow_state *state, cw_queues *queues, const cw_catalog *catalog);

/* Moves the state and the queues past the step. */
void cw_cut_finish(const cw_cut *cut, cw_slow_state *state, cw_queues *queues);
