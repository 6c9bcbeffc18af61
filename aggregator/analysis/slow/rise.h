/* A check on the replay: how much longer the job's steps really became when a suspect began. */
#pragma once

#include "aggregator/analysis/slow/state.h"

/* Sets `correction` on the suspects (cw_track *) that began alone, while the steps before that are
 * still at hand. */
void cw_check_replays(const cw_slow_state *state, const cw_array *suspects);
