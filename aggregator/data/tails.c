#include "aggregator/data/tails.h"

#include "aggregator/analysis/order.h"
#include "aggregator/data/select.h"
#include "aggregator/data/status.h"
#include "common/clock.h"
#include "common/memory.h"

/* How much is read before a rank's last finished operation. A living process has its pending ones
 * in its snapshot. Otherwise they are stored where they began, and count until the rank has gone on
 * for some steps or, without marks, for some time. */
#define NEAR_NS (9 * CW_SECOND)
#define UNMARKED_NS (39 * CW_SECOND)
#define FARTHEST_NS (300 * CW_SECOND)

enum {
    MARKS_READ = 4
};

typedef struct {
    const cw_rank *rank;
    int64_t finished_ns; /* The start of its last operation that has finished, */
    int64_t mark_ns;     /* and of the earliest of its latest marks. */
    int marks;
    bool has_records;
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

static bool is_taken(const band_reading *r, cw_kind kind, const cw_record *record)
{
    return !r->only_dumps || may_be_dumped(kind, record);
}

/* Its records from this time on are read. It goes by time, so that no verdict depends on where
 * windows are cut. CW_NULL while that is not known. */
static int64_t horizon_of(const band_reading *r, const rank_reading *of)
{
    int64_t near_ns = cw_minus(of->finished_ns, NEAR_NS);
    if (near_ns == CW_NULL || (r->is_live && of->rank->liveness == CW_NULL))
        return near_ns;
    if (of->rank->step_origin == CW_NULL || r->only_dumps)
        return of->finished_ns - UNMARKED_NS;
    return cw_max(of->finished_ns - FARTHEST_NS,
                  of->marks < MARKS_READ ? CW_NULL : cw_min(near_ns, of->mark_ns));
}

static void find_ends(const band_reading *r, rank_reading *of, const cw_array *ops,
                      const cw_array *marks)
{
    CW_EACH (cw_record *const, op, ops) {
        if (is_taken(r, CW_OP, *op) && ((const cw_op *)*op)->end_ns != CW_NULL)
            of->finished_ns = cw_max(of->finished_ns, (*op)->start_ns);
    }
    for (size_t i = marks->count; i-- > 0 && of->marks < MARKS_READ; of->marks++)
        of->mark_ns = (*CW_AT(marks, cw_record *, i))->start_ns;
}

static void take_records(band_reading *r, rank_reading *of, cw_kind kind, const cw_array *records)
{
    int64_t horizon_ns = horizon_of(r, of);
    CW_EACH (cw_record *const, record, records) {
        if ((*record)->start_ns < horizon_ns && (*record)->start_ns != CW_NULL)
            continue;
        r->has_timed |= !may_be_dumped(kind, *record);
        if (is_taken(r, kind, *record)) {
            cw_tail_add(r->tail, kind, *record);
            of->has_records = true;
        }
    }
}

static cw_error *take_part(void *context, cw_window_part part, cw_records *records)
{
    (void)part;
    static const cw_kind kinds[] = {CW_OP, CW_STEP, CW_PROGRESS};
    band_reading *r = context;
    cw_ordered ordered[CW_COUNT(kinds)] = {0};
    for (size_t k = 0; k < CW_COUNT(kinds); k++)
        cw_order_records(records, kinds[k], r->only_dumps ? NULL : &r->dataset->catalog,
                         &ordered[k]);
    for (size_t i = 0; i < CW_BAND_RANKS; i++)
        find_ends(r, &r->ranks[i], &ordered[0].of_rank[i], &ordered[1].of_rank[i]);
    for (size_t k = 0; k < CW_COUNT(kinds); k++) {
        for (size_t i = 0; i < CW_BAND_RANKS; i++)
            take_records(r, &r->ranks[i], kinds[k], &ordered[k].of_rank[i]);
        cw_ordered_free(&ordered[k]);
    }
    cw_symbols_copy_all(&r->tail->symbols, &records->symbols);
    return NULL;
}

static bool needs_slice(const band_reading *r, const rank_reading *of)
{
    if (!of->rank || of->rank->base_ns == CW_NULL)
        return false;
    if (of->finished_ns == CW_NULL)
        return of->rank->op_origin != CW_NULL || !of->has_records;
    return r->slice >= cw_slice_of(&r->dataset->catalog, horizon_of(r, of), of->rank->base_ns);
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
        r->is_cut |= of->rank && of->rank->op_origin != CW_NULL && of->finished_ns == CW_NULL;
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
