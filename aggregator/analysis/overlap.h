/* How a rank's time divides into computing, communication and neither. */
#pragma once

#include "aggregator/analysis/catalog.h"
#include "aggregator/analysis/summary.h"

/* What the sources cannot give is CW_NULL. */
typedef struct {
    int64_t span_ns; /* From its first record's start to its last one's end. */
    int64_t computing_ns;
    int64_t communication_ns;
    int64_t overlapped_ns;
    int64_t not_overlapped_ns;
    int64_t free_ns;
    int64_t basis; /* CW_MEASURED from compute records, or CW_INFERRED from time in the library. */
} cw_overlap;

/* `all_operations` is false if the activity counts only some, so that the rest is not idle time. */
cw_overlap cw_overlap_of(const cw_activity *activity, const cw_catalog *catalog,
                         bool all_operations);
