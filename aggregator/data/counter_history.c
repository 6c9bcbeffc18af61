#include "aggregator/data/counter_history.h"

cw_counter_history cw_counter_history_of(const cw_dataset *dataset, int64_t rank,
                                         cw_symbols *symbols)
{
    return (cw_counter_history){dataset, symbols, cw_counter_page_new(rank, CW_FIRST_PAGE),
                                .reached_ns = CW_NULL};
}

void cw_counter_history_free(cw_counter_history *history)
{
    cw_counter_page_free(&history->page);
}

static cw_error *go_to(cw_counter_history *h, int64_t time_ns)
{
    cw_counter_page *page = &h->page;
    if (h->reached_ns == CW_NULL || time_ns < h->reached_ns ||
        (page->until_ns != CW_NULL && time_ns >= page->until_ns)) {
        CW_TRY(cw_counter_page_load(h->dataset, time_ns, page, h->symbols));
        h->folded = 0;
    }
    h->reached_ns = time_ns;
    const cw_counter *counters = page->counters.items;
    while (h->folded < page->counters.count && counters[h->folded].start_ns <= time_ns)
        h->folded +=
            cw_series_fold(&page->series, counters + h->folded, page->counters.count - h->folded);
    return NULL;
}

/* Whether the series are later than the moment that was asked for. */
static bool has_overshot(const cw_counter_history *h)
{
    return h->reached_ns < h->page.from_ns;
}

/* A moment before a series' first snapshot needs none of those that have expired. */
static void copy_begun(cw_counter_history *h, cw_map *copy)
{
    CW_EACH (const cw_series, series, &h->page.series.items) {
        if (series->first.start_ns > h->reached_ns)
            continue;
        *(cw_series *)cw_map_insert(copy, series, NULL) = *series;
        h->is_cut |= has_overshot(h);
    }
}

static cw_error *read_timeless(cw_counter_history *h, const cw_stretch *whole, cw_map *statistics)
{
    cw_counter_page page = cw_counter_page_new(h->page.rank, CW_TIMELESS_PAGE);
    cw_error *error = cw_counter_page_load(h->dataset, CW_TIMELESS_PAGE, &page, h->symbols);
    cw_series_fold(&page.series, page.counters.items, page.counters.count);
    if (whole->needs_times)
        h->has_timeless |= page.counters.count > 0;
    else
        cw_statistics_gain(statistics, &(cw_stretch){whole->before, &page.series, CW_NULL});
    cw_counter_page_free(&page);
    return error;
}

cw_error *cw_counter_history_read(cw_counter_history *history, int64_t since_ns, int64_t until_ns,
                                  cw_map *statistics)
{
    bool is_first = history->reached_ns == CW_NULL;
    cw_map before = CW_SERIES_MAP;
    cw_stretch stretch = {&before, &history->page.series, since_ns,
                          since_ns != CW_NULL || until_ns != CW_NULL};
    if (since_ns != CW_NULL) {
        CW_TRY(go_to(history, since_ns));
        copy_begun(history, &before);
    }
    cw_error *error = go_to(history, cw_max(since_ns, cw_or(until_ns, INT64_MAX)));
    history->is_cut |= has_overshot(history);
    if (!error && !has_overshot(history))
        cw_statistics_gain(statistics, &stretch);
    CW_EACH (const cw_series, series, &history->page.series.items)
        history->has_timeless |= stretch.needs_times && cw_has_flag(series->last.flags, CW_UNTIMED);
    if (!error && (is_first || !stretch.needs_times))
        error = read_timeless(history, &stretch, statistics);
    cw_map_free(&before);
    return error;
}

cw_error *cw_counter_history_span(cw_counter_history *history, int64_t *first_ns, int64_t *last_ns)
{
    CW_TRY(go_to(history, CW_FIRST_PAGE));
    int64_t kept_from_ns = history->page.from_ns;
    CW_TRY(go_to(history, INT64_MAX));
    CW_EACH (const cw_series, series, &history->page.series.items) {
        if (cw_has_flag(series->last.flags, CW_UNTIMED))
            continue;
        *first_ns = cw_min(*first_ns, cw_max(series->first.start_ns, kept_from_ns));
        *last_ns = cw_max(*last_ns, series->last.start_ns);
    }
    return NULL;
}

typedef struct {
    const cw_dataset *dataset;
    cw_counters_fn *emit;
    void *context;
    cw_map winners; /* cw_statistic */
    cw_counter_page page;
    cw_records records;
} exporter;

static cw_error *export_page(exporter *e, int64_t time_ns)
{
    CW_TRY(cw_counter_page_load(e->dataset, time_ns, &e->page, &e->records.symbols));
    cw_array all = {0}, *kept = &e->records.of[CW_COUNTER];
    CW_EACH (const cw_series, series, &e->page.series.items) {
        if (time_ns == CW_FIRST_PAGE)
            cw_series_restate(series, &all);
    }
    CW_EACH (const cw_counter, counter, &e->page.counters)
        *CW_PUSH(&all, cw_counter) = *counter;
    kept->count = 0;
    CW_EACH (const cw_counter, counter, &all) {
        cw_series_key key = cw_series_key_of(counter);
        const cw_statistic *winner = cw_map_find(&e->winners, &key);
        if (winner && winner->precedence == key.precedence)
            *CW_PUSH(kept, cw_counter) = *counter;
    }
    cw_array_free(&all);
    return e->emit(e->context, &e->records);
}

static cw_error *export_rank(exporter *e)
{
    cw_records_clear(&e->records);
    cw_map_clear(&e->winners);
    cw_counter_history history =
        cw_counter_history_of(e->dataset, e->page.rank, &e->records.symbols);
    cw_error *error = cw_counter_history_read(&history, CW_NULL, CW_NULL, &e->winners);
    cw_counter_history_free(&history);
    CW_TRY(error);
    CW_TRY(export_page(e, CW_TIMELESS_PAGE));
    for (int64_t time_ns = CW_FIRST_PAGE; time_ns != CW_NULL; time_ns = e->page.until_ns)
        CW_TRY(export_page(e, time_ns));
    return NULL;
}

cw_error *cw_counters_export(const cw_dataset *dataset, cw_counters_fn *emit, void *context)
{
    exporter e = {dataset, emit, context, CW_STATISTIC_MAP, cw_counter_page_new(0, CW_FIRST_PAGE)};
    cw_error *error = cw_counters_next_rank(dataset, 0, &e.page.rank);
    while (!error && e.page.rank != CW_NULL) {
        error = export_rank(&e);
        if (!error)
            error = cw_counters_next_rank(dataset, e.page.rank + 1, &e.page.rank);
    }
    cw_map_free(&e.winners);
    cw_counter_page_free(&e.page);
    cw_records_free(&e.records);
    return error;
}
