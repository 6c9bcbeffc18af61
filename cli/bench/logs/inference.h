/* What a run does not say, but shows. In this order, once all of it is read. */
#pragma once

#include "cli/bench/logs/draft.h"

/* Ranks, groups and the size of the first group, from the list of devices. */
void cw_draft_infer_groups(cw_run_draft *draft);

/* Sets the collective if only one fits the rows, and else the fact `candidates`. */
void cw_infer_collective(cw_run_draft *draft);

void cw_infer_mask(cw_run_draft *draft);
