/* Whether a suspect is guilty: steadily slow, costly, and not a symptom of another. */
#pragma once

#include "aggregator/analysis/slow/state.h"

/* For the step that the state is at, after its trial. False if it has an incident already. */
bool cw_is_convicted(const cw_slow_state *state, const cw_catalog *catalog, const cw_track *track);
