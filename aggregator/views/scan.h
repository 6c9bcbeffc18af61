/* A pass over raw events whose cost does not grow with the job: of a long one it reads the end. */
#pragma once

#include "aggregator/analysis/phrase.h"
#include "aggregator/data/select.h"

typedef struct {
    cw_dataset *dataset; /* Both are borrowed. */
    const cw_filter *filter;
    int64_t first_slice; /* CW_NULL if it reads everything. */
    double share;        /* Of the operations in the filter's range, those that it reads. */
} cw_raw_scan;

/* Decides from the rollups where to start, which is the same slice in every band. A reader that
 * `expands` an alltoall into a cell for each member is given fewer of those. */
CW_MUST_USE cw_error *cw_scan_plan(cw_dataset *dataset, const cw_filter *filter, bool expands,
                                   cw_raw_scan *scan);

/* As cw_select_band_ops(). A vendor's figures have no time, and are always read. */
CW_MUST_USE cw_error *cw_scan_band(const cw_raw_scan *scan, int64_t band,
                                   const cw_op_visitor *visitor);

static inline bool cw_scan_is_partial(const cw_raw_scan *scan)
{
    return scan->first_slice != CW_NULL;
}

/* A note for a partial scan, on what `figures` (a plural) rest on. */
cw_phrase cw_scan_caveat(const cw_raw_scan *scan, const char *figures);
