#include "aggregator/ingest/staging.h"

#include <stdlib.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/data/chunks.h"
#include "common/memory.h"

/* A chunk is cut at this many records, while they are still in the processor's cache. */
enum {
    CHUNK_RECORDS = 2048,
    /* Kernels are small, and each chunk holds their names, which are many and long. */
    CHUNK_KERNELS = 16 * CHUNK_RECORDS,
    /* So many are put together when one is full, and their arrays are kept for the next. */
    FEW_WINDOWS = 64,
    TEXT_WEIGHT = 512,           /* A guess at its bytes, on the high side. */
    MOST_HELD_RECORDS = 1 << 17, /* In all windows. */
};

/* A window that has new records, or none and a changed summary all the same. */
typedef struct {
    int64_t band, slice;
    cw_records *records; /* Those that are in no chunk yet, or NULL. */
    bool has_records;
    uint32_t timed_ranks;            /* Those with a record that the detectors read, */
    int64_t first_ns[CW_BAND_RANKS]; /* and the earliest start of one. */
} staged_window;

typedef struct {
    int64_t band;
    int64_t first_slice;
} outdated_band;

void cw_staging_init(cw_filing *filing)
{
    filing->staged = CW_MAP(staged_window, 2);
    filing->last_staged = SIZE_MAX;
    filing->regrouped = CW_MAP(cw_symbol, 1);
    filing->outdated = CW_MAP(outdated_band, 1);
}

static void free_records(cw_records *records)
{
    if (records)
        cw_records_free(records);
    free(records);
}

void cw_staging_clear(cw_filing *filing)
{
    CW_EACH (staged_window, window, &filing->staged.items)
        free_records(window->records);
    CW_EACH (cw_records *, spare, &filing->spare_records)
        free_records(*spare);
    cw_array_free(&filing->spare_records);
    cw_array_free(&filing->holders);
    filing->held_records = 0;
    free(filing->known_calls);
    filing->known_calls = NULL;
    filing->last_staged = SIZE_MAX;
    cw_map_free(&filing->staged);
    cw_array_free(&filing->counters);
    cw_map_free(&filing->regrouped);
    cw_map_free(&filing->outdated);
    cw_records_free(&filing->incoming);
    filing->round = NULL;
    filing->has_records = filing->has_backlog = false;
}

static staged_window *window_at(cw_filing *filing, int64_t rank, int64_t slice)
{
    staged_window *windows = filing->staged.items.items;
    int64_t band = cw_band_of(rank);
    size_t last = filing->last_staged;
    if (last < filing->staged.items.count && windows[last].band == band &&
        windows[last].slice == slice)
        return &windows[last];
    staged_window *window = cw_map_insert(&filing->staged, (int64_t[]){band, slice}, NULL);
    filing->last_staged = (size_t)(window - (staged_window *)filing->staged.items.items);
    return window;
}

static void put_chunk(cw_filing *filing, const staged_window *window)
{
    cw_chunk_put(&filing->data, window->band, window->slice, filing->round->cursor.next_chunk++,
                 window->records, &filing->incoming.symbols, filing->round->write);
    cw_diagnosis_take(&filing->diagnosis, &filing->data, window->band, window->slice,
                      window->records, &filing->incoming.symbols);
    filing->held_records -= cw_records_count(window->records);
    cw_records_clear(window->records);
}

static int by_slice(const void *left, const void *right, void *windows)
{
    const staged_window *a = (staged_window *)windows + *(const size_t *)left;
    const staged_window *b = (staged_window *)windows + *(const size_t *)right;
    return a->slice != b->slice ? cw_compare(a->slice, b->slice) : cw_compare(a->band, b->band);
}

/* In the order of time, or the detectors would have to read them back. */
void cw_staging_put_chunks(cw_filing *filing)
{
    if (filing->holders.count)
        qsort_r(filing->holders.items, filing->holders.count, sizeof(size_t), by_slice,
                filing->staged.items.items);
    CW_EACH (const size_t, place, &filing->holders) {
        staged_window *window = CW_AT(&filing->staged.items, staged_window, *place);
        if (cw_records_count(window->records))
            put_chunk(filing, window);
        *CW_PUSH(&filing->spare_records, cw_records *) = window->records;
        window->records = NULL;
    }
    filing->holders.count = 0;
    for (cw_array *spares = &filing->spare_records; spares->count > FEW_WINDOWS;)
        free_records(*CW_AT(spares, cw_records *, --spares->count));
}

/* For the window that window_at() has just given. */
static void give_records(cw_filing *filing, staged_window *window)
{
    cw_array *spares = &filing->spare_records;
    window->records = spares->count ? *CW_AT(spares, cw_records *, --spares->count)
                                    : cw_alloc(sizeof *window->records);
    window->has_records = true;
    *CW_PUSH(&filing->holders, size_t) = filing->last_staged;
}

static void note_start(staged_window *window, cw_kind kind, const cw_record *record)
{
    int64_t place = record->rank % CW_BAND_RANKS;
    if (kind != CW_OP && kind != CW_STEP && kind != CW_TASK && kind != CW_COMPUTE)
        return;
    if (!(window->timed_ranks >> place & 1) || record->start_ns < window->first_ns[place])
        window->first_ns[place] = record->start_ns;
    window->timed_ranks |= UINT32_C(1) << place;
}

void cw_stage_record(cw_filing *filing, cw_kind kind, const cw_record *record, int64_t slice)
{
    staged_window *window = window_at(filing, record->rank, slice);
    if (!window->records)
        give_records(filing, window);
    if (kind == CW_OP)
        *CW_PUSH(&window->records->of[CW_OP], cw_op) = *(const cw_op *)record;
    else
        cw_records_copy(window->records, kind, record, NULL);
    note_start(window, kind, record);
    filing->held_records++;
    bool is_full =
        window->records->of[kind].count == (kind == CW_COMPUTE ? CHUNK_KERNELS : CHUNK_RECORDS);
    if (filing->held_records == MOST_HELD_RECORDS ||
        (is_full && filing->holders.count <= FEW_WINDOWS))
        cw_staging_put_chunks(filing);
    else if (is_full)
        put_chunk(filing, window);
}

void cw_stage_window(cw_filing *filing, int64_t rank, int64_t slice)
{
    if (slice >= filing->data.holding.is.raw_from)
        window_at(filing, rank, slice);
}

static void outdate(cw_filing *filing, int64_t rank, int64_t first_slice)
{
    bool added;
    outdated_band *band = cw_map_insert(&filing->outdated, &(int64_t){cw_band_of(rank)}, &added);
    if (added || first_slice < band->first_slice)
        band->first_slice = first_slice;
}

void cw_stage_rank(cw_filing *filing, int64_t rank)
{
    outdate(filing, rank, INT64_MIN);
    cw_diagnosis_note(&filing->diagnosis, rank, CW_NULL);
}

void cw_stage_group(cw_filing *filing, cw_symbol group)
{
    cw_map_insert(&filing->regrouped, &group, NULL);
}

cw_membership *cw_stage_membership(cw_filing *filing, cw_symbol group, int64_t rank)
{
    cw_catalog *catalog = &filing->data.catalog;
    size_t known = catalog->memberships.items.count;
    cw_membership *member = cw_catalog_membership(catalog, group, rank, &filing->incoming.symbols);
    if (catalog->memberships.items.count != known)
        cw_stage_group(filing, group);
    return member;
}

void cw_stage_origin(cw_filing *filing, int64_t *winner, const cw_record *record)
{
    if (record->origin <= *winner)
        return;
    if (*winner != CW_NULL)
        cw_stage_rank(filing, record->rank);
    *winner = record->origin;
    cw_catalog_touch(&filing->data.catalog, winner);
}

static cw_error *stage_analysed(void *filing, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    window_at(filing, key->part[1] * CW_BAND_RANKS, key->part[2]);
    return NULL;
}

static cw_error *stage_outdated(cw_filing *filing)
{
    const cw_catalog *catalog = &filing->data.catalog;
    CW_EACH (const cw_symbol, id, &filing->regrouped.items) {
        const cw_group *group = cw_map_find(&catalog->groups, id);
        CW_EACH (const int64_t, rank, &group->members) {
            int64_t first_slice = cw_catalog_find_membership(catalog, *id, *rank)->first_slice;
            if (first_slice != CW_NULL)
                outdate(filing, *rank, first_slice);
        }
    }
    CW_EACH (const outdated_band, band, &filing->outdated.items) {
        /* Every analysed window has a carry, if only an empty one. */
        cw_key row = CW_KEY(CW_KEY_CARRY, filing->data.attempt, band->band);
        int64_t first = cw_max(band->first_slice, filing->data.holding.is.raw_from);
        CW_TRY(cw_scan(filing->data.reader, cw_keys_between(row, 2, first, INT64_MAX),
                       stage_analysed, filing));
    }
    return NULL;
}

static cw_error *tell_diagnosis(cw_filing *filing)
{
    CW_EACH (const staged_window, window, &filing->staged.items) {
        for (int64_t place = 0; place < CW_BAND_RANKS; place++) {
            if (window->timed_ranks >> place & 1)
                cw_diagnosis_note(&filing->diagnosis, window->band * CW_BAND_RANKS + place,
                                  window->first_ns[place]);
        }
    }
    return cw_diagnosis_put(&filing->diagnosis, &filing->data, filing->round->now_ns,
                            filing->round->write);
}

static void put_arrivals(cw_filing *filing)
{
    cw_held *held = &filing->data.holding.is;
    cw_map slices = CW_MAP(int64_t, 1);
    int64_t current = CW_NULL;
    CW_EACH (const staged_window, window, &filing->staged.items) {
        held->last_slice = cw_max(held->last_slice, window->slice);
        if (window->has_records)
            cw_map_insert(&slices, &window->slice, NULL);
    }
    CW_EACH (const int64_t, slice, &slices.items) {
        cw_arrival_put(filing->data.attempt, *slice, held->heard_ns, filing->round->write);
        current = cw_max(current, *slice);
        held->since_ns[CW_CLASS_RAW] = cw_or(held->since_ns[CW_CLASS_RAW], held->heard_ns);
    }
    held->current_slice = cw_or(current, held->current_slice);
    held->since_ns[CW_CLASS_ROLLUPS] = cw_or(held->since_ns[CW_CLASS_ROLLUPS], held->heard_ns);
    held->needs_review = 1;
    cw_map_free(&slices);
}

cw_error *cw_staging_put(cw_filing *filing)
{
    const cw_round *round = filing->round;
    cw_staging_put_chunks(filing);
    if (filing->has_records)
        CW_TRY(tell_diagnosis(filing));
    CW_TRY(stage_outdated(filing));
    put_arrivals(filing);
    CW_EACH (const staged_window, window, &filing->staged.items)
        cw_dirty_mark(&filing->dirty, 0, window->band, window->slice, round->now_ns, round->write);
    return NULL;
}

size_t cw_staging_size(const cw_filing *filing)
{
    return filing->staged.items.count * sizeof(staged_window) +
           filing->counters.count * sizeof(cw_counter) +
           filing->data.matches.changed.count * sizeof(cw_match_page) +
           filing->incoming.symbols.texts.items.count * TEXT_WEIGHT;
}
