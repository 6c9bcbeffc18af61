#pragma once

#include "aggregator/analysis/stall/stall.h"

/* Sets the incident's operation, summary, evidence and next step, and lowers its confidence for
 * each doubt that the evidence states. `witness` is a seat of the blocked meeting, with an op. */
void cw_word_stall(const cw_stall *stall, const cw_seat *witness, cw_patience patience,
                   cw_incident *incident);
