#include "aggregator/views/scan.h"

#include <math.h>

#include "proto/op_types.h"

/* Either takes about a second. The slice that passes a limit is still read whole. */
enum {
    MOST_OPS = 500000,
    MOST_CELLS = 4000000,
};

enum {
    FIRST_REACH = 8 /* Slices. */
};

typedef struct {
    int64_t slice;
    int64_t op_count;
} slice_load;

/* The windows from `from_slice` on count singly, and those before it may count together. */
typedef struct {
    const cw_raw_scan *scan;
    int64_t from_slice;
    cw_map loads;
    bool has_lumps;
} census;

static cw_error *count_rollup(void *context, const cw_rollup *rollup)
{
    census *c = context;
    cw_range slices = cw_rollup_slices(rollup);
    if (rollup->level && (rollup->relation != CW_INSIDE || slices.end > c->from_slice))
        return cw_rollups_open(c->scan->dataset, rollup, c->scan->filter, count_rollup, c);
    c->has_lumps |= rollup->level > 0;
    slice_load *load = cw_map_insert(&c->loads, &slices.first, NULL);
    load->op_count = cw_sum(load->op_count, rollup->op_count);
    return NULL;
}

static cw_error *count_cells(const cw_raw_scan *scan, int64_t band, double *cells)
{
    cw_summary summary;
    cw_summary_init(&summary, CW_WANT_OPS);
    cw_error *error = cw_select_band(scan->dataset, band, scan->filter, &summary);
    CW_EACH (const cw_op_total, total, &summary.ops.items) {
        const cw_group *group = cw_map_find(&scan->dataset->catalog.groups, &total->group);
        if (cw_op_type_of(total->type) == CW_ALLTOALL)
            *cells += (double)cw_or(total->count, 0) * (double)group->size;
    }
    cw_summary_free(&summary);
    return error;
}

/* False if that takes the single windows of earlier slices. */
static bool choose_start(cw_raw_scan *scan, census *c, double cells)
{
    cw_map_sort(&c->loads);
    int64_t taken = 0, all = 0, first_slice = CW_NULL;
    CW_EACH (const slice_load, load, &c->loads.items)
        all += load->op_count;
    double most = fmin(MOST_OPS, (double)all * MOST_CELLS / fmax(cells, MOST_CELLS));
    for (size_t i = c->loads.items.count; i > 0 && (double)taken < most; i--) {
        const slice_load *load = CW_AT(&c->loads.items, slice_load, i - 1);
        taken += load->op_count;
        first_slice = load->slice;
    }
    if (c->has_lumps && taken && first_slice < c->from_slice)
        return false;
    if (taken < all) {
        scan->first_slice = first_slice;
        scan->share = (double)taken / (double)all;
    }
    return true;
}

static cw_error *find_start(cw_raw_scan *scan, const cw_array *bands, double cells)
{
    int64_t last_slice = cw_or(scan->dataset->holding.is.last_slice, 0);
    cw_error *error = NULL;
    bool is_chosen = false;
    for (int64_t reach = FIRST_REACH; !error && !is_chosen; reach *= 4) {
        census c = {scan, last_slice - reach, CW_MAP(slice_load, 1)};
        for (size_t i = 0; i < bands->count && !error; i++)
            error = cw_rollups_walk(scan->dataset, *CW_AT(bands, int64_t, i), scan->filter,
                                    CW_WALK_HIGHEST, count_rollup, &c);
        is_chosen = choose_start(scan, &c, cells);
        cw_map_free(&c.loads);
    }
    return error;
}

cw_error *cw_scan_plan(cw_dataset *dataset, const cw_filter *filter, bool expands,
                       cw_raw_scan *scan)
{
    *scan = (cw_raw_scan){dataset, filter, CW_NULL, 1};
    /* One call can be anywhere. */
    if (filter->name != CW_NULL || filter->seq != CW_NULL)
        return NULL;
    cw_array bands = {0};
    double cells = 0;
    cw_dataset_list_bands(dataset, filter->rank, &bands);
    cw_error *error = NULL;
    for (size_t i = 0; expands && i < bands.count && !error; i++)
        error = count_cells(scan, *CW_AT(&bands, int64_t, i), &cells);
    if (!error)
        error = find_start(scan, &bands, cells);
    cw_array_free(&bands);
    return error;
}

typedef struct {
    const cw_raw_scan *scan;
    const cw_op_visitor *visitor;
} band_pass;

static cw_error *read_window(void *context, const cw_rollup *rollup)
{
    const cw_raw_scan *scan = ((band_pass *)context)->scan;
    const cw_op_visitor *visitor = ((band_pass *)context)->visitor;
    if (rollup->level) {
        bool is_early = cw_rollup_slices(rollup).end <= scan->first_slice;
        return is_early && !rollup->bounds.has_timeless
                   ? NULL
                   : cw_rollups_open(scan->dataset, rollup, scan->filter, read_window, context);
    }
    if (rollup->index >= scan->first_slice)
        return cw_select_window_ops(scan->dataset, rollup, scan->filter, visitor);
    if (!rollup->bounds.has_timeless || !visitor->record)
        return NULL;
    cw_op_visitor records_alone = *visitor;
    records_alone.op = NULL;
    return cw_select_window_ops(scan->dataset, rollup, scan->filter, &records_alone);
}

cw_error *cw_scan_band(const cw_raw_scan *scan, int64_t band, const cw_op_visitor *visitor)
{
    if (!cw_scan_is_partial(scan))
        return cw_select_band_ops(scan->dataset, band, CW_ALL_RANKS, scan->filter, visitor);
    return cw_rollups_walk(scan->dataset, band, scan->filter, CW_WALK_HIGHEST, read_window,
                           &(band_pass){scan, visitor});
}

cw_phrase cw_scan_caveat(const cw_raw_scan *scan, const char *figures)
{
    return cw_phrase_of("%s come from the latest %.2g%% of the operations; --step, --since or "
                        "--until chooses another part",
                        figures, fmin(100 * scan->share, 99));
}
