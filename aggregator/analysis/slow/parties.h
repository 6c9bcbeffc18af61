/* Suspects that have one cause between them, and so are tried and blamed together: all the ranks of
 * a host or, where hosts are unknown, a run of ranks that became slow at once. */
#pragma once

#include "aggregator/analysis/slow/state.h"

/* Sets `party` on every track: the host, the run's first rank, or CW_NULL. If any has one, it sets
 * it on every rank too. */
void cw_find_parties(cw_slow_state *state);
