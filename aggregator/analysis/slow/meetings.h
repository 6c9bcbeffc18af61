/* How long each meeting's transfer took, and who waits for whom in it. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* Sets transfer_ns on the meetings, and own_ns, gates and waits on the nodes. */
void cw_time_meetings(cw_graph *graph);
