/* Moves an attempt's two edges on, a bounded step at a time. Each sets the holding's `since_ns` of
 * its class, which stays at or before the cut-off while there is more to do, and `*is_held_up` if
 * the analysis still needs what comes next. */
#pragma once

#include "aggregator/ingest/retention/trimming.h"

CW_MUST_USE cw_error *cw_expire_raw(cw_trimming *trimming, cw_cut_off cut_off, bool *is_held_up);

/* Raw events go first, as nothing can read them without their windows' summaries. */
CW_MUST_USE cw_error *cw_expire_rollups(cw_trimming *trimming, cw_cut_off cut_off,
                                        bool *is_held_up);

/* Removes the matches that no stored operation has, from `*next` on and until the deadline. Start
 * with a zeroed one. The holding's `needs_sweep` is cleared at the end. */
typedef struct {
    bool has_begun;
    cw_match_key next;
    int64_t kept_bytes;
} cw_sweep;

CW_MUST_USE cw_error *cw_sweep_matches(cw_trimming *trimming, cw_sweep *sweep, int64_t deadline_ns);
