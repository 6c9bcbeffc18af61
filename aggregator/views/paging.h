/* The parameters that every view takes: how long it may run, and which of its rows are wanted. */
#pragma once

#include "aggregator/views/view.h"

/* Ends with NULL. */
extern const cw_parameter *const cw_paging_parameters[];

/* Replaces `*deadline_ns`, on the monotonic clock, if the query has a timeout. 0 gives INT64_MAX.
 */
CW_MUST_USE cw_error *cw_query_read_timeout(const cw_query *query, int64_t *deadline_ns);

typedef cw_error *cw_answer_fn(void *context, const cw_query *query, cw_sink *sink);

/* Calls `answer` with a query that has a deadline in the place of those parameters, and with a sink
 * that passes on one page and then fails. Nested calls change nothing more. */
CW_MUST_USE cw_error *cw_answer_page(const cw_query *query, cw_sink *sink, cw_answer_fn *answer,
                                     void *context);

/* Whether it is that sink's failure. Unlike any other, notes may follow it. Accepts NULL. */
bool cw_is_end_of_page(const cw_error *error);
