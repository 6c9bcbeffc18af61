/* Completes a step on the ranks that do not number their steps. */
#pragma once

#include "aggregator/analysis/slow/cut.h"

/* Takes each such rank's calls up to the last one that meets a call of the step, until that adds no
 * more. */
void cw_pull_others(cw_cut *cut, cw_slow_state *state, cw_queues *queues,
                    const cw_catalog *catalog);

/* Frees its memory and leaves it usable. It must be cleared when the catalog changes. */
void cw_market_clear(cw_market *market);
