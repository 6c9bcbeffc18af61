/* Redoes dirty summaries: windows from their raw events, rollups from their children. Each result
 * replaces the old one in the same commit that marks it clean. */
#pragma once

#include "aggregator/ingest/filing.h"

typedef enum {
    CW_SETTLE_DUE,        /* What has stopped changing, or has waited too long. */
    CW_SETTLE_WINDOWS,    /* Every window: enough for exact answers. */
    CW_SETTLE_EVERYTHING, /* And every rollup, which only makes answers faster. */
} cw_settle_scope;

/* Sets `*finished` to false if it ran into `deadline_ns` on the monotonic clock. `write` must be
 * empty. After an error, `filing` is fit only to be closed. */
CW_MUST_USE cw_error *cw_settle(cw_filing *filing, cw_settle_scope scope, int64_t deadline_ns,
                                cw_write *write, cw_counters *counters, bool *finished);
