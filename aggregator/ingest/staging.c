#include "aggregator/ingest/staging.h"

#include <stdlib.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/data/chunks.h"
#include "common/memory.h"

/* A chunk is cut at this many records, while they are still in the processor's cache. */
enum {
    CHUNK_RECORDS = 2048
};

/* A window that has new records, or none and a changed summary all the same. */
typedef struct {
    int64_t band, slice;
    cw_records *records;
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
    filing->regrouped = CW_MAP(cw_symbol, 1);
    filing->outdated = CW_MAP(outdated_band, 1);
}

void cw_staging_clear(cw_filing *filing)
{
    CW_EACH (staged_window, window, &filing->staged.items) {
        if (window->records)
            cw_records_free(window->records);
        free(window->records);
    }
    cw_map_free(&filing->staged);
    cw_array_free(&filing->counters);
    cw_map_free(&filing->regrouped);
    cw_map_free(&filing->outdated);
    cw_records_free(&filing->incoming);
    filing->round = NULL;
    filing->has_records = false;
}

static staged_window *window_at(cw_filing *filing, int64_t rank, int64_t slice)
{
    return cw_map_insert(&filing->staged, (int64_t[]){cw_band_of(rank), slice}, NULL);
}

static void put_chunk(cw_filing *filing, const staged_window *window)
{
    cw_key key = CW_KEY(CW_KEY_CHUNK, filing->data.attempt, window->band, window->slice,
                        filing->round->cursor.next_chunk++);
    filing->data.holding.is.chunk_bytes +=
        cw_chunk_put(key, window->records, &filing->incoming.symbols, filing->round->write);
    cw_records_clear(window->records);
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
        window->records = cw_alloc(sizeof *window->records);
    cw_records_copy(window->records, kind, record, NULL);
    if (window->records->of[kind].count == CHUNK_RECORDS)
        put_chunk(filing, window);
    note_start(window, kind, record);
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
        if (window->records)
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
    if (filing->has_records)
        CW_TRY(tell_diagnosis(filing));
    CW_TRY(stage_outdated(filing));
    put_arrivals(filing);
    CW_EACH (const staged_window, window, &filing->staged.items) {
        if (window->records && cw_records_count(window->records))
            put_chunk(filing, window);
        cw_dirty_mark(&filing->dirty, 0, window->band, window->slice, round->now_ns, round->write);
    }
    return NULL;
}
