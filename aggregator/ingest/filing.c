#include "aggregator/ingest/filing.h"

#include <stdlib.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/analysis/precedence.h"
#include "aggregator/data/chunks.h"
#include "aggregator/data/status.h"
#include "aggregator/ingest/screen.h"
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

typedef struct {
    int64_t source;
    uint64_t number;
} latest_snapshot;

cw_error *cw_filing_open(cw_filing *filing, cw_reader *reader, int64_t attempt)
{
    *filing = (cw_filing){.snapshots = CW_MAP(latest_snapshot, 1),
                          .imported_ns = CW_NULL,
                          .staged = CW_MAP(staged_window, 2),
                          .regrouped = CW_MAP(cw_symbol, 1),
                          .outdated = CW_MAP(outdated_band, 1)};
    CW_TRY(cw_dataset_open(&filing->data, reader, attempt, NULL));
    CW_TRY(cw_stall_watch_load(&filing->stalls, reader, attempt));
    CW_TRY(cw_diagnosis_open(&filing->diagnosis, &filing->data));
    return cw_dirty_load(&filing->dirty, reader, attempt);
}

static void forget_gathered(cw_filing *filing)
{
    CW_EACH (staged_window, window, &filing->staged.items) {
        if (window->records)
            cw_records_free(window->records);
        free(window->records);
    }
    cw_map_free(&filing->staged);
    cw_map_free(&filing->regrouped);
    cw_map_free(&filing->outdated);
    cw_records_free(&filing->incoming);
    filing->round = NULL;
    filing->has_records = false;
}

void cw_filing_close(cw_filing *filing)
{
    forget_gathered(filing);
    cw_map_free(&filing->snapshots);
    cw_stall_watch_free(&filing->stalls);
    cw_diagnosis_close(&filing->diagnosis);
    cw_dirty_free(&filing->dirty);
    cw_dataset_close(&filing->data);
}

static staged_window *window_at(cw_filing *filing, int64_t rank, int64_t slice)
{
    return cw_map_insert(&filing->staged, (int64_t[]){cw_band_of(rank), slice}, NULL);
}

static void put_chunk(cw_filing *filing, const staged_window *window)
{
    cw_key key = CW_KEY(CW_KEY_CHUNK, filing->data.attempt, window->band, window->slice,
                        filing->round->cursor.next_chunk++);
    cw_chunk_put(key, window->records, &filing->incoming.symbols, filing->round->write);
    cw_records_clear(window->records);
}

static void outdate(cw_filing *filing, int64_t rank, int64_t first_slice)
{
    bool added;
    outdated_band *band = cw_map_insert(&filing->outdated, &(int64_t){cw_band_of(rank)}, &added);
    if (added || first_slice < band->first_slice)
        band->first_slice = first_slice;
    if (first_slice == INT64_MIN)
        cw_diagnosis_note(&filing->diagnosis, rank, CW_NULL);
}

/* A source of higher precedence displaces what a lower one has said of the rank. */
static void raise_origin(cw_filing *filing, int64_t *winner, const cw_record *record)
{
    if (record->origin <= *winner)
        return;
    if (*winner != CW_NULL)
        outdate(filing, record->rank, INT64_MIN);
    *winner = record->origin;
    cw_catalog_touch(&filing->data.catalog, winner);
}

/* A rank's first operations or compute displace nothing of their own kind, but may displace a
 * vendor's figures. */
static void raise_rank_origin(cw_filing *filing, const cw_rank *rank, int64_t *winner,
                              const cw_record *record)
{
    if (*winner == CW_NULL && rank->figure_origin != CW_NULL)
        outdate(filing, record->rank, INT64_MIN);
    raise_origin(filing, winner, record);
}

/* A wider extent may now meet another form of its capture. */
static void note_extent(cw_filing *filing, cw_rank *rank, cw_kind kind, const cw_record *record)
{
    cw_extent extent;
    if (!cw_extent_of(kind, record, filing->source, &extent) ||
        !cw_catalog_extend(&filing->data.catalog, &extent))
        return;
    int64_t bit = INT64_C(1) << record->origin % CW_ORIGIN_LIMIT;
    if (!cw_has_flag(rank->extent_origins, bit)) {
        rank->extent_origins = cw_or(rank->extent_origins, 0) | bit;
        cw_catalog_touch(&filing->data.catalog, rank);
    }
    if (rank->extent_origins != bit || rank->op_origin == CW_ORIGIN_RECORDER)
        outdate(filing, record->rank, INT64_MIN);
}

/* Whether a match is complete depends on its group's size and on who reports. */
static void regroup(cw_filing *filing, cw_symbol group)
{
    cw_map_insert(&filing->regrouped, &group, NULL);
}

static int64_t size_of(const cw_catalog *catalog, cw_symbol id)
{
    const cw_group *group = cw_map_find(&catalog->groups, &id);
    return group ? group->size : 0;
}

static cw_membership *membership_of(cw_filing *filing, cw_symbol group, int64_t rank)
{
    cw_catalog *catalog = &filing->data.catalog;
    size_t known = catalog->memberships.items.count;
    cw_membership *member = cw_catalog_membership(catalog, group, rank, &filing->incoming.symbols);
    if (catalog->memberships.items.count != known)
        regroup(filing, group);
    return member;
}

static cw_error *match_op(cw_filing *filing, const cw_op *op, int64_t slice)
{
    cw_match_key key;
    if (!cw_match_key_of(op, &key))
        return NULL;
    const cw_group *group = cw_map_find(&filing->data.catalog.groups, &op->group);
    cw_match_page *page;
    CW_TRY(cw_match_cache_find(&filing->data.matches, &key, true, &page));
    /* While members join, every match is complete again with each. All their windows are redone
     * anyway then, and walking them each time would take quadratic time. */
    if (!cw_match_add(page, op, slice, group->reporting) ||
        cw_map_find(&filing->regrouped, &op->group))
        return NULL;
    const staged_window *last = NULL;
    size_t index = cw_match_index(op);
    CW_EACH (const cw_match_member, member, &page->members.items) {
        int64_t accounted = member->slices[index];
        if (!last || last->slice != accounted || last->band != cw_band_of(member->rank))
            last = window_at(filing, member->rank, accounted);
    }
    return NULL;
}

static cw_error *file_op(cw_filing *filing, const cw_op *op, int64_t base_ns, int64_t slice)
{
    cw_membership *member = membership_of(filing, op->group, op->rank);
    raise_origin(filing, &member->op_origin, (const cw_record *)op);
    if (!cw_op_is_paired(op)) {
        if (cw_catalog_note_collective(&filing->data.catalog, member, slice))
            regroup(filing, op->group);
    } else if (op->peer != CW_NULL && !cw_has_flag(op->flags, CW_PEER_IS_LOCAL)) {
        membership_of(filing, op->group, op->peer); /* It is a member, declared or not. */
    }
    if (op->end_ns == CW_NULL)
        return NULL;
    int64_t last_slice = cw_slice_of(op->end_ns, base_ns);
    if (last_slice != slice)
        window_at(filing, op->rank, last_slice);
    return match_op(filing, op, last_slice);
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

static cw_error *file_event(cw_filing *filing, cw_kind kind, const cw_record *record)
{
    cw_catalog *catalog = &filing->data.catalog;
    cw_rank *rank = cw_catalog_rank(catalog, record->rank);
    if (rank->base_ns == CW_NULL && record->start_ns != CW_NULL) {
        rank->base_ns = record->start_ns;
        cw_catalog_touch(catalog, rank);
    }
    int64_t slice = cw_slice_of(record->start_ns, rank->base_ns);
    staged_window *window = window_at(filing, record->rank, slice);
    if (!window->records)
        window->records = cw_alloc(sizeof *window->records);
    cw_records_copy(window->records, kind, record, NULL);
    if (window->records->of[kind].count == CHUNK_RECORDS)
        put_chunk(filing, window);

    note_start(window, kind, record);
    note_extent(filing, rank, kind, record);
    if (kind == CW_OP) {
        if (rank->numbers_ops == CW_NULL && ((const cw_op *)record)->step != CW_NULL) {
            rank->numbers_ops = 1;
            cw_catalog_touch(catalog, rank);
        }
        raise_rank_origin(filing, rank, &rank->op_origin, record);
        return file_op(filing, (const cw_op *)record, rank->base_ns, slice);
    }
    if (kind == CW_STEP) {
        raise_origin(filing, &rank->step_origin, record);
    } else if (kind == CW_COMPUTE) {
        raise_rank_origin(filing, rank, &rank->compute_origin, record);
        if (((const cw_compute *)record)->form == CW_COMPUTE_SAMPLE) {
            rank->samples_compute = 1;
            cw_catalog_touch(catalog, rank);
        }
    } else if (kind == CW_REPORTED) {
        const cw_reported *figure = (const cw_reported *)record;
        raise_origin(filing, &rank->figure_origin, record);
        if (figure->group != CW_NULL)
            membership_of(filing, figure->group, record->rank);
    } else if (kind == CW_TASK) {
        cw_symbol group = ((const cw_task *)record)->group;
        raise_origin(filing, &membership_of(filing, group, record->rank)->task_origin, record);
    } else if (kind == CW_PROGRESS) {
        int64_t liveness = ((const cw_progress *)record)->liveness;
        if ((liveness == CW_EXITED || liveness == CW_DIED) && liveness > rank->liveness) {
            rank->liveness = liveness;
            cw_catalog_touch(catalog, rank);
        }
    }
    return NULL;
}

static cw_error *file_record(cw_filing *filing, cw_kind kind, const void *record)
{
    cw_catalog *catalog = &filing->data.catalog;
    if (kind == CW_PROCESS) {
        cw_catalog_define_process(catalog, record, &filing->incoming.symbols);
    } else if (kind == CW_MEMBER) {
        const cw_member *member = record;
        int64_t size = size_of(catalog, member->group);
        cw_catalog_define_member(catalog, member, &filing->incoming.symbols);
        if (size_of(catalog, member->group) != size)
            regroup(filing, member->group);
    } else if (kind == CW_ROUTE) {
        CW_TRY(cw_dataset_load_routes(&filing->data));
        cw_catalog_define_route(catalog, record, &filing->incoming.symbols);
    } else if (kind == CW_LOSS) {
        cw_screen_loss(catalog, record, &filing->incoming.symbols);
    } else {
        return file_event(filing, kind, record);
    }
    return NULL;
}

static cw_error *file_snapshot(cw_filing *filing, const cw_logged_batch *batch)
{
    CW_EACH (const cw_loss, loss, &filing->incoming.of[CW_LOSS])
        cw_screen_loss(&filing->data.catalog, loss, &filing->incoming.symbols);
    cw_snapshot snapshot = {
        batch->snapshot, batch->arrived_ns, {.symbols = filing->incoming.symbols}};
    snapshot.records.of[CW_PROGRESS] = filing->incoming.of[CW_PROGRESS];
    snapshot.records.of[CW_OP] = filing->incoming.of[CW_OP];
    CW_EACH (const cw_progress, progress, &snapshot.records.of[CW_PROGRESS])
        cw_catalog_rank(&filing->data.catalog, progress->rank);

    bool added;
    latest_snapshot *latest = cw_map_insert(&filing->snapshots, &batch->source, &added);
    if (added)
        CW_TRY(cw_status_read_number(&filing->data, batch->source, &latest->number));
    if (batch->snapshot > latest->number) {
        latest->number = batch->snapshot;
        cw_status_put(filing->data.attempt, batch->source, &snapshot, filing->round->write);
        cw_stall_watch_note_snapshot(&filing->stalls, batch->source, &snapshot);
    }
    return NULL;
}

cw_error *cw_filing_add(cw_filing *filing, const cw_logged_batch *batch, cw_round *round)
{
    filing->round = round;
    filing->source = batch->source;
    filing->used_ns = round->now_ns;
    if (!cw_batch_is_live(batch))
        filing->imported_ns = round->now_ns;
    cw_screen_batch(&filing->data.catalog, batch, &filing->incoming);
    round->records += cw_records_count(&filing->incoming);
    if (batch->snapshot)
        return file_snapshot(filing, batch);
    cw_stall_watch_note_records(&filing->stalls, &filing->incoming);
    filing->has_records = true;
    for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
        size_t size = cw_row_size(cw_kind_schema(kind));
        const char *rows = filing->incoming.of[kind].items;
        for (size_t i = 0; i < filing->incoming.of[kind].count; i++)
            CW_TRY(file_record(filing, kind, rows + i * size));
    }
    return NULL;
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
        CW_TRY(cw_scan(filing->data.reader, cw_keys_between(row, 2, band->first_slice, INT64_MAX),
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

cw_error *cw_filing_put(cw_filing *filing)
{
    const cw_round *round = filing->round;
    if (!round)
        return NULL;
    if (filing->has_records)
        CW_TRY(tell_diagnosis(filing));
    CW_TRY(stage_outdated(filing));
    if (filing->data.catalog.extents.items.count)
        cw_void_replaced_losses(&filing->data.catalog);
    CW_EACH (const staged_window, window, &filing->staged.items) {
        if (window->records && cw_records_count(window->records))
            put_chunk(filing, window);
        cw_dirty_mark(&filing->dirty, 0, window->band, window->slice, round->now_ns, round->write);
    }
    cw_stall_watch_put(&filing->stalls, round->hang_after_ns, round->write);
    cw_dataset_put_changes(&filing->data, round->write);
    forget_gathered(filing);
    return NULL;
}
