#include "aggregator/data/chunks.h"

#include <string.h>

#include "aggregator/analysis/grid.h"
#include "proto/varint.h"

/* About 90 MB of operations. One rank's records are never split. */
enum {
    PART_RECORDS = 1 << 19
};

void cw_chunk_put(cw_key key, const cw_records *records, const cw_symbols *symbols, cw_write *write)
{
    uint64_t counts[CW_BAND_RANKS] = {0};
    for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
        size_t size = cw_row_size(cw_kind_schema(kind));
        const char *row = records->of[kind].items;
        for (size_t i = 0; i < records->of[kind].count; i++, row += size)
            counts[((const cw_record *)row)->rank % CW_BAND_RANKS]++;
    }
    cw_array value = {0};
    for (size_t i = 0; i < CW_BAND_RANKS; i++)
        cw_put_varint(&value, counts[i]);
    cw_records with_text = *records;
    with_text.symbols = *symbols;
    cw_records_encode(&with_text, &value);
    cw_write_put(write, key, &value);
    cw_array_free(&value);
}

typedef struct {
    uint32_t ranks;
    size_t offset, size; /* Of its block in `blocks`. */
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
            (chunk){ranks, window->blocks.count, cw_cursor_left(&cursor)};
        cw_array_append(&window->blocks, cursor.at, cw_cursor_left(&cursor));
    }
    return NULL;
}

/* Removes other ranks' records from those at `first` and after. */
static void keep_ranks(cw_records *records, cw_kind kind, size_t first, uint32_t ranks)
{
    size_t kept = first;
    for (size_t i = first; i < records->of[kind].count; i++) {
        const cw_record *record = cw_records_at(records, kind, i);
        if (ranks >> record->rank % CW_BAND_RANKS & 1)
            memmove(cw_records_at(records, kind, kept++), record,
                    cw_row_size(cw_kind_schema(kind)));
    }
    records->of[kind].count = kept;
}

static cw_error *decode_part(const fetched *window, uint32_t ranks, cw_records *records)
{
    /* Most records are operations, and growing by steps would copy them again and again. */
    uint64_t count = 0;
    for (size_t i = 0; i < CW_BAND_RANKS; i++)
        count += ranks >> i & 1 ? window->counts[i] : 0;
    cw_array_reserve(&records->of[CW_OP], sizeof(cw_op), count + CW_BAND_RANKS);
    CW_EACH (const chunk, stored, &window->chunks) {
        if (!(stored->ranks & ranks))
            continue;
        cw_records before = *records;
        CW_TRY(cw_records_decode(CW_AT(&window->blocks, char, stored->offset), stored->size,
                                 CW_TRUSTED, records));
        for (int kind = 0; kind < CW_KIND_COUNT && stored->ranks & ~ranks; kind++)
            keep_ranks(records, kind, before.of[kind].count, ranks);
    }
    return NULL;
}

static uint32_t next_part(const fetched *window, uint32_t left)
{
    uint32_t part = 0;
    uint64_t total = 0;
    for (size_t i = 0; i < CW_BAND_RANKS; i++) {
        if (!(left >> i & 1))
            continue;
        if (total && total + window->counts[i] > PART_RECORDS)
            break;
        total += window->counts[i];
        part |= UINT32_C(1) << i;
    }
    return part;
}

cw_error *cw_chunks_read(cw_dataset *dataset, int64_t band, int64_t slice, uint32_t ranks,
                         cw_part_fn *visit, void *context)
{
    fetched window = {.wanted = ranks};
    cw_key_range range = cw_keys_under(CW_KEY(CW_KEY_CHUNK, dataset->attempt, band, slice), 3);
    cw_error *error = cw_scan(dataset->reader, range, fetch_chunk, &window);
    if (dataset->counters)
        dataset->counters->raw_chunks_read_by_queries += (int64_t)window.chunks.count;
    cw_records records = {0};
    for (uint32_t left = ranks, part; left && !error; left &= ~part) {
        part = next_part(&window, left);
        cw_records_clear(&records);
        error = decode_part(&window, part, &records);
        if (!error)
            error = visit(context, part, &records);
    }
    cw_records_free(&records);
    cw_array_free(&window.chunks);
    cw_array_free(&window.blocks);
    return error;
}

static cw_error *find_page(void *cache, const cw_match_key *key, const cw_match_page **page)
{
    return cw_match_cache_find(cache, key, false, (cw_match_page **)page);
}

static cw_error *analyse_part(void *window, uint32_t ranks, cw_records *records)
{
    return cw_window_analyse(window, ranks, records);
}

cw_error *cw_chunks_analyse(cw_dataset *dataset, cw_window window, uint32_t ranks)
{
    window.catalog = &dataset->catalog;
    window.find_page = find_page;
    window.pages = &dataset->matches;
    return cw_chunks_read(dataset, window.band, window.slice, ranks, analyse_part, &window);
}
