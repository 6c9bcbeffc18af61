/* Each rank's own time against that of its crew. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* The three are called in this order. The first sets computing_ns on runners and crews. */
void cw_measure_compute(cw_graph *graph);

/* For each runner: sets its work, and what each node's gap should have been. */
void cw_measure_work(cw_graph *graph, cw_runner *runner);

/* Sets the runners' scores. */
void cw_score_ranks(cw_graph *graph, const cw_slow_state *state);

/* For a runner that has a score. */
cw_signal cw_rank_signal(const cw_runner *runner);

/* Whether nearly all of its excess is in one gap that is several times the usual. That is how a
 * pause looks, and also a wait that was not recorded. */
bool cw_excess_is_concentrated(const cw_runner *runner);
