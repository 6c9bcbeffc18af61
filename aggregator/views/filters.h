/* The parameters that views share, and how their text becomes a cw_filter. */
#pragma once

#include "aggregator/views/request.h"

extern const cw_parameter cw_step_parameter, cw_group_parameter, cw_rank_parameter, cw_op_parameter,
    cw_since_parameter, cw_until_parameter, cw_attempt_parameter;

#define CW_FILTERS                                                                                 \
    &cw_step_parameter, &cw_group_parameter, &cw_rank_parameter, &cw_op_parameter,                 \
        &cw_since_parameter, &cw_until_parameter, &cw_attempt_parameter

/* Fills request->filter. A group or operation that the attempt lacks is an error. */
CW_MUST_USE cw_error *cw_read_filters(cw_request *request);

/* The part of that which needs no open attempt: steps, times and the rank. */
CW_MUST_USE cw_error *cw_read_period_and_rank(cw_request *request);

/* Says what the attempt covers if the filter's rank, steps or times miss it altogether. */
CW_MUST_USE cw_error *cw_note_missed_filters(cw_request *request);

/* For views by step: says how to mark steps if the attempt has none. */
CW_MUST_USE cw_error *cw_note_no_steps(cw_request *request);

/* For views of operations: says so if the attempt has none. */
CW_MUST_USE cw_error *cw_note_no_ops(cw_request *request);

/* Leaves `*value` alone if the argument is not given. */
CW_MUST_USE cw_error *cw_integer_argument(const cw_query *query, const char *name, int64_t *value);

/* "unknown KIND 'NAME'; did you mean ...", from an array of the known names (const char *). */
CW_MUST_USE cw_error *cw_error_unknown(cw_code code, const char *kind, const char *name,
                                       const cw_array *names);

/* The filter's steps and times alone. */
cw_filter cw_period_of(const cw_filter *filter);
