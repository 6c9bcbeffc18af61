/* What each rank sent and received by type of operation, from the job's own events, as statistics
 * with RapidsMPF's kind of name: all_reduce-payload-send. They agree with the matrix, and so leave
 * out what a rank sends to itself. */
#pragma once

#include "aggregator/views/counters/survey.h"

typedef struct {
    cw_array totals;     /* Private. */
    size_t next;         /* The first that has not been taken. */
    int64_t patternless; /* Operations of which it is not known who received what. */
} cw_payloads;

/* Of the request's filter. The names go to `symbols`. Free them even if this fails. */
CW_MUST_USE cw_error *cw_payloads_gather(cw_request *request, cw_symbols *symbols,
                                         cw_payloads *payloads);
void cw_payloads_free(cw_payloads *payloads);

/* Adds one rank's to its statistics, where a library's own of the same name stands. Ranks must come
 * in ascending order. */
void cw_payloads_take(cw_payloads *payloads, const cw_period *period, cw_map *statistics);
