/* The matrix of one dataset, with all its options applied, in the units that users see. */
#pragma once

#include "aggregator/views/links/matrix_options.h"

/* What is not known is CW_NULL, NaN or NULL. Text lasts as long as the answer and the dataset. */
typedef struct {
    int64_t src, dst; /* Folded by host: the host's lowest rank. */
    const char *src_host, *dst_host;
    const char *group;      /* Of a pick, and where `dst` is unknown. */
    int64_t dst_local_rank; /* Only where `dst` is unknown. */
    const char *transport;
    double size_mb, measured_mb, time_ms, bandwidth_gb_s;
    int64_t basis; /* For cw_basis(). */
    const char *pattern;
    int64_t count;
    const char *op_name; /* These three are the picked operation's. */
    int64_t seq, step;
} cw_matrix_cell;

/* Zeroed, it is empty. */
typedef struct {
    cw_array notes; /* char *: what qualifies the cells, for cw_request_note(). */
    cw_symbols texts;
} cw_matrix_answer;

/* Gives `emit` each cell, ordered by src, dst (unknown first), group and local rank, and leaves the
 * answer's `cells` empty. Free the answer even if this fails. */
typedef cw_error *cw_matrix_cell_fn(void *context, const cw_matrix_cell *cell);
CW_MUST_USE cw_error *cw_matrix_each_cell(cw_dataset *dataset, const cw_filter *filter,
                                          const cw_matrix_options *options, cw_matrix_cell_fn *emit,
                                          void *context, cw_matrix_answer *answer);

void cw_matrix_answer_free(cw_matrix_answer *answer);

/* The figure that the options' `value` names; NaN for the transport. */
double cw_matrix_cell_value(const cw_matrix_cell *cell, cw_matrix_value value);
