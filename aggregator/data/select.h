/* Answers a filter from the cheapest data that gives the exact result: rollups where it covers them
 * whole, and the same analysis run again on raw events at its edges. */
#pragma once

#include "aggregator/data/band_steps.h"
#include "aggregator/data/chunks.h"
#include "aggregator/data/rollups.h"

/* Adds the filter's part of one band, or of all bands, to the summary's wanted tables. Ask for
 * CW_WANT_STEPS alone or not at all, and for CW_WANT_LEADS only without a type, name or number. */
CW_MUST_USE cw_error *cw_select_band(cw_dataset *dataset, int64_t band, const cw_filter *filter,
                                     cw_summary *summary);
CW_MUST_USE cw_error *cw_select(cw_dataset *dataset, const cw_filter *filter, cw_summary *summary);

/* cw_select() into two summaries, in one pass if their filters are the same. The second may then
 * get the first one's tables too. Not for steps. */
CW_MUST_USE cw_error *cw_select_two(cw_dataset *dataset, const cw_filter *filters[2],
                                    cw_summary *summaries[2]);

/* These three are the same as CW_WANT_STEPS, many times faster and in less memory. With several
 * bands, `visit` may run on another thread while the next is read. So it must leave the store and
 * the answer alone, and may only read the catalog. */
CW_MUST_USE cw_error *cw_select_band_steps(cw_dataset *dataset, int64_t band,
                                           const cw_filter *filter, cw_rank_steps_fn *visit,
                                           void *context);
CW_MUST_USE cw_error *cw_select_steps(cw_dataset *dataset, const cw_filter *filter,
                                      cw_rank_steps_fn *visit, void *context);
/* For a sample, of `bands` (int64_t): it may leave out the steps that are not in `steps` (see
 * ranges.h), unless that is NULL. */
CW_MUST_USE cw_error *cw_select_some_steps(cw_dataset *dataset, const cw_array *bands,
                                           const cw_filter *filter, const cw_array *steps,
                                           cw_rank_steps_fn *visit, void *context);

/* The attempt's extent and its number of completed operations, without decoding any summary. */
CW_MUST_USE cw_error *cw_select_extent(cw_dataset *dataset, cw_bounds *bounds, int64_t *op_count);

typedef struct {
    /* Optional. An operation is seen in the window where it ends. */
    cw_error *(*op)(void *context, const cw_resolved_op *resolved);
    /* Optional. On any one rank, all operations to come ended later than all those so far. */
    cw_error *(*window_done)(void *context);
    void *context;
    /* Optional; see cw_window.visit_record. Compute has its step filled in, and whatever began
     * before an operation ended is seen before that operation. */
    cw_error *(*record)(void *context, cw_kind kind, const void *record, const cw_symbols *symbols);
    int64_t least_ns; /* If above 0, windows without so long an operation may be passed over. */
} cw_op_visitor;

/* Visits the filter's operations on `ranks` of one band, from raw events. */
CW_MUST_USE cw_error *cw_select_band_ops(cw_dataset *dataset, int64_t band, uint32_t ranks,
                                         const cw_filter *filter, const cw_op_visitor *visitor);

/* The same for one window that cw_rollups_walk() has found. */
CW_MUST_USE cw_error *cw_select_window_ops(cw_dataset *dataset, const cw_rollup *window,
                                           const cw_filter *filter, const cw_op_visitor *visitor);
