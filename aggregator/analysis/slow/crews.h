/* Which ranks do the same work, and so may be compared.
 *
 * A rank's signature is the kinds, counts and steady sizes of its calls, with its stage in a
 * pipeline. Ranks of one signature that meet in collectives are a crew. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* Gives each runner its crew and stage, and each node its slot. */
void cw_find_crews(cw_graph *graph, cw_slow_state *state);
