/* One rank's calls in a step, as nodes and as a sequence of starts and ends. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* Sets the runner's events and what it sums up of its calls, and its nodes' calls and times. Their
 * links and their known_type stay as they are. `scratch` is for pointers. */
void cw_load_nodes(cw_runner *runner, cw_array *scratch);
