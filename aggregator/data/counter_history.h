/* Reads one rank's counters as they stood at given moments. */
#pragma once

#include "aggregator/analysis/counters/statistic.h"
#include "aggregator/data/counter_pages.h"

typedef struct {
    const cw_dataset *dataset; /* Both are borrowed. */
    cw_symbols *symbols;
    cw_counter_page page; /* Its series have the first `folded` of its counters in them. */
    size_t folded;
    int64_t reached_ns;
    bool is_cut;       /* A moment that was asked for has expired. */
    bool has_timeless; /* Counters were left out of a stretch for lack of times. */
} cw_counter_history;

/* The names and units of what it reads go to `symbols`. */
cw_counter_history cw_counter_history_of(const cw_dataset *dataset, int64_t rank,
                                         cw_symbols *symbols);
void cw_counter_history_free(cw_counter_history *history);

/* Adds to `statistics` (cw_statistic) what was gained between the last snapshot at or before
 * `since_ns` and the last at or before `until_ns`. Either may be CW_NULL. It reads two pages at
 * most, and those without times; stretches that follow each other share their pages. */
CW_MUST_USE cw_error *cw_counter_history_read(cw_counter_history *history, int64_t since_ns,
                                              int64_t until_ns, cw_map *statistics);

/* Widens the two to the times of the rank's first and last snapshots that have not expired. */
CW_MUST_USE cw_error *cw_counter_history_span(cw_counter_history *history, int64_t *first_ns,
                                              int64_t *last_ns);

/* Gives counters from which an import makes the same totals: of each name the best source's alone,
 * and for what has expired a few that stand for it. */
typedef cw_error *cw_counters_fn(void *context, const cw_records *records);
CW_MUST_USE cw_error *cw_counters_export(const cw_dataset *dataset, cw_counters_fn *emit,
                                         void *context);
