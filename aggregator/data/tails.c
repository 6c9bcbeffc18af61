#include "aggregator/data/tails.h"

#include "aggregator/analysis/order.h"
#include "aggregator/data/select.h"
#include "aggregator/data/status.h"

/* How many slices are read before that of a rank's last finished operation. A pending one is stored
 * where it began, which may be a step earlier; a living process has it in its snapshot instead. */
enum {
    NEAR_SLICES = 1,
    STEP_SLICES = 8,
};

typedef struct {
    const cw_rank *rank;
    int64_t finished_slice; /* The last in which an operation began that has finished. */
    bool has_records, has_mark;
} rank_reading;

typedef struct {
    cw_dataset *dataset;
    bool is_live;
    cw_tail *tail;
    bool only_dumps;
    bool has_timed; /* Some record was none of a dump's. */
    bool is_cut;
    int64_t slice;
    rank_reading ranks[CW_BAND_RANKS];
} band_reading;

/* By its flags, which unlike its origin it keeps in an export. */
static bool may_be_dumped(cw_kind kind, const cw_record *record)
{
    return !cw_origin_is_profile(record->origin) &&
           (kind == CW_PROGRESS || (kind == CW_OP && !cw_op_is_placed((const cw_op *)record)));
}

static void take_record(band_reading *r, rank_reading *of, cw_kind kind, const cw_record *record)
{
    if (!may_be_dumped(kind, record)) {
        r->has_timed = true;
        if (r->only_dumps)
            return;
    }
    cw_tail_add(r->tail, kind, record);
    of->has_records = true;
    of->has_mark |= kind == CW_STEP;
    if (kind == CW_OP && ((const cw_op *)record)->end_ns != CW_NULL)
        of->finished_slice = cw_max(of->finished_slice, r->slice);
}

static cw_error *take_part(void *context, cw_window_part part, cw_records *records)
{
    (void)part;
    static const cw_kind kinds[] = {CW_OP, CW_STEP, CW_PROGRESS};
    band_reading *r = context;
    cw_ordered ordered = {0};
    for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++) {
        cw_order_records(records, kinds[k], r->only_dumps ? NULL : &r->dataset->catalog, &ordered);
        for (size_t i = 0; i < CW_BAND_RANKS; i++) {
            CW_EACH (cw_record *, record, &ordered.of_rank[i])
                take_record(r, &r->ranks[i], kinds[k], *record);
        }
    }
    cw_ordered_free(&ordered);
    cw_symbols_copy_all(&r->tail->symbols, &records->symbols);
    return NULL;
}

static bool needs_slice(const band_reading *r, const rank_reading *of)
{
    if (!of->rank || of->rank->slicing.base_ns == CW_NULL)
        return false;
    if (of->finished_slice == CW_NULL)
        return of->rank->op_origin != CW_NULL || !of->has_records;
    bool has_snapshot = r->is_live && of->rank->liveness == CW_NULL;
    return r->slice >=
           of->finished_slice - (has_snapshot || of->has_mark ? NEAR_SLICES : STEP_SLICES);
}

static uint32_t ranks_to_read(const band_reading *r)
{
    uint32_t ranks = 0;
    for (size_t i = 0; i < CW_BAND_RANKS; i++)
        ranks |= (uint32_t)needs_slice(r, &r->ranks[i]) << i;
    return ranks;
}

/* From there on no raw events are missing. */
static int64_t first_whole_slice(const cw_holding *holding)
{
    const cw_range *kept =
        holding->kept.count ? CW_AT(&holding->kept, cw_range, holding->kept.count - 1) : NULL;
    return kept && kept->end >= holding->is.raw_from ? kept->first : holding->is.raw_from;
}

static cw_error *read_band(band_reading *r, int64_t band)
{
    for (int64_t i = 0; i < CW_BAND_RANKS; i++) {
        int64_t rank = band * CW_BAND_RANKS + i;
        r->ranks[i] = (rank_reading){cw_map_find(&r->dataset->catalog.ranks, &rank), CW_NULL};
    }
    int64_t first = first_whole_slice(&r->dataset->holding);
    for (int64_t last = INT64_MAX; last >= first; last = r->slice - 1) {
        CW_TRY(cw_chunks_last_slice(r->dataset, band, first, last, &r->slice));
        uint32_t ranks = r->slice == CW_NULL ? 0 : ranks_to_read(r);
        if (!ranks)
            break;
        CW_TRY(cw_chunks_read(r->dataset, band, r->slice, ranks, take_part, r));
    }
    for (size_t i = 0; i < CW_BAND_RANKS && r->dataset->holding.is.expired_records; i++) {
        const rank_reading *of = &r->ranks[i];
        r->is_cut |= of->rank && of->rank->op_origin != CW_NULL && of->finished_slice == CW_NULL;
    }
    return NULL;
}

static cw_error *take_snapshot(void *context, const cw_snapshot *snapshot)
{
    cw_tail *tail = context;
    CW_EACH (const cw_op, op, &snapshot->records.of[CW_OP])
        cw_tail_add(tail, CW_OP, op);
    CW_EACH (const cw_progress, progress, &snapshot->records.of[CW_PROGRESS])
        cw_tail_add(tail, CW_PROGRESS, progress);
    cw_symbols_copy_all(&tail->symbols, &snapshot->records.symbols);
    return NULL;
}

static cw_error *read_bands(band_reading *r)
{
    cw_array bands = {0};
    cw_dataset_list_bands(r->dataset, CW_NULL, &bands);
    cw_error *error = NULL;
    for (size_t i = 0; i < bands.count && !error; i++)
        error = read_band(r, *CW_AT(&bands, int64_t, i));
    cw_array_free(&bands);
    return error;
}

static bool has_dump(const cw_tail *tail)
{
    CW_EACH (const cw_last_seen, seen, &tail->ranks.items) {
        if (cw_has_flag(seen->beat.flags, CW_DUMPED))
            return true;
    }
    return false;
}

/* A profiler's trace numbers operations in its own way, and ends before the trouble does. So where
 * there are dumps too, they alone show the last state. */
cw_error *cw_tails_read(cw_dataset *dataset, bool is_live, cw_tail *tail, bool *is_cut)
{
    band_reading r = {dataset, is_live, tail};
    CW_TRY(read_bands(&r));
    if (!is_live && (r.has_timed || dataset->catalog.extents.items.count) && has_dump(tail)) {
        cw_tail_free(tail);
        cw_tail_init(tail, &dataset->catalog);
        r.only_dumps = true;
        CW_TRY(read_bands(&r));
    }
    *is_cut = r.is_cut;
    return cw_status_scan(dataset, take_snapshot, tail);
}

static cw_error *read_late_start(cw_dataset *dataset, const cw_filter *filter, int64_t *start_ns)
{
    cw_summary summary;
    cw_summary_init(&summary, CW_WANT_RANKS);
    cw_error *error = cw_select(dataset, filter, &summary);
    CW_EACH (const cw_activity, run, &summary.ranks.items) {
        if (run->first_ns != CW_NULL && run->last_ns != CW_NULL)
            *start_ns = run->first_ns + cw_minus(run->last_ns, run->first_ns) / 4;
    }
    cw_summary_free(&summary);
    return error;
}

cw_error *cw_tails_read_pause(cw_dataset *dataset, int64_t rank, int64_t *pause_ns)
{
    *pause_ns = CW_NULL;
    cw_filter filter = cw_everything;
    filter.rank = rank;
    int64_t start_ns = CW_NULL;
    CW_TRY(read_late_start(dataset, &filter, &start_ns));
    filter.since_ns = start_ns;
    cw_summary summary;
    cw_summary_init(&summary, CW_WANT_OPS);
    cw_error *error = cw_select(dataset, &filter, &summary);
    CW_EACH (const cw_op_total, total, &summary.ops.items)
        *pause_ns = cw_max(*pause_ns, total->longest_ns);
    cw_summary_free(&summary);
    return error;
}
