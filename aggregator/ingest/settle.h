/* Redoes dirty summaries: windows from their raw events, rollups from their children. Each result
 * replaces the old one in the same commit that marks it clean. It also gives the detectors of
 * slowness their turn. */
#pragma once

#include "aggregator/ingest/filing.h"

/* What to redo. Times are on the monotonic clock. */
typedef struct {
    /* Every window that was dirty by this time: enough for exact answers about what was repacked by
     * then, and reached even while more comes in. With CW_NULL, whatever has stopped changing or
     * has waited too long. */
    int64_t windows_by_ns;
    bool imported_rollups; /* Also all rollups of an import, which make its first answers fast. */
    bool incidents;        /* Also the incidents of slowness. */
    int64_t deadline_ns;
    int64_t filed_ns; /* What has arrived since may still be in the log. Only with CW_NULL above. */
} cw_settle_goal;

/* Sets `*finished` to false if it ran into the deadline. `write` must be empty. After an error,
 * `filing` is fit only to be closed. */
CW_MUST_USE cw_error *cw_settle(cw_filing *filing, int64_t attempt_key, const cw_settle_goal *goal,
                                cw_write *write, cw_counters *counters, bool *finished);
