#include "aggregator/data/chunks.h"

#include <string.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/analysis/order.h"
#include "proto/varint.h"

enum {
    PART_RECORDS = 1 << 18, /* About 60 MB of operations. A rank that has more is cut by time, */
    STRETCH_RECORDS = PART_RECORDS / 4,
    SAMPLE_GAP = 64, /* at moments chosen from every so many of its records. */
    SMALL_CHUNK_RECORDS = 512,
    MOST_MERGED_RECORDS = 1 << 15, /* A wide window may have half as many. */
};

static cw_key_range keys_of_window(const cw_dataset *dataset, int64_t band, int64_t slice)
{
    return cw_keys_under(CW_KEY(CW_KEY_CHUNK, dataset->attempt, slice, band), 3);
}

void cw_chunk_put(cw_dataset *dataset, int64_t band, int64_t slice, int64_t number,
                  const cw_records *records, const cw_symbols *symbols, cw_write *write)
{
    size_t counts[CW_BAND_RANKS] = {0};
    for (int kind = 0; kind < CW_KIND_COUNT; kind++)
        cw_count_by_rank(records, kind, counts);
    cw_array value = {0};
    for (size_t i = 0; i < CW_BAND_RANKS; i++)
        cw_put_varint(&value, counts[i]);
    cw_records named = *records;
    named.symbols = *symbols;
    cw_records_encode(&named, &value);
    cw_write_put(write, CW_KEY(CW_KEY_CHUNK, dataset->attempt, slice, band, number), &value);
    dataset->holding.is.chunk_bytes += cw_entry_bytes(value.count);
    cw_array_free(&value);
}

typedef struct {
    cw_held *held;
    cw_write *write;
    int64_t bytes;
} scales;

static cw_error *weigh_chunk(void *context, const cw_key *key, const void *value, size_t size)
{
    scales *s = context;
    s->bytes += cw_entry_bytes(size);
    if (!s->write)
        return NULL;
    cw_write_delete(s->write, *key);
    s->held->chunk_bytes -= cw_entry_bytes(size);
    cw_cursor cursor = cw_cursor_over(value, size);
    for (size_t i = 0; i < CW_BAND_RANKS; i++)
        s->held->expired_records += (int64_t)cw_get_varint(&cursor);
    return NULL;
}

cw_error *cw_chunks_weigh(cw_dataset *dataset, cw_range slices, cw_write *write, int64_t *bytes)
{
    scales s = {&dataset->holding.is, write, 0};
    cw_key all = CW_KEY(CW_KEY_CHUNK, dataset->attempt);
    cw_error *error = cw_scan(
        dataset->reader, cw_keys_between(all, 1, slices.first, slices.end - 1), weigh_chunk, &s);
    *bytes = s.bytes;
    return error;
}

typedef struct {
    bool exists;
    int64_t slice, band;
} found_window;

static cw_error *note_window(void *found, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    *(found_window *)found = (found_window){true, key->part[1], key->part[2]};
    return NULL;
}

/* Leaps from slice to slice, over the chunks of other bands. */
static cw_error *find_slice(const cw_dataset *dataset, int64_t band, int64_t first, int64_t last,
                            cw_scope scope, int64_t *slice)
{
    *slice = CW_NULL;
    while (first <= last) {
        found_window found = {0};
        cw_key_range range = {keys_of_window(dataset, band, first).first,
                              keys_of_window(dataset, band, last).last};
        CW_TRY(cw_read_scope(dataset->reader, range, scope, note_window, &found));
        if (!found.exists || found.band == band) {
            *slice = found.exists ? found.slice : CW_NULL;
            break;
        }
        if (scope == CW_SCOPE_FIRST)
            first = found.slice + (found.band > band);
        else
            last = found.slice - (found.band < band);
    }
    return NULL;
}

cw_error *cw_chunks_next_slice(const cw_dataset *dataset, int64_t band, int64_t first,
                               int64_t *slice)
{
    return find_slice(dataset, band, first, INT64_MAX, CW_SCOPE_FIRST, slice);
}

cw_error *cw_chunks_last_slice(const cw_dataset *dataset, int64_t band, int64_t first, int64_t last,
                               int64_t *slice)
{
    return find_slice(dataset, band, first, last, CW_SCOPE_LAST, slice);
}

typedef struct {
    uint32_t ranks;
    size_t offset, size;       /* Of its block in `blocks`. */
    int64_t first_ns, last_ns; /* Of the starts of the rank that is being cut by time. */
} chunk;

/* A window's chunks, still compressed. */
typedef struct {
    uint32_t wanted;
    cw_array chunks, blocks;
    uint64_t counts[CW_BAND_RANKS];
} fetched;

static cw_error *fetch_chunk(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    fetched *window = context;
    cw_cursor cursor = cw_cursor_over(value, size);
    uint32_t ranks = 0;
    for (size_t i = 0; i < CW_BAND_RANKS; i++) {
        uint64_t count = cw_get_varint(&cursor);
        window->counts[i] += count;
        ranks |= (uint32_t)(count > 0) << i;
    }
    if (ranks & window->wanted) {
        *CW_PUSH(&window->chunks, chunk) =
            (chunk){ranks, window->blocks.count, cw_cursor_left(&cursor), CW_NULL, INT64_MAX};
        cw_array_append(&window->blocks, cursor.at, cw_cursor_left(&cursor));
    }
    return NULL;
}

static bool meets(cw_window_part part, int64_t first_ns, int64_t last_ns)
{
    return last_ns >= part.from_ns && (part.until_ns == CW_NULL || first_ns < part.until_ns);
}

/* Removes other parts' records from those at `first` and after. */
static void keep_part(cw_records *records, cw_kind kind, size_t first, cw_window_part part)
{
    size_t kept = first;
    for (size_t i = first; i < records->of[kind].count; i++) {
        const cw_record *record = cw_records_at(records, kind, i);
        if (part.ranks >> record->rank % CW_BAND_RANKS & 1 &&
            meets(part, record->start_ns, record->start_ns))
            memmove(cw_records_at(records, kind, kept++), record,
                    cw_row_size(cw_kind_schema(kind)));
    }
    records->of[kind].count = kept;
}

static cw_error *decode_chunk(const fetched *window, const chunk *stored, cw_window_part part,
                              cw_records *records)
{
    cw_records before = *records;
    CW_TRY(cw_records_decode(CW_AT(&window->blocks, char, stored->offset), stored->size, CW_TRUSTED,
                             records));
    bool is_stretch = part.from_ns != CW_NULL || part.until_ns != CW_NULL;
    for (int kind = 0; kind < CW_KIND_COUNT && (is_stretch || stored->ranks & ~part.ranks); kind++)
        keep_part(records, kind, before.of[kind].count, part);
    return NULL;
}

typedef struct {
    fetched window;
    cw_records records;
    cw_part_fn *visit;
    void *context;
} reading;

static cw_error *visit_part(reading *r, cw_window_part part)
{
    cw_records_clear(&r->records);
    CW_EACH (const chunk, stored, &r->window.chunks) {
        if (stored->ranks & part.ranks && meets(part, stored->first_ns, stored->last_ns))
            CW_TRY(decode_chunk(&r->window, stored, part, &r->records));
    }
    return r->visit(r->context, part, &r->records);
}

/* Also notes each chunk's span, so that a stretch decodes only those that it needs. */
static cw_error *sample_starts(reading *r, cw_window_part rank, cw_array *starts)
{
    size_t seen = 0;
    CW_EACH (chunk, stored, &r->window.chunks) {
        if (!(stored->ranks & rank.ranks))
            continue;
        cw_records_clear(&r->records);
        CW_TRY(decode_chunk(&r->window, stored, rank, &r->records));
        stored->first_ns = INT64_MAX;
        stored->last_ns = CW_NULL;
        for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
            for (size_t i = 0; i < r->records.of[kind].count; i++) {
                int64_t start_ns = cw_records_at(&r->records, kind, i)->start_ns;
                stored->first_ns = start_ns < stored->first_ns ? start_ns : stored->first_ns;
                stored->last_ns = cw_max(stored->last_ns, start_ns);
                if (seen++ % SAMPLE_GAP == 0)
                    *CW_PUSH(starts, int64_t) = start_ns;
            }
        }
    }
    return NULL;
}

static cw_error *visit_stretches(reading *r, cw_window_part part)
{
    enum {
        STRIDE = STRETCH_RECORDS / SAMPLE_GAP
    };
    cw_array starts = {0};
    cw_error *error = sample_starts(r, part, &starts);
    cw_array_sort(&starts, sizeof(int64_t), cw_by_integer);
    for (size_t i = STRIDE; i < starts.count && !error; i += STRIDE) {
        part.until_ns = *CW_AT(&starts, int64_t, i);
        if (part.until_ns > part.from_ns)
            error = visit_part(r, part);
        part.from_ns = part.until_ns;
    }
    cw_array_free(&starts);
    part.until_ns = CW_NULL;
    return error ? error : visit_part(r, part);
}

static cw_error *visit_ranks(reading *r, uint32_t ranks)
{
    cw_window_part part = {ranks, CW_NULL, CW_NULL};
    uint64_t count = 0;
    for (size_t i = 0; i < CW_BAND_RANKS; i++)
        count += ranks >> i & 1 ? r->window.counts[i] : 0;
    if (count > PART_RECORDS)
        return visit_stretches(r, part);
    /* Most records are operations, and growing by steps would copy them again and again. */
    cw_records_clear(&r->records);
    cw_array_reserve(&r->records.of[CW_OP], sizeof(cw_op), count + CW_BAND_RANKS);
    return visit_part(r, part);
}

static uint32_t next_part(const fetched *window, uint32_t left)
{
    uint32_t part = 0;
    uint64_t total = 0;
    for (size_t i = 0; i < CW_BAND_RANKS; i++) {
        if (!(left >> i & 1))
            continue;
        if (part && total + window->counts[i] > PART_RECORDS)
            break;
        total += window->counts[i];
        part |= UINT32_C(1) << i;
    }
    return part;
}

cw_error *cw_chunks_read(cw_dataset *dataset, int64_t band, int64_t slice, uint32_t ranks,
                         cw_part_fn *visit, void *context)
{
    reading r = {.window.wanted = ranks, .visit = visit, .context = context};
    cw_key_range range = keys_of_window(dataset, band, slice);
    cw_error *error = cw_scan(dataset->reader, range, fetch_chunk, &r.window);
    if (dataset->counters)
        dataset->counters->raw_chunks_read_by_queries += (int64_t)r.window.chunks.count;
    for (uint32_t left = ranks, part; left && !error; left &= ~part) {
        part = next_part(&r.window, left);
        error = visit_ranks(&r, part);
    }
    cw_records_free(&r.records);
    cw_array_free(&r.window.chunks);
    cw_array_free(&r.window.blocks);
    return error;
}

typedef struct {
    cw_array keys;
    int64_t bytes;
    uint64_t count; /* Of records. */
} window_census;

static cw_error *count_chunk(void *context, const cw_key *key, const void *value, size_t size)
{
    window_census *census = context;
    *CW_PUSH(&census->keys, cw_key) = *key;
    census->bytes += cw_entry_bytes(size);
    cw_cursor cursor = cw_cursor_over(value, size);
    for (size_t i = 0; i < CW_BAND_RANKS; i++)
        census->count += cw_get_varint(&cursor);
    return NULL;
}

static cw_error *copy_by_rank(void *merged, cw_window_part part, cw_records *records)
{
    (void)part;
    cw_symbols_copy_all(&((cw_records *)merged)->symbols, &records->symbols);
    for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
        size_t size = cw_row_size(cw_kind_schema(kind)), count = records->of[kind].count;
        size_t next[CW_BAND_RANKS + 1] = {0};
        const char *rows = records->of[kind].items;
        cw_count_by_rank(records, kind, next + 1);
        for (size_t i = 1; i < CW_BAND_RANKS; i++)
            next[i] += next[i - 1];
        char *copies = count ? cw_array_grow(&((cw_records *)merged)->of[kind], size, count) : NULL;
        for (size_t i = 0; i < count; i++) {
            const cw_record *record = (const cw_record *)(rows + i * size);
            memcpy(copies + next[record->rank % CW_BAND_RANKS]++ * size, record, size);
        }
    }
    return NULL;
}

cw_error *cw_chunks_merge_small(cw_dataset *dataset, int64_t band, int64_t slice, cw_write *write)
{
    window_census census = {0};
    cw_records merged = {0};
    cw_key_range range = keys_of_window(dataset, band, slice);
    cw_error *error = cw_scan(dataset->reader, range, count_chunk, &census);
    bool is_worthwhile = census.keys.count > 1 && census.count <= MOST_MERGED_RECORDS &&
                         census.count / census.keys.count < SMALL_CHUNK_RECORDS;
    if (!error && is_worthwhile)
        error = cw_chunks_read(dataset, band, slice, CW_ALL_RANKS, copy_by_rank, &merged);
    if (!error && is_worthwhile) {
        for (size_t i = 1; i < census.keys.count; i++)
            cw_write_delete(write, *CW_AT(&census.keys, cw_key, i));
        dataset->holding.is.chunk_bytes -= census.bytes;
        cw_chunk_put(dataset, band, slice, CW_AT(&census.keys, cw_key, 0)->part[3], &merged,
                     &merged.symbols, write);
    }
    cw_records_free(&merged);
    cw_array_free(&census.keys);
    return error;
}

static cw_error *find_page(void *cache, const cw_match_key *key, const cw_match_page **page)
{
    return cw_match_cache_find(cache, key, false, (cw_match_page **)page);
}

typedef struct {
    const cw_window *window;
    cw_carry between; /* From one stretch of a rank to the next. */
} analysis;

static cw_error *analyse_part(void *context, cw_window_part part, cw_records *records)
{
    analysis *a = context;
    cw_window window = *a->window;
    cw_carry out = {0};
    if (part.from_ns != CW_NULL)
        window.carried_in = &a->between;
    if (part.until_ns != CW_NULL)
        window.carried_out = &out;
    cw_error *error = cw_window_analyse(&window, part, records);
    cw_carry_free(&a->between);
    a->between = out;
    return error;
}

cw_error *cw_chunks_analyse(cw_dataset *dataset, cw_window window, uint32_t ranks)
{
    window.catalog = &dataset->catalog;
    window.find_page = find_page;
    window.pages = &dataset->matches;
    window.evictions = &dataset->matches.evictions;
    analysis a = {.window = &window};
    cw_error *error = cw_chunks_read(dataset, window.band, window.slice, ranks, analyse_part, &a);
    cw_carry_free(&a.between);
    return error;
}

cw_error *cw_note_slice(void *slice, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    *(int64_t *)slice = key->part[2];
    return NULL;
}
