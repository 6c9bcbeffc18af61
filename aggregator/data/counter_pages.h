/* Stored counters. Each rank has a chain of pages in the order of time. A page holds the rank's
 * series as they stood when it began, and some hundreds of counters from then on. So the totals at
 * any moment come from one page, and the pages before it can expire.
 *
 * Counters without a time lie in a page of their own, which keeps the largest of each series. */
#pragma once

#include "aggregator/analysis/counters/series.h"
#include "aggregator/data/dataset.h"

#define CW_TIMELESS_PAGE CW_NULL
#define CW_FIRST_PAGE (CW_NULL + 1) /* Where a chain begins, until that page expires. */

typedef struct {
    int64_t rank;
    int64_t from_ns;
    int64_t until_ns;   /* Where the next begins; CW_NULL for the last. */
    int64_t arrived_ns; /* When its latest counter did. */
    int64_t bytes;      /* What it costs as it is stored; 0 if it is not. */
    cw_map series;      /* cw_series */
    cw_array counters;  /* cw_counter, ordered */
} cw_counter_page;

/* An empty one that is not stored. */
cw_counter_page cw_counter_page_new(int64_t rank, int64_t from_ns);
void cw_counter_page_free(cw_counter_page *page);

/* Replaces `page` by the one of its rank that holds `time_ns`, which may be CW_TIMELESS_PAGE; or by
 * the oldest if that one has expired; or else by an empty one. Its text goes to `symbols`. */
CW_MUST_USE cw_error *cw_counter_page_load(const cw_dataset *dataset, int64_t time_ns,
                                           cw_counter_page *page, cw_symbols *symbols);

/* Keeps the size in the dataset's holding right. */
void cw_counter_page_put(cw_dataset *dataset, const cw_counter_page *page,
                         const cw_symbols *symbols, cw_write *write);

/* The lowest rank from `rank` on that has counters, or CW_NULL. */
CW_MUST_USE cw_error *cw_counters_next_rank(const cw_dataset *dataset, int64_t rank,
                                            int64_t *found);

/* Removes pages that arrived by then, about `bytes` of them, but no rank's last. Gives the arrival
 * of the oldest that could go next, or CW_NULL. */
CW_MUST_USE cw_error *cw_counters_expire(cw_dataset *dataset, int64_t arrived_by_ns, int64_t bytes,
                                         cw_write *write, int64_t *oldest_ns);
