/* What counts as normal in each crew. That is its median, unless most of it is on one slow host. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* Sets the crews' `centres` of the measure: NaN where fewer than two ranks have it. */
void cw_find_centres(cw_graph *graph, const cw_slow_state *state, cw_measure measure);
