/* Examines an attempt that may be stalled, and keeps its incidents of those kinds up to date. */
#pragma once

#include "aggregator/data/attempts.h"
#include "aggregator/ingest/settle.h"

/* Does nothing unless the attempt is due. To be called after cw_settle() with the same `goal`, and
 * with what that said in `is_settled`. `hang_after_ns` is 0 unless the operator has set it.
 * `write` must be empty. After an error, `filing` is fit only to be closed. */
CW_MUST_USE cw_error *cw_stalls_examine(cw_filing *filing, const cw_attempt *attempt,
                                        const cw_settle_goal *goal, bool is_settled,
                                        int64_t hang_after_ns, cw_write *write);
