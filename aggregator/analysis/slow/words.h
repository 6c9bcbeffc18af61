/* What an incident of slowness says. */
#pragma once

#include "aggregator/analysis/slow/state.h"

/* Sets its recoverable time, side, confidence and sentences from what has been summed. */
void cw_word_case(const cw_slow_state *state, const cw_open_case *open, cw_incident *incident);
