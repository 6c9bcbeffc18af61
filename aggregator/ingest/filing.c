#include "aggregator/ingest/filing.h"

#include "aggregator/analysis/grid.h"
#include "aggregator/analysis/precedence.h"
#include "aggregator/data/status.h"
#include "aggregator/ingest/counter_filing.h"
#include "aggregator/ingest/op_filing.h"
#include "aggregator/ingest/screen.h"
#include "aggregator/ingest/staging.h"

typedef struct {
    int64_t source;
    uint64_t number;
} latest_snapshot;

cw_error *cw_filing_open(cw_filing *filing, cw_reader *reader, int64_t attempt)
{
    *filing = (cw_filing){.snapshots = CW_MAP(latest_snapshot, 1), .imported_ns = CW_NULL};
    cw_staging_init(filing);
    cw_fronts_init(&filing->fronts);
    CW_TRY(cw_dataset_open(&filing->data, reader, attempt, NULL));
    cw_sparseness_init(&filing->sparseness, &filing->data.catalog,
                       filing->data.holding.is.last_slice);
    CW_TRY(cw_stall_watch_load(&filing->stalls, reader, attempt));
    CW_TRY(cw_diagnosis_open(&filing->diagnosis, &filing->data));
    return cw_dirty_load(&filing->dirty, reader, attempt);
}

void cw_filing_close(cw_filing *filing)
{
    cw_staging_clear(filing);
    cw_map_free(&filing->snapshots);
    cw_sparseness_free(&filing->sparseness);
    cw_fronts_free(&filing->fronts);
    cw_stall_watch_free(&filing->stalls);
    cw_diagnosis_close(&filing->diagnosis);
    cw_dirty_free(&filing->dirty);
    cw_dataset_close(&filing->data);
}

/* A rank's first operations or compute displace nothing of their own kind, but may displace a
 * vendor's figures. */
static void raise_rank_origin(cw_filing *filing, const cw_rank *rank, int64_t *winner,
                              const cw_record *record)
{
    if (*winner == CW_NULL && rank->figure_origin != CW_NULL)
        cw_stage_rank(filing, record->rank);
    cw_stage_origin(filing, winner, record);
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
        cw_stage_rank(filing, record->rank);
}

static int64_t size_of(const cw_catalog *catalog, cw_symbol id)
{
    const cw_group *group = cw_map_find(&catalog->groups, &id);
    return group ? group->size : 0;
}

/* A latecomer's slices start in the window where the others are, for the first ones may be frozen
 * by now. */
static int64_t base_for(const cw_filing *filing, int64_t start_ns)
{
    enum {
        FARTHEST = 1 << 28 /* 36 years, which no time overflows by. */
    };
    const cw_held *held = &filing->data.holding.is;
    cw_range current = cw_slices_of_window(held->current_slice, &filing->data.catalog.wide.items);
    int64_t middle = current.first + (current.end - current.first) / 2;
    int64_t slice = held->raw_from == CW_NULL ? 0 : cw_max(middle, held->raw_from);
    return start_ns - cw_max(-FARTHEST, cw_min(slice, FARTHEST)) * CW_SLICE_NS;
}

static void note_ending(cw_catalog *catalog, cw_rank *rank, int64_t liveness)
{
    if ((liveness == CW_EXITED || liveness == CW_DIED) && liveness > rank->liveness) {
        rank->liveness = liveness;
        cw_catalog_touch(catalog, rank);
    }
}

/* It could be neither told from a repeat nor added to its window's summary. */
static void count_too_late(cw_filing *filing, int64_t rank)
{
    cw_lost *lost = cw_catalog_lost(&filing->data.catalog, rank, filing->source, "too late");
    lost->count++;
    cw_catalog_touch(&filing->data.catalog, lost);
}

static cw_error *catalogue_event(cw_filing *filing, cw_kind kind, const cw_record *record,
                                 cw_rank *rank, int64_t slice)
{
    cw_catalog *catalog = &filing->data.catalog;
    note_extent(filing, rank, kind, record);
    if (kind == CW_OP) {
        if (rank->numbers_ops == CW_NULL && ((const cw_op *)record)->step != CW_NULL) {
            rank->numbers_ops = 1;
            cw_catalog_touch(catalog, rank);
        }
        raise_rank_origin(filing, rank, &rank->op_origin, record);
        return cw_file_op(filing, (const cw_op *)record, rank, slice);
    }
    if (kind == CW_STEP) {
        cw_stage_origin(filing, &rank->step_origin, record);
    } else if (kind == CW_COMPUTE) {
        raise_rank_origin(filing, rank, &rank->compute_origin, record);
        if (((const cw_compute *)record)->form == CW_COMPUTE_SAMPLE &&
            rank->samples_compute == CW_NULL) {
            rank->samples_compute = 1;
            cw_catalog_touch(catalog, rank);
        }
    } else if (kind == CW_REPORTED) {
        const cw_reported *figure = (const cw_reported *)record;
        cw_stage_origin(filing, &rank->figure_origin, record);
        if (figure->group != CW_NULL)
            cw_stage_membership(filing, figure->group, record->rank);
    } else if (kind == CW_TASK) {
        cw_symbol group = ((const cw_task *)record)->group;
        cw_stage_origin(filing, &cw_stage_membership(filing, group, record->rank)->task_origin,
                        record);
    }
    return NULL;
}

static cw_error *file_event(cw_filing *filing, cw_kind kind, const cw_record *record)
{
    cw_catalog *catalog = &filing->data.catalog;
    cw_rank *rank = cw_catalog_rank(catalog, record->rank);
    if (rank->base_ns == CW_NULL && record->start_ns != CW_NULL) {
        rank->base_ns = base_for(filing, record->start_ns);
        cw_catalog_touch(catalog, rank);
    }
    int64_t slice = cw_filing_slice_of(filing, record->start_ns, rank->base_ns);
    if (kind == CW_PROGRESS)
        note_ending(catalog, rank, ((const cw_progress *)record)->liveness);
    if (slice < filing->data.holding.is.raw_from) {
        count_too_late(filing, record->rank);
        return NULL;
    }
    /* Staging may show it to the detectors, which look it up in the catalog. */
    CW_TRY(catalogue_event(filing, kind, record, rank, slice));
    cw_stage_record(filing, kind, record, slice);
    return NULL;
}

static void file_counter(cw_filing *filing, const cw_counter *counter)
{
    cw_catalog_rank(&filing->data.catalog, counter->rank);
    *CW_PUSH(&filing->counters, cw_counter) = *counter;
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
            cw_stage_group(filing, member->group);
    } else if (kind == CW_ROUTE) {
        CW_TRY(cw_dataset_load_routes(&filing->data));
        cw_catalog_define_route(catalog, record, &filing->incoming.symbols);
    } else if (kind == CW_COUNTER) {
        file_counter(filing, record);
    } else if (kind == CW_LOSS) {
        cw_screen_loss(catalog, record, &filing->incoming.symbols);
    } else {
        return file_event(filing, kind, record);
    }
    return NULL;
}

static cw_error *file_snapshot(cw_filing *filing, const cw_logged_batch *batch, bool is_superseded)
{
    CW_EACH (const cw_loss, loss, &filing->incoming.of[CW_LOSS])
        cw_screen_loss(&filing->data.catalog, loss, &filing->incoming.symbols);
    CW_EACH (const cw_counter, counter, &filing->incoming.of[CW_COUNTER])
        file_counter(filing, counter);
    if (is_superseded)
        return NULL;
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

static void note_front(cw_filing *filing)
{
    const cw_array *ops = &filing->incoming.of[CW_OP];
    if (!ops->count)
        return;
    const cw_op *last = CW_AT(ops, cw_op, ops->count - 1);
    int64_t base_ns = cw_catalog_rank(&filing->data.catalog, last->rank)->base_ns;
    cw_fronts_note(&filing->fronts, filing->source, cw_narrow_slice_of(last->start_ns, base_ns),
                   filing->round->now_ns);
}

cw_error *cw_filing_add(cw_filing *filing, const cw_logged_batch *batch, bool is_superseded,
                        cw_round *round)
{
    filing->round = round;
    filing->is_live = cw_batch_is_live(batch);
    if (filing->is_live && cw_band_of(batch->rank) != filing->band) {
        cw_staging_put_chunks(filing);
        filing->band = cw_band_of(batch->rank);
    }
    filing->source = batch->source;
    filing->used_ns = round->now_ns;
    if (!filing->is_live)
        filing->imported_ns = round->now_ns;
    /* What a later snapshot does not replace. */
    unsigned lasting = 1U << CW_LOSS | 1U << CW_COUNTER;
    cw_screen_batch(&filing->data.catalog, batch, is_superseded ? lasting : CW_ALL_KINDS,
                    &filing->incoming);
    round->records += cw_records_count(&filing->incoming);
    if (batch->snapshot)
        return file_snapshot(filing, batch, is_superseded);
    cw_stall_watch_note_records(&filing->stalls, &filing->incoming);
    cw_sparseness_note(&filing->sparseness, &filing->incoming.of[CW_OP]);
    filing->has_records = true;
    for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
        size_t size = cw_row_size(cw_kind_schema(kind));
        const char *rows = filing->incoming.of[kind].items;
        for (size_t i = 0; i < filing->incoming.of[kind].count; i++) {
            bool is_filed = false;
            if (kind == CW_OP)
                CW_TRY(cw_file_known_op(filing, (const cw_op *)rows + i, &is_filed));
            if (!is_filed)
                CW_TRY(file_record(filing, kind, rows + i * size));
        }
    }
    if (filing->is_live)
        note_front(filing);
    return NULL;
}

cw_error *cw_filing_put(cw_filing *filing)
{
    const cw_round *round = filing->round;
    if (!round)
        return NULL;
    CW_TRY(cw_staging_put(filing));
    cw_fronts_update(&filing->fronts, round->now_ns - CW_WINDOW_QUIET_NS);
    CW_TRY(cw_file_counters(&filing->data, &filing->counters, &filing->incoming.symbols,
                            round->write));
    if (filing->data.catalog.extents.items.count)
        cw_void_replaced_losses(&filing->data.catalog);
    cw_stall_watch_put(&filing->stalls, round->hang_after_ns, round->write);
    cw_dataset_put_changes(&filing->data, round->write);
    cw_staging_clear(filing);
    return NULL;
}
