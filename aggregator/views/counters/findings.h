/* Rules of advice from RapidsMPF's statistics: which rank is short of memory, or has too much of a
 * shuffle. */
#pragma once

#include "aggregator/views/advice/advice.h"
#include "aggregator/views/request.h"

/* Gives `emit` the advice of each rule, which it must free. There is none for an attempt without
 * that library's statistics. A finding's ranks come the worst first. */
typedef cw_error *cw_advice_fn(void *context, cw_advice advice);
CW_MUST_USE cw_error *cw_advise_on_counters(cw_request *request, cw_advice_fn *emit, void *context);
