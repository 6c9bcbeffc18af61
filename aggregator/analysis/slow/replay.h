/* Runs a step again with other gaps and transfers, to see what a repair would save. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* A step is run several times over, so what that needs of it is first packed tight. Zeroed, it is
 * empty, and its memory serves one step after another. */
typedef struct {
    const cw_graph *graph;
    cw_array gaps_ns, transfers_ns; /* The trial's times (double), of each node and meeting. */
    cw_array work_ns, acts, joints, lanes, free_ns, order; /* See replay.c. */
} cw_replay;

void cw_replay_prepare(cw_replay *replay, const cw_graph *graph);
void cw_replay_free(cw_replay *replay);

/* Sets the trial's times to what was measured. */
void cw_replay_reset(cw_replay *replay);

static inline double *cw_replay_gap(const cw_replay *replay, const cw_node *node)
{
    return CW_AT(&replay->gaps_ns, double, node - (const cw_node *)replay->graph->nodes.items);
}

/* The length of the step with the trial's times, when it follows a step like itself. Unless NULL,
 * `lengths_ns` gets each node's. */
double cw_replay_run(cw_replay *replay, double *lengths_ns);

/* Adds the ranks that wait longer in `slow_ns` than in `repaired_ns`, and the longest chain of such
 * waits that leads to one of `sources` (int64_t). The last replay must have given `slow_ns`. */
void cw_replay_trace(const cw_replay *replay, const double *slow_ns, const double *repaired_ns,
                     const cw_array *sources, const cw_catalog *catalog, cw_incident *incident);
