#include "aggregator/ingest/counter_filing.h"

#include <string.h>

/* A page is closed once it has this many counters, and several times as many as series. */
enum {
    PAGE_COUNTERS = 512,
    COUNTERS_PER_SERIES = 6,
};

typedef struct {
    cw_dataset *dataset;
    cw_symbols *symbols;
    cw_write *write;
    cw_counter_page page;
    cw_counter *next, *end; /* The arrivals that are still to be filed in this chain. */
} filer;

static bool is_too_long(const filer *f, cw_symbol text)
{
    return text != CW_NULL && strlen(cw_symbols_text(f->symbols, text)) > CW_MAX_COUNTER_NAME_SIZE;
}

static const char *refusal(const filer *f, cw_map *known, const cw_counter *counter)
{
    cw_series_key key = cw_series_key_of(counter);
    if (is_too_long(f, counter->name) || is_too_long(f, counter->unit) ||
        is_too_long(f, counter->set))
        return "past the limit of 1024 bytes in a counter's name";
    if (known->items.count >= CW_MAX_COUNTER_NAMES && !cw_map_find(known, &key))
        return "past the limit of 1024 counters";
    cw_map_insert(known, &key, NULL);
    return NULL;
}

/* The page at hand must be the chain's last, which knows all its series. */
static void drop_excess(filer *f)
{
    cw_map known = CW_MAP(cw_series_key, CW_SERIES_KEY_WORDS);
    CW_EACH (const cw_series, series, &f->page.series.items)
        cw_map_insert(&known, &series->key, NULL);
    CW_EACH (const cw_counter, counter, &f->page.counters) {
        cw_series_key key = cw_series_key_of(counter);
        cw_map_insert(&known, &key, NULL);
    }
    cw_counter *kept = f->next;
    for (const cw_counter *counter = f->next; counter < f->end; counter++) {
        const char *reason = refusal(f, &known, counter);
        if (reason) {
            cw_lost *lost = cw_catalog_lost(&f->dataset->catalog, counter->rank, 0, reason);
            lost->count++;
            cw_catalog_touch(&f->dataset->catalog, lost);
        } else {
            *kept++ = *counter;
        }
    }
    f->end = kept;
    cw_map_free(&known);
}

/* Returns whether the page has changed, for a live snapshot may well repeat the one before. Those
 * from before the page have expired. They are cumulative, so later ones have their totals. */
static bool take_arrivals(filer *f)
{
    cw_counter_page *page = &f->page;
    while (f->next < f->end && f->next->start_ns < page->from_ns)
        f->next++;
    const cw_counter *stored = page->counters.items;
    size_t count = page->counters.count, settled = count;
    while (settled && f->next < f->end && stored[settled - 1].start_ns >= f->next->start_ns)
        settled--;
    cw_array tail = {0};
    for (size_t i = settled; i < count; i++)
        *CW_PUSH(&tail, cw_counter) = stored[i];
    while (f->next < f->end && (page->until_ns == CW_NULL || f->next->start_ns < page->until_ns))
        *CW_PUSH(&tail, cw_counter) = *f->next++;
    cw_counters_order(&tail);
    size_t size = tail.count * sizeof *stored;
    bool is_changed = settled + tail.count != count ||
                      (tail.count && memcmp(tail.items, stored + settled, size) != 0);
    if (is_changed) {
        page->counters.count = settled;
        CW_EACH (const cw_counter, counter, &tail)
            *CW_PUSH(&page->counters, cw_counter) = *counter;
        page->arrived_ns = f->dataset->holding.is.heard_ns;
    }
    cw_array_free(&tail);
    return is_changed;
}

/* How many of the counters make a page. It ends between two snapshots. */
static size_t page_length(const cw_counter *counters, size_t count, size_t series)
{
    size_t length = (size_t)cw_max(PAGE_COUNTERS, (int64_t)(COUNTERS_PER_SERIES * series));
    while (length < count && counters[length].start_ns == counters[length - 1].start_ns)
        length++;
    return length < count ? length : count;
}

/* Writes the page, as several if it has grown too large, and leaves its series as at its end. */
static void put_page(filer *f)
{
    cw_counter_page *page = &f->page;
    cw_counter *counters = page->counters.items;
    for (size_t done = 0, total = page->counters.count; done < total;) {
        size_t end = done + page_length(counters + done, total - done, page->series.items.count);
        cw_counter_page part = *page;
        part.counters = (cw_array){counters + done, end - done};
        part.from_ns = done ? counters[done].start_ns : page->from_ns;
        part.until_ns = end < total ? counters[end].start_ns : page->until_ns;
        part.bytes = done ? 0 : page->bytes;
        cw_counter_page_put(f->dataset, &part, f->symbols, f->write);
        while (done < end && part.until_ns != CW_NULL)
            done += cw_series_fold(&page->series, counters + done, end - done);
        done = end;
    }
}

static bool are_same(const cw_map *a, const cw_map *b)
{
    CW_EACH (const cw_series, series, &a->items) {
        const cw_series *other = cw_map_find(b, series);
        if (!other || memcmp(series, other, sizeof *series) != 0)
            return false;
    }
    return a->items.count == b->items.count;
}

/* Late counters may change how later pages begin, so those are redone until one begins as before.
 */
static cw_error *file_from_page(filer *f)
{
    for (bool is_changed = take_arrivals(f); is_changed; is_changed |= take_arrivals(f)) {
        put_page(f);
        if (f->page.until_ns == CW_NULL)
            return NULL;
        cw_map ending = f->page.series;
        f->page.series = CW_SERIES_MAP;
        cw_error *error = cw_counter_page_load(f->dataset, f->page.until_ns, &f->page, f->symbols);
        is_changed = !are_same(&ending, &f->page.series);
        cw_map_free(&f->page.series);
        f->page.series = ending;
        CW_TRY(error);
    }
    return NULL;
}

static cw_error *file_chain(filer *f)
{
    cw_counter_page *page = &f->page;
    page->rank = f->next->rank;
    int64_t last_ns = f->next->start_ns == CW_NULL ? CW_TIMELESS_PAGE : INT64_MAX;
    CW_TRY(cw_counter_page_load(f->dataset, last_ns, page, f->symbols));
    drop_excess(f);
    while (f->next < f->end) {
        int64_t time_ns = f->next->start_ns;
        if (time_ns < page->from_ns || (page->until_ns != CW_NULL && time_ns >= page->until_ns))
            CW_TRY(cw_counter_page_load(f->dataset, time_ns, page, f->symbols));
        CW_TRY(file_from_page(f));
    }
    return NULL;
}

static bool share_chain(const cw_counter *a, const cw_counter *b)
{
    return a->rank == b->rank && (a->start_ns == CW_NULL) == (b->start_ns == CW_NULL);
}

cw_error *cw_file_counters(cw_dataset *dataset, cw_array *counters, cw_symbols *symbols,
                           cw_write *write)
{
    cw_counters_order(counters);
    filer f = {dataset, symbols, write, cw_counter_page_new(0, CW_FIRST_PAGE)};
    cw_counter *all = counters->items;
    cw_error *error = NULL;
    for (size_t first = 0, end = 0; first < counters->count && !error; first = end) {
        while (end < counters->count && share_chain(&all[first], &all[end]))
            end++;
        f.next = all + first;
        f.end = all + end;
        error = file_chain(&f);
    }
    cw_counter_page_free(&f.page);
    cw_array_free(counters);
    return error;
}
