/* Runs a step again with other gaps and transfers, to see what a repair would save. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* Sets every trial to what was measured. */
void cw_replay_reset(cw_graph *graph);

/* The length of the step with the trials' times, when it follows a step like itself. Unless NULL,
 * `lengths_ns` gets each node's. */
double cw_replay(cw_graph *graph, double *lengths_ns);

/* Adds the ranks that wait longer in `slow_ns` than in `repaired_ns`, and the longest chain of such
 * waits that leads to one of `sources` (int64_t). The last replay must have given `slow_ns`. */
void cw_replay_trace(const cw_graph *graph, const double *slow_ns, const double *repaired_ns,
                     const cw_array *sources, const cw_catalog *catalog, cw_incident *incident);
