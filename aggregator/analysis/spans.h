/* Sets of stretches of time, as arrays of cw_range. */
#pragma once

#include "aggregator/analysis/ranges.h"

/* Takes stretches in any order, and passes over empty ones. Memory grows only with those that do
 * not touch the one before. */
void cw_spans_add(cw_array *spans, int64_t start_ns, int64_t end_ns);

/* Sorts them, and merges those that overlap or touch. */
void cw_spans_merge(cw_array *spans);

/* What `spans` covers and `holes` does not. Both must be merged. The caller frees the result. */
cw_array cw_spans_without(const cw_array *spans, const cw_array *holes);
