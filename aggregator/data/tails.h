/* What the analysis of stalls reads of an attempt. */
#pragma once

#include "aggregator/analysis/stall/tail.h"
#include "aggregator/data/dataset.h"

/* Adds each rank's last windows of raw records, and the live snapshots. Sets `*is_cut` if the last
 * operations of some rank have expired. */
CW_MUST_USE cw_error *cw_tails_read(cw_dataset *dataset, bool is_live, cw_tail *tail, bool *is_cut);

/* The longest operation that the rank finished in the last three quarters of its run, which leaves
 * out the waits of start-up and keeps any that recur. CW_NULL if there is none. */
CW_MUST_USE cw_error *cw_tails_read_pause(cw_dataset *dataset, int64_t rank, int64_t *pause_ns);
