/* A rank's own time: the gap before each call, from the moment that it could go on. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* Sets the nodes' gaps, what is usual in each slot, and the step's length. It also leaves in each
 * rank's state where its next step begins. */
void cw_measure_gaps(cw_graph *graph);

/* Whether the gap shows work that can be compared with the slot's. */
static inline bool cw_gap_is_comparable(const cw_node *node)
{
    return node->slot->is_visible && !node->is_held && node->anchor == node->slot->anchor;
}

/* Between dispatch and combine, a rank works on whatever the router sent it. */
static inline bool cw_gap_is_for_experts(const cw_node *node)
{
    return node->ordinal % 2 &&
           (node->call->known_type == CW_ALLTOALL || node->call->known_type == CW_ALLTOALLV);
}
