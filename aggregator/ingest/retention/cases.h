/* Retention's dealings with incidents: their ages, and the raw events that are kept round them. */
#pragma once

#include "aggregator/ingest/retention/trimming.h"

/* Adds to the set `wanted` the slices round the attempt's incidents. */
CW_MUST_USE cw_error *cw_cases_list_wanted(const cw_trimming *trimming, cw_array *wanted);

/* Dates new incidents, lets go of what was kept for those that were withdrawn, and sets the
 * holding's size and `since_ns` of the class. */
CW_MUST_USE cw_error *cw_cases_review(cw_trimming *trimming);

/* Removes incidents that are no younger than the cut-off, oldest first; with `only_raw`, just what
 * is kept round them. One that is open stays until its attempt is over. Sets `*next_ns` to the
 * arrival of the next that could go, or to CW_NULL. */
CW_MUST_USE cw_error *cw_cases_expire(cw_trimming *trimming, cw_cut_off cut_off, bool only_raw,
                                      int64_t *next_ns);
