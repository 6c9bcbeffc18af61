/* A check on the replay: how much longer the job's steps really became when a suspect began. */
#pragma once

#include "aggregator/analysis/slow/state.h"

/* What to multiply the track's replayed gains by. NaN if the steps before its onset are not at
 * hand, or something else has changed since. */
double cw_replay_correction(const cw_slow_state *state, const cw_track *track);
