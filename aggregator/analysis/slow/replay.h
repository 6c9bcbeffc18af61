/* Runs a step again with other gaps and transfers, to see what a repair would save. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

enum {
    CW_TRIALS = 2 /* Run side by side, as most of the work is in following the graph. */
};

/* The times to run a step with. */
typedef struct {
    const cw_graph *graph;
    const uint32_t *turns;
    cw_array gaps_ns;      /* See cw_timing_gap(). */
    cw_array transfers_ns; /* double, for each meeting */
} cw_timing;

/* A step is run several times over, so what that needs of it is first packed tight. Zeroed, it is
 * empty, and its memory serves one step after another. */
typedef struct {
    const cw_graph *graph;
    cw_timing measured, trials[CW_TRIALS];
    cw_array links, times, turns, acts, joints, lanes, free_ns, order; /* See replay.c. */
} cw_replay;

void cw_replay_prepare(cw_replay *replay, const cw_graph *graph);
void cw_replay_free(cw_replay *replay);

/* Sets one of the trials to what was measured, and returns it. */
const cw_timing *cw_replay_reset(cw_replay *replay, size_t trial);

static inline double *cw_timing_gap(const cw_timing *timing, const cw_node *node)
{
    const cw_node *nodes = timing->graph->nodes.items;
    return CW_AT(&timing->gaps_ns, double, timing->turns[node - nodes]);
}

/* Gives the length of the step in each trial, when it follows a step like itself. */
void cw_replay_run(cw_replay *replay, double lengths_ns[CW_TRIALS]);

/* Runs them too. Adds the ranks that wait longer in the first trial than in the second, and the
 * longest chain of such waits that leads to one of `sources` (int64_t). */
void cw_replay_trace(cw_replay *replay, const cw_array *sources, const cw_catalog *catalog,
                     cw_incident *incident);
