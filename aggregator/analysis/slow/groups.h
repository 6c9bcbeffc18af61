/* Each group's transfer time against that of like groups or, if it has none, its own past. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* Appends signals. `work_rise` is the score of all ranks' own time against its past: as far as a
 * group has slowed with that, it is not the group. */
void cw_signal_groups(cw_graph *graph, double work_rise, cw_array *signals);

/* The only host that all the groups among the suspects (cw_track *) have a member on, or CW_NULL.
 */
cw_symbol cw_host_of_slow_groups(const cw_graph *graph, const cw_array *suspects);
