/* Waits, from nothing but the times at which hosts queued their calls (CW_RUN_BY_HOST).
 *
 * Every rank's intervals add up to the same step. What tells a culprit is where its long one lies:
 * it ends at a call that the others have reached already, and theirs begins there.
 *
 *     rank 0   A----B.......C--A        - work   . a wait
 *     rank 1   A-----------BC--A        It is late to B, and all reach C together.
 *
 * Clocks may be any way apart, so ranks are lined up at one call of the step: that at which most
 * time turns out to be waiting. Lined up at B, rank 0 would be late to C and rank 1 wait for it, so
 * that reading must be ruled out. If it cannot be, nobody has waited and nobody stands out. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

static inline bool cw_graph_is_untimed(const cw_graph *graph)
{
    return graph->nodes.count && CW_AT(&graph->nodes, cw_node, 0)->call->is_untimed;
}

/* In place of cw_learn_habits(): lengthens each call by its rank's wait there. */
void cw_infer_waits(cw_graph *graph);
