/* One rank's cumulative snapshots, folded in the order of time.
 *
 *    totals   /|    /      A series is one name from one kind of source. When its totals fall it
 *            / |   /       has been reset, and what it had reached is kept. So the whole is always
 *           /  |  /        `kept` plus `last`, and a snapshot that repeats the one before changes
 *      first kept  last    nothing but the time. */
#pragma once

#include "aggregator/analysis/counters/amount.h"

typedef struct {
    int64_t is_scope; /* 1 for a memory record. */
    cw_symbol name;
    int64_t precedence; /* Of a name's series, the highest alone counts. */
} cw_series_key;

typedef struct {
    cw_series_key key;
    int64_t resets;
    cw_counter first, last;
    cw_counter kept; /* Its time is that of the last snapshot before the latest reset. */
} cw_series;

#define CW_SERIES_KEY_WORDS (sizeof(cw_series_key) / sizeof(int64_t))
#define CW_SERIES_MAP CW_MAP(cw_series, CW_SERIES_KEY_WORDS)

cw_series_key cw_series_key_of(const cw_counter *counter);

/* Sorts counters by rank and time. Of those with the same series and time, the largest stays. */
void cw_counters_order(cw_array *counters);

/* Folds in the first snapshot of some ordered counters of one rank, which is later than all before
 * it. Returns how many counters it had. */
size_t cw_series_fold(cw_map *series, const cw_counter *counters, size_t count);

cw_amount cw_series_total(const cw_series *series);

/* Appends snapshots (cw_counter) that fold to the same totals. */
void cw_series_restate(const cw_series *series, cw_array *counters);
