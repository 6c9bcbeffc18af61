#include "aggregator/analysis/counters/statistic.h"

#include "aggregator/analysis/summary.h"

/* When the snapshots of one set were taken. A name that they lacked was zero then. */
typedef struct {
    cw_symbol set;
    int64_t precedence;
    int64_t first_ns, before_ns, last_ns;
} set_times;

cw_statistic cw_statistic_of(int64_t rank, cw_symbol name, cw_amount amount)
{
    return (cw_statistic){.name = name,
                          .style = CW_NULL,
                          .unit = CW_NULL,
                          .set = CW_NULL,
                          .amount = amount,
                          .count_per_s = NAN,
                          .sum_per_s = NAN,
                          .span_s = NAN,
                          .sampled_ns = CW_NULL,
                          .ranks = 1,
                          .top_rank = rank,
                          .top_size = cw_amount_size(&amount)};
}

static bool is_timed(const cw_counter *counter)
{
    return counter->start_ns != CW_NULL && !cw_has_flag(counter->flags, CW_UNTIMED);
}

static set_times times_of(const cw_series *series, const cw_series *earlier)
{
    return (set_times){series->last.set, series->key.precedence, series->first.start_ns,
                       earlier ? earlier->last.start_ns : CW_NULL, series->last.start_ns};
}

static void note_times(cw_map *sets, set_times own)
{
    bool added;
    set_times *times = cw_map_insert(sets, &own, &added);
    if (added)
        *times = own;
    times->first_ns = cw_min(times->first_ns, own.first_ns);
    times->before_ns = cw_max(times->before_ns, own.before_ns);
    times->last_ns = cw_max(times->last_ns, own.last_ns);
}

/* Where nothing says when a first snapshot's totals began, the rates start with that snapshot. */
static void set_rates(cw_statistic *statistic, const cw_series *series, const cw_series *earlier,
                      set_times times, int64_t since_ns)
{
    const cw_counter *first = &series->first;
    cw_amount gain = statistic->amount;
    int64_t from_ns = cw_or(times.before_ns, times.first_ns);
    if (times.before_ns == CW_NULL && from_ns == first->start_ns) {
        if (first->since_ns != CW_NULL && first->since_ns >= since_ns && first->since_ns < from_ns)
            from_ns = first->since_ns;
        else
            gain = cw_amount_since(gain, cw_amount_of(first));
    }
    statistic->sampled_ns = times.last_ns;
    if (times.last_ns <= from_ns || !is_timed(earlier ? &earlier->last : first))
        return;
    statistic->span_s = (double)cw_minus(times.last_ns, from_ns) / 1e9;
    statistic->count_per_s = gain.count == CW_NULL ? NAN : (double)gain.count / statistic->span_s;
    statistic->sum_per_s = gain.sum / statistic->span_s;
}

static cw_statistic gain_of(const cw_series *series, const cw_series *earlier)
{
    cw_amount amount = cw_series_total(series);
    if (earlier)
        amount = cw_amount_since(amount, cw_series_total(earlier));
    cw_statistic statistic = cw_statistic_of(series->last.rank, series->key.name, amount);
    statistic.is_scope = series->key.is_scope;
    statistic.style = series->last.style;
    statistic.unit = series->last.unit;
    statistic.set = series->last.set;
    statistic.resets = series->resets - (earlier ? earlier->resets : 0);
    statistic.basis = CW_REPORTED_BASIS;
    statistic.is_rounded = cw_has_flag(series->last.flags, CW_ROUNDED);
    statistic.precedence = series->key.precedence;
    return statistic;
}

static void offer(cw_map *statistics, const cw_statistic *offered)
{
    bool added;
    cw_statistic *known = cw_map_insert(statistics, offered, &added);
    if (added || offered->precedence > known->precedence) {
        *known = *offered;
    } else if (offered->precedence == known->precedence &&
               (offered->amount.count > known->amount.count ||
                (offered->amount.count == known->amount.count &&
                 offered->top_size > known->top_size))) {
        known->amount = offered->amount;
        known->top_size = offered->top_size;
    }
}

void cw_statistics_gain(cw_map *statistics, const cw_stretch *stretch)
{
    cw_map sets = CW_MAP(set_times, 2);
    CW_EACH (const cw_series, series, &stretch->after->items) {
        if (series->last.set != CW_NULL)
            note_times(&sets, times_of(series, cw_map_find(stretch->before, series)));
    }
    CW_EACH (const cw_series, series, &stretch->after->items) {
        const cw_series *earlier = cw_map_find(stretch->before, series);
        set_times times = times_of(series, earlier);
        const set_times *shared = cw_map_find(&sets, &times);
        times = shared ? *shared : times;
        /* Without a snapshot in the stretch, nothing is known of it. */
        if ((stretch->needs_times && !is_timed(&series->last)) ||
            (times.before_ns != CW_NULL && times.before_ns == times.last_ns))
            continue;
        cw_statistic statistic = gain_of(series, earlier);
        statistic.is_growth = times.before_ns != CW_NULL;
        if (is_timed(&series->last))
            set_rates(&statistic, series, earlier, times, stretch->since_ns);
        offer(statistics, &statistic);
    }
    cw_map_free(&sets);
}

static double known_sum(double a, double b)
{
    return isnan(a) ? b : isnan(b) ? a : a + b;
}

void cw_statistics_merge(cw_map *statistics, const cw_statistic *statistic)
{
    bool added;
    cw_statistic *sum = cw_map_insert(statistics, statistic, &added);
    if (added) {
        *sum = *statistic;
        return;
    }
    sum->style = cw_or(sum->style, statistic->style);
    sum->unit = cw_or(sum->unit, statistic->unit);
    sum->amount = cw_amount_plus(sum->amount, statistic->amount);
    sum->count_per_s = known_sum(sum->count_per_s, statistic->count_per_s);
    sum->sum_per_s = known_sum(sum->sum_per_s, statistic->sum_per_s);
    sum->span_s = fmax(sum->span_s, statistic->span_s);
    sum->sampled_ns = cw_max(sum->sampled_ns, statistic->sampled_ns);
    sum->resets += statistic->resets;
    sum->basis |= statistic->basis;
    sum->is_rounded |= statistic->is_rounded;
    sum->ranks += statistic->ranks;
    if (statistic->top_size > sum->top_size || isnan(sum->top_size)) {
        sum->top_rank = statistic->top_rank;
        sum->top_size = statistic->top_size;
    }
}
