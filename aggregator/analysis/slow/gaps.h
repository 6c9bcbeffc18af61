/* A rank's own time: the gap before each call, from the moment that it could go on. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* The four are called in this order, the second and the last for each runner. */
void cw_begin_gaps(cw_graph *graph);

/* Sets its nodes' gaps and its length, and leaves in its state where its next step begins. */
void cw_measure_gaps(const cw_graph *graph, cw_runner *runner);

/* Sets the step's length, and what is usual in each slot. */
void cw_find_usual_gaps(cw_graph *graph);

/* Sets its nodes' work_ns and is_comparable. */
void cw_find_work(const cw_graph *graph, const cw_runner *runner);

/* Between dispatch and combine, a rank works on whatever the router sent it. */
static inline bool cw_gap_is_for_experts(const cw_node *node)
{
    return (node->known_type == CW_ALLTOALL || node->known_type == CW_ALLTOALLV) &&
           node->ordinal % 2;
}
