/* Follows the subjects whose scores are high, and picks those worth a replay. */
#pragma once

#include "aggregator/analysis/slow/graph.h"

/* Takes in a step's signals. Appends to `suspects` pointers into the state's tracks. */
void cw_find_suspects(cw_slow_state *state, cw_graph *graph, const cw_array *signals,
                      cw_array *suspects);

/* After their trial: a step that is slow because a suspect costs more is no slowdown of the job. */
void cw_discount_slowdown(cw_slow_state *state, const cw_array *suspects);
