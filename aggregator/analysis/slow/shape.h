/* Which calls of a step meet which. See graph.h. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* Makes the ports, channels, meetings and pairs of the nodes, and links them. */
void cw_shape_find(cw_graph *graph, cw_slow_state *state, const cw_catalog *catalog);

/* Whether the runner's new calls would be linked as its last ones are. The channels' first_seq must
 * be CW_NULL before the first runner. */
bool cw_shape_fits(const cw_runner *runner);
