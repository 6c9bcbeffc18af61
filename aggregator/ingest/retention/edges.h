/* Moves an attempt's two edges on, a bounded step at a time. Each sets the holding's `since_ns` of
 * its class, which stays at or before the cut-off while there is more to do, and `*is_held_up` if
 * the analysis still needs what comes next. */
#pragma once

#include "aggregator/ingest/retention/trimming.h"

CW_MUST_USE cw_error *cw_expire_raw(cw_trimming *trimming, cw_cut_off cut_off, bool *is_held_up);

/* Raw events go first, as nothing can read them without their windows' summaries. */
CW_MUST_USE cw_error *cw_expire_rollups(cw_trimming *trimming, cw_cut_off cut_off,
                                        bool *is_held_up);

/* Makes one stretch of frozen rollups thin, unless raw events are kept in it. Sets `*next_ns` to
 * when the next arrived, or earlier; to CW_NULL if there is none. */
CW_MUST_USE cw_error *cw_thin_rollups(cw_trimming *trimming, cw_cut_off cut_off, int64_t *next_ns);

/* Whether that may find anything to do. */
bool cw_can_thin_rollups(const cw_held *held);

/* Removes the matches that no stored operation has, from `*next` on and until the deadline. Start
 * with a zeroed one. The holding's `needs_sweep` is cleared at the end. */
typedef struct {
    bool has_begun;
    cw_match_key next;
    int64_t kept_bytes;
} cw_sweep;

CW_MUST_USE cw_error *cw_sweep_matches(cw_trimming *trimming, cw_sweep *sweep, int64_t deadline_ns);
