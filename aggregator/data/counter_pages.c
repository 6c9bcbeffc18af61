#include "aggregator/data/counter_pages.h"

#include "common/memory.h"

/* A series is a row in each of the first four tables. */
enum {
    RESETS,
    FIRST,
    KEPT,
    LAST,
    COUNTERS,
    TABLES,
    FIRST_TAG = 60,
};

CW_SCHEMA(cw_resets_schema, int64_t, "resets", FIRST_TAG + RESETS, 0, {"resets", 1});

typedef struct {
    cw_schema schemas[TABLES];
    cw_array rows[COUNTERS];
    cw_block_table tables[TABLES];
} layout;

static void lay_out(layout *l, cw_array *counters)
{
    for (uint32_t i = 0; i < TABLES; i++) {
        l->schemas[i] = i == RESETS ? cw_resets_schema : *cw_kind_schema(CW_COUNTER);
        l->schemas[i].tag = FIRST_TAG + i;
        l->tables[i] = (cw_block_table){&l->schemas[i], i == COUNTERS ? counters : &l->rows[i]};
    }
}

static void free_layout(layout *l)
{
    for (size_t i = 0; i < CW_COUNT(l->rows); i++)
        cw_array_free(&l->rows[i]);
}

cw_counter_page cw_counter_page_new(int64_t rank, int64_t from_ns)
{
    return (cw_counter_page){rank, from_ns, CW_NULL, CW_NULL, 0, CW_SERIES_MAP};
}

void cw_counter_page_free(cw_counter_page *page)
{
    cw_map_free(&page->series);
    cw_array_free(&page->counters);
}

typedef struct {
    cw_counter_page *page;
    cw_symbols *symbols; /* NULL to read the head alone. */
} loader;

static cw_error *damaged(void)
{
    return cw_error_new(CW_FAILED, "a stored page of counters is damaged");
}

static cw_error *gather_series(const layout *l, cw_map *all)
{
    size_t count = l->rows[RESETS].count;
    if (l->rows[FIRST].count != count || l->rows[KEPT].count != count ||
        l->rows[LAST].count != count)
        return damaged();
    for (size_t i = 0; i < count; i++) {
        const cw_counter *last = CW_AT(&l->rows[LAST], cw_counter, i);
        cw_series series = {.key = cw_series_key_of(last),
                            .resets = *CW_AT(&l->rows[RESETS], int64_t, i),
                            .first = *CW_AT(&l->rows[FIRST], cw_counter, i),
                            .last = *last,
                            .kept = *CW_AT(&l->rows[KEPT], cw_counter, i)};
        *(cw_series *)cw_map_insert(all, &series, NULL) = series;
    }
    return NULL;
}

static cw_error *decode(void *context, const cw_key *key, const void *value, size_t size)
{
    const loader *to = context;
    cw_counter_page *page = to->page;
    cw_cursor cursor = cw_cursor_over(value, size);
    page->rank = key->part[1];
    page->from_ns = key->part[2];
    page->until_ns = cw_get_signed(&cursor);
    page->arrived_ns = cw_get_signed(&cursor);
    page->bytes = cw_entry_bytes(size);
    if (cursor.failed || (page->until_ns != CW_NULL && page->until_ns <= page->from_ns))
        return damaged();
    if (!to->symbols)
        return NULL;
    layout l = {0};
    lay_out(&l, &page->counters);
    size_t left = cw_cursor_left(&cursor);
    cw_error *error = cw_block_decode((const char *)value + size - left, left, CW_TRUSTED, l.tables,
                                      TABLES, to->symbols);
    if (!error)
        error = gather_series(&l, &page->series);
    free_layout(&l);
    return error;
}

static cw_key_range pages_between(const cw_dataset *dataset, int64_t rank, int64_t first_ns,
                                  int64_t last_ns)
{
    return cw_keys_between(CW_KEY(CW_KEY_COUNTERS, dataset->attempt, rank), 2, first_ns, last_ns);
}

cw_error *cw_counter_page_load(const cw_dataset *dataset, int64_t time_ns, cw_counter_page *page,
                               cw_symbols *symbols)
{
    int64_t rank = page->rank, lowest_ns = time_ns == CW_NULL ? CW_TIMELESS_PAGE : CW_FIRST_PAGE;
    cw_counter_page_free(page);
    *page = cw_counter_page_new(rank, lowest_ns);
    loader to = {page, symbols};
    CW_TRY(cw_read_last(dataset->reader, pages_between(dataset, rank, lowest_ns, time_ns), decode,
                        &to));
    if (page->bytes || time_ns == CW_NULL)
        return NULL;
    return cw_read_first(dataset->reader, pages_between(dataset, rank, time_ns, INT64_MAX), decode,
                         &to);
}

void cw_counter_page_put(cw_dataset *dataset, const cw_counter_page *page,
                         const cw_symbols *symbols, cw_write *write)
{
    cw_array counters = page->counters, value = {0};
    layout l = {0};
    lay_out(&l, &counters);
    CW_EACH (const cw_series, series, &page->series.items) {
        *CW_PUSH(&l.rows[RESETS], int64_t) = series->resets;
        *CW_PUSH(&l.rows[FIRST], cw_counter) = series->first;
        *CW_PUSH(&l.rows[KEPT], cw_counter) = series->kept;
        *CW_PUSH(&l.rows[LAST], cw_counter) = series->last;
    }
    cw_put_signed(&value, page->until_ns);
    cw_put_signed(&value, page->arrived_ns);
    cw_block_encode(l.tables, TABLES, symbols, &value);
    cw_write_put(write, CW_KEY(CW_KEY_COUNTERS, dataset->attempt, page->rank, page->from_ns),
                 &value);
    dataset->holding.is.summary_bytes += cw_entry_bytes(value.count) - page->bytes;
    cw_array_free(&value);
    free_layout(&l);
}

cw_error *cw_counters_next_rank(const cw_dataset *dataset, int64_t rank, int64_t *found)
{
    cw_counter_page head = {.rank = CW_NULL};
    cw_key_range rest =
        cw_keys_between(CW_KEY(CW_KEY_COUNTERS, dataset->attempt), 1, rank, INT64_MAX);
    cw_error *error = cw_read_first(dataset->reader, rest, decode, &(loader){&head});
    *found = head.rank;
    return error;
}

static cw_error *expire_rank(cw_dataset *dataset, int64_t rank, int64_t arrived_by_ns,
                             int64_t *bytes, cw_write *write, int64_t *oldest_ns)
{
    for (int64_t from_ns = CW_FIRST_PAGE;;) {
        cw_counter_page head = cw_counter_page_new(rank, from_ns);
        CW_TRY(cw_read_first(dataset->reader, pages_between(dataset, rank, from_ns, INT64_MAX),
                             decode, &(loader){&head}));
        if (head.until_ns == CW_NULL)
            return NULL;
        if (head.arrived_ns > arrived_by_ns || *bytes <= 0) {
            *oldest_ns = cw_min(*oldest_ns, head.arrived_ns);
            return NULL;
        }
        cw_write_delete(write, CW_KEY(CW_KEY_COUNTERS, dataset->attempt, rank, head.from_ns));
        dataset->holding.is.summary_bytes -= head.bytes;
        *bytes -= head.bytes;
        from_ns = head.until_ns;
    }
}

cw_error *cw_counters_expire(cw_dataset *dataset, int64_t arrived_by_ns, int64_t bytes,
                             cw_write *write, int64_t *oldest_ns)
{
    *oldest_ns = CW_NULL;
    for (int64_t rank = 0;; rank++) {
        CW_TRY(cw_counters_next_rank(dataset, rank, &rank));
        if (rank == CW_NULL)
            return NULL;
        CW_TRY(expire_rank(dataset, rank, arrived_by_ns, &bytes, write, oldest_ns));
    }
}
