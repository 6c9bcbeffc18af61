#include "aggregator/ingest/marks.h"

enum {
    ADDITIONS_PER_FOLD = 64, /* For each source, on average. */
    MAX_JOURNAL_ENTRIES = 4096,
    MAX_CACHED_SOURCES = 1 << 18,
};

typedef struct {
    int64_t source;
    cw_array ranges;
    bool is_unfolded, is_forgotten;
} source_marks;

void cw_marks_init(cw_marks *marks, cw_reader *reader, const cw_counters *counters)
{
    *marks = (cw_marks){.reader = reader,
                        .counters = counters,
                        .forgettings = -1,
                        .sources = CW_MAP(source_marks, 1)};
}

void cw_marks_free(cw_marks *marks)
{
    CW_EACH (source_marks, each, &marks->sources.items)
        cw_array_free(&each->ranges);
    cw_map_free(&marks->sources);
    cw_array_free(&marks->unfolded);
    cw_array_free(&marks->journal);
    cw_array_free(&marks->prepared);
    cw_array_free(&marks->forgotten);
    cw_marks_init(marks, marks->reader, marks->counters);
}

static cw_error *decode_ranges(void *ranges, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    cw_cursor cursor = cw_cursor_over(value, size);
    cw_ranges_decode(&cursor, ranges);
    return NULL;
}

static cw_error *extend(cw_marks *marks, int64_t source, const cw_array *ranges, cw_array *fresh,
                        int64_t *missing)
{
    source_marks *known = cw_map_find(&marks->sources, &source);
    if (!known) {
        cw_array stored = {0};
        CW_TRY(cw_read(marks->reader, CW_KEY(CW_KEY_MARKS, source), decode_ranges, &stored));
        known = cw_map_insert(&marks->sources, &source, NULL);
        known->ranges = stored;
    }
    CW_EACH (const cw_range, range, ranges)
        cw_ranges_add(&known->ranges, *range, fresh);
    *missing = cw_ranges_missing(&known->ranges);
    if (fresh->count && !known->is_unfolded) {
        known->is_unfolded = true;
        *CW_PUSH(&marks->unfolded, int64_t) = source;
    }
    marks->additions += fresh->count > 0;
    return NULL;
}

static cw_error *replay_entry(void *context, const cw_key *key, const void *value, size_t size)
{
    cw_marks *marks = context;
    *CW_PUSH(&marks->journal, int64_t) = key->part[0];
    cw_array ranges = {0}, fresh = {0};
    cw_error *error = NULL;
    cw_cursor cursor = cw_cursor_over(value, size);
    while (cw_cursor_left(&cursor) && !cursor.failed && !error) {
        int64_t source = cw_get_signed(&cursor), missing;
        cw_ranges_decode(&cursor, &ranges);
        fresh.count = 0;
        error = extend(marks, source, &ranges, &fresh, &missing);
    }
    cw_array_free(&ranges);
    cw_array_free(&fresh);
    return error;
}

static cw_error *forget(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    cw_marks *marks = context;
    source_marks *known = cw_map_insert(&marks->sources, &key->part[0], NULL);
    if (!known->is_forgotten) {
        known->is_forgotten = true;
        known->ranges.count = 0;
        *CW_PUSH(&marks->forgotten, int64_t) = known->source;
    }
    return NULL;
}

cw_error *cw_marks_add(cw_marks *marks, int64_t source, const cw_array *ranges, cw_array *fresh,
                       int64_t *missing)
{
    if (!marks->is_loaded) {
        cw_key_range journal = cw_keys_under(CW_KEY(CW_KEY_MARKS_JOURNAL, 0), 0);
        CW_TRY(cw_scan(marks->reader, journal, replay_entry, marks));
        marks->is_loaded = true;
    }
    int64_t forgettings = marks->counters->forgettings;
    if (forgettings != marks->forgettings)
        CW_TRY(
            cw_scan(marks->reader, cw_keys_under(CW_KEY(CW_KEY_FORGOTTEN, 0), 0), forget, marks));
    marks->forgettings = forgettings;
    CW_TRY(extend(marks, source, ranges, fresh, missing));
    if (fresh->count) {
        cw_put_signed(&marks->prepared, source);
        cw_ranges_encode(fresh, &marks->prepared);
    }
    return NULL;
}

const cw_array *cw_marks_peek(const cw_marks *marks, int64_t source)
{
    static const cw_array none;
    const source_marks *known = cw_map_find(&marks->sources, &source);
    return known ? &known->ranges : &none;
}

static void fold(cw_marks *marks, cw_write *write)
{
    CW_EACH (const int64_t, source, &marks->forgotten) {
        cw_write_delete(write, CW_KEY(CW_KEY_MARKS, *source));
        cw_write_delete(write, CW_KEY(CW_KEY_FORGOTTEN, *source));
    }
    cw_array value = {0};
    CW_EACH (const int64_t, source, &marks->unfolded) {
        source_marks *known = cw_map_find(&marks->sources, source);
        value.count = 0;
        cw_ranges_encode(&known->ranges, &value);
        if (known->ranges.count)
            cw_write_put(write, CW_KEY(CW_KEY_MARKS, *source), &value);
        known->is_unfolded = false;
    }
    cw_array_free(&value);
    CW_EACH (const int64_t, number, &marks->journal)
        cw_write_delete(write, CW_KEY(CW_KEY_MARKS_JOURNAL, *number));
    marks->unfolded.count = marks->journal.count = marks->additions = 0;
    if (marks->sources.items.count > MAX_CACHED_SOURCES || marks->forgotten.count)
        cw_marks_free(marks);
}

void cw_marks_put(cw_marks *marks, int64_t number, cw_write *write)
{
    if (!marks->prepared.count)
        return;
    if (marks->forgotten.count || marks->additions >= ADDITIONS_PER_FOLD * marks->unfolded.count ||
        marks->journal.count >= MAX_JOURNAL_ENTRIES) {
        fold(marks, write);
    } else {
        cw_write_put(write, CW_KEY(CW_KEY_MARKS_JOURNAL, number), &marks->prepared);
        *CW_PUSH(&marks->journal, int64_t) = number;
    }
    marks->prepared.count = 0;
}
