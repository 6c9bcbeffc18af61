/* Reads the counters of a request's ranks, one rank after another. */
#pragma once

#include "aggregator/data/counter_history.h"
#include "aggregator/views/request.h"

/* Times on one rank's clock, as cw_counter_history_read() takes them. */
typedef struct {
    int64_t rank;
    int64_t since_ns, until_ns;
    bool has_counters; /* And the filter's steps are among its own. */
    /* Its events lie in this much of the period. CW_NULL if it has none. */
    int64_t active_ns;
} cw_period;

typedef struct {
    cw_request *request; /* Borrowed. */
    cw_array periods;    /* cw_period, by rank: the members of the filter's group, or all. */
    cw_symbols symbols;  /* Of all that was read. */
    bool is_cut, has_timeless;
} cw_survey;

/* Takes the ranks and the period from `filter`. Free the survey even if this fails. */
CW_MUST_USE cw_error *cw_survey_plan(cw_survey *survey, cw_request *request,
                                     const cw_filter *filter);
void cw_survey_free(cw_survey *survey);

/* Adds the rank's statistics (cw_statistic) to an empty map. They are not interpreted. */
CW_MUST_USE cw_error *cw_survey_read(cw_survey *survey, const cw_period *period,
                                     cw_map *statistics);

/* Says what the period could not take in. */
CW_MUST_USE cw_error *cw_survey_note_gaps(const cw_survey *survey);
