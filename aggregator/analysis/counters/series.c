#include "aggregator/analysis/counters/series.h"

#include <string.h>

#include "common/memory.h"

/* A fall of less than these shares is rounding: to six digits, or to two decimals. */
#define EXACT_SLACK 1e-5
#define ROUNDED_SLACK 0.01
#define ROUNDED_COUNT_SLACK 0.05

typedef enum {
    GOES_ON,
    SUM_FELL, /* Which a negative sample would also explain, so it says nothing of its set. */
    WAS_RESET,
} change;

/* The counters of one set that were in the same two snapshots. */
typedef struct {
    cw_symbol set;
    int64_t precedence;
    int64_t previous_ns;
} cohort;

cw_series_key cw_series_key_of(const cw_counter *counter)
{
    int64_t exactness = cw_has_flag(counter->flags, CW_ROUNDED) ? 0 : CW_ORIGIN_LIMIT + 1;
    return (cw_series_key){counter->style == CW_STYLE_MEMORY, counter->name,
                           exactness + cw_or(counter->origin, 0)};
}

static int by_place(const cw_counter *a, const cw_counter *b)
{
    if (a->rank != b->rank || a->start_ns != b->start_ns)
        return a->rank != b->rank ? cw_compare(a->rank, b->rank)
                                  : cw_compare(a->start_ns, b->start_ns);
    cw_series_key of_a = cw_series_key_of(a), of_b = cw_series_key_of(b);
    return memcmp(&of_a, &of_b, sizeof of_a);
}

static int by_place_and_size(const void *left, const void *right)
{
    const cw_counter *a = left, *b = right;
    int order = by_place(a, b);
    if (order || a->count != b->count)
        return order ? order : cw_compare(a->count, b->count);
    /* The bits of reals that are not negative sort as the reals do. */
    return cw_row_compare(cw_kind_schema(CW_COUNTER), a, b, 0);
}

void cw_counters_order(cw_array *counters)
{
    cw_array_sort(counters, sizeof(cw_counter), by_place_and_size);
    cw_counter *all = counters->items;
    size_t kept = 0;
    for (size_t i = 0; i < counters->count; i++) {
        if (i + 1 == counters->count || by_place(&all[i], &all[i + 1]))
            all[kept++] = all[i];
    }
    counters->count = kept;
}

static bool falls(double from, double to, double slack)
{
    return to < from - fabs(from) * slack;
}

static change change_of(const cw_counter *previous, const cw_counter *next)
{
    bool states_start = next->since_ns != CW_NULL;
    if (states_start && next->since_ns != previous->since_ns &&
        next->since_ns >= previous->start_ns)
        return WAS_RESET;
    cw_amount from = cw_amount_of(previous), to = cw_amount_of(next);
    if (cw_amount_is_empty(&to))
        return cw_amount_is_empty(&from) ? GOES_ON : SUM_FELL;
    bool has_counts = from.count != CW_NULL && to.count != CW_NULL;
    if (cw_has_flag(next->flags, CW_ROUNDED)) {
        bool has_fewer =
            has_counts && falls((double)from.count, (double)to.count, ROUNDED_COUNT_SLACK);
        /* A gauge's sum is worked out from a mean with one decimal. */
        bool has_less = next->style != CW_STYLE_GAUGE && falls(from.sum, to.sum, ROUNDED_SLACK);
        return has_less || has_fewer ? WAS_RESET : GOES_ON;
    }
    if (has_counts && to.count < from.count)
        return WAS_RESET;
    if (states_start && next->since_ns == previous->since_ns)
        return GOES_ON;
    if (from.count != 0 && falls(from.max, to.max, EXACT_SLACK))
        return WAS_RESET;
    return to.sum >= 0 && falls(from.sum, to.sum, EXACT_SLACK) ? SUM_FELL : GOES_ON;
}

static bool cohort_of(const cw_series *series, const cw_counter *next, cohort *found)
{
    *found = (cohort){next->set, series->key.precedence, series->last.start_ns};
    return next->set != CW_NULL && next->set == series->last.set;
}

static void keep_last(cw_series *series)
{
    cw_amount total = cw_series_total(series);
    series->kept = series->last;
    cw_amount_to_counter(&total, &series->kept);
    series->resets++;
}

static void fold_counter(cw_map *all, const cw_map *reset, const cw_counter *counter)
{
    cw_series_key key = cw_series_key_of(counter);
    bool added;
    cw_series *series = cw_map_insert(all, &key, &added);
    cohort own;
    if (added) {
        series->first = *counter;
        cw_row_clear(cw_kind_schema(CW_COUNTER), &series->kept);
    } else if (change_of(&series->last, counter) != GOES_ON ||
               (cohort_of(series, counter, &own) && cw_map_find(reset, &own))) {
        keep_last(series);
    }
    series->last = *counter;
}

/* A counter that its set's reset has removed may come back above its old totals. */
static void zero_absent(cw_map *all, const cw_map *reset, int64_t time_ns)
{
    CW_EACH (cw_series, series, &all->items) {
        cw_counter *last = &series->last;
        cohort own;
        if (last->count == 0 || !cohort_of(series, last, &own) || !cw_map_find(reset, &own))
            continue;
        keep_last(series);
        last->start_ns = time_ns;
        last->count = last->count == CW_NULL ? CW_NULL : 0;
        last->sum_bits = last->sum_bits == CW_NULL ? CW_NULL : cw_real_bits(0);
        last->max_bits = last->mean_bits = CW_NULL;
    }
}

size_t cw_series_fold(cw_map *series, const cw_counter *counters, size_t count)
{
    cw_map reset = CW_MAP(cohort, sizeof(cohort) / sizeof(int64_t));
    size_t size = 0;
    for (; size < count && counters[size].start_ns == counters[0].start_ns; size++) {
        cw_series_key key = cw_series_key_of(&counters[size]);
        const cw_series *known = cw_map_find(series, &key);
        cohort own;
        if (known && cohort_of(known, &counters[size], &own) &&
            change_of(&known->last, &counters[size]) == WAS_RESET)
            cw_map_insert(&reset, &own, NULL);
    }
    for (size_t i = 0; i < size; i++)
        fold_counter(series, &reset, &counters[i]);
    if (reset.items.count)
        zero_absent(series, &reset, counters[0].start_ns);
    cw_map_free(&reset);
    return size;
}

cw_amount cw_series_total(const cw_series *series)
{
    cw_amount last = cw_amount_of(&series->last);
    return series->resets ? cw_amount_plus(cw_amount_of(&series->kept), last) : last;
}

void cw_series_restate(const cw_series *series, cw_array *counters)
{
    cw_counter kept = series->kept, last = series->last;
    if (series->first.start_ns != last.start_ns)
        *CW_PUSH(counters, cw_counter) = series->first;
    if (series->resets) {
        kept.since_ns = series->first.since_ns;
        kept.set = CW_NULL;
        *CW_PUSH(counters, cw_counter) = kept;
        last.since_ns = cw_max(last.since_ns, kept.start_ns + 1);
    }
    *CW_PUSH(counters, cw_counter) = last;
}
