/* The matrix's own parameters. */
#pragma once

#include "aggregator/analysis/axis.h"
#include "aggregator/views/request.h"

extern const cw_parameter cw_pick_parameter, cw_value_parameter, cw_min_parameter, cw_max_parameter,
    cw_by_host_parameter, cw_inner_parameter, cw_unplaced_parameter, cw_src_parameter,
    cw_dst_parameter;

#define CW_MATRIX_PARAMETERS                                                                       \
    &cw_pick_parameter, &cw_value_parameter, &cw_min_parameter, &cw_max_parameter,                 \
        &cw_by_host_parameter, &cw_inner_parameter, &cw_unplaced_parameter, &cw_src_parameter,     \
        &cw_dst_parameter

typedef enum {
    CW_MATRIX_SIZE,
    CW_MATRIX_TIME,
    CW_MATRIX_BANDWIDTH,
    CW_MATRIX_TRANSPORT,
} cw_matrix_value;

typedef struct {
    int64_t pick; /* A place, as in analysis/picks.h; CW_NULL for the total. */
    cw_matrix_value value;
    double min, max; /* The visible range of that value. NaN leaves an end open. */
    bool by_host, inner, unplaced;
    cw_array senders, receivers;        /* cw_range; empty for all. */
    const cw_axis *src_axis, *dst_axis; /* Borrowed; see cw_matrix_scope. No argument sets them. */
} cw_matrix_options;

/* Free the options unless this fails. */
CW_MUST_USE cw_error *cw_read_matrix_options(const cw_request *request, cw_matrix_options *options);
void cw_matrix_options_free(cw_matrix_options *options);

/* An unknown value is outside any range that has an end. */
static inline bool cw_is_in_visible_range(const cw_matrix_options *options, double value)
{
    return (isnan(options->min) || value >= options->min) &&
           (isnan(options->max) || value <= options->max);
}
