/* How a rank's time divides into computing, communication and neither. */
#pragma once

#include "aggregator/analysis/catalog.h"
#include "aggregator/analysis/summary.h"

/* What the sources cannot give is CW_NULL. */
typedef struct {
    int64_t
        span_ns; /* A profiler's windows, or from its first record's start to its last one's end. */
    int64_t computing_ns;
    int64_t communication_ns;
    int64_t overlapped_ns;
    int64_t not_overlapped_ns;
    int64_t free_ns;
    int64_t stage_ns;  /* The span less the bubble, */
    int64_t bubble_ns; /* which is the time in receives. */
    int64_t preparing_ns;
    /* CW_MEASURED from compute records, CW_REPORTED_BASIS from a vendor's summary, or CW_INFERRED
     * from time in the library. */
    int64_t basis;
} cw_overlap;

/* `all_operations` is false if the activity counts only some, so that the rest is not idle time.
 * Of a rank whose compute is only sampled, this gives what holds without compute. */
cw_overlap cw_overlap_of(const cw_activity *activity, const cw_catalog *catalog,
                         bool all_operations);

/* The same for many activities of one rank, which the caller has looked up. */
cw_overlap cw_overlap_on(const cw_activity *activity, const cw_rank *rank, bool all_operations);

/* For activities (cw_activity) of one rank. NULL if there are none, or the rank is unknown. */
static inline const cw_rank *cw_rank_of(const cw_array *activities, const cw_catalog *catalog)
{
    const cw_activity *first = activities->items;
    return activities->count ? cw_map_find(&catalog->ranks, &first->rank) : NULL;
}

/* As cw_overlap_of(), but of an activity with samples it gives the time inside those, which is then
 * the span. Stage and bubble remain those of the whole. */
cw_overlap cw_measured_overlap_of(const cw_activity *activity, const cw_catalog *catalog,
                                  bool all_operations);

/* Sorts an array of cw_activity by rank, and then by step. */
void cw_sort_activities(cw_array *activities);
