#include "aggregator/views/scan.h"

#include <math.h>

#include "proto/op_types.h"

/* Either takes about a second. The slice that passes a limit is still read whole. */
enum {
    MOST_OPS = 500000,
    MOST_CELLS = 4000000,
};

typedef struct {
    int64_t slice;
    int64_t op_count;
} slice_load;

static cw_error *count_window(void *loads, const cw_rollup *window)
{
    slice_load *load = cw_map_insert(loads, &window->index, NULL);
    load->op_count = cw_sum(load->op_count, window->op_count);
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

static void choose_start(cw_raw_scan *scan, cw_map *loads, double cells)
{
    cw_map_sort(loads);
    int64_t taken = 0, all = 0, first_slice = CW_NULL;
    CW_EACH (const slice_load, load, &loads->items)
        all += load->op_count;
    double most = fmin(MOST_OPS, (double)all * MOST_CELLS / fmax(cells, MOST_CELLS));
    for (size_t i = loads->items.count; i > 0 && (double)taken < most; i--) {
        const slice_load *load = CW_AT(&loads->items, slice_load, i - 1);
        taken += load->op_count;
        first_slice = load->slice;
    }
    if (taken < all) {
        scan->first_slice = first_slice;
        scan->share = (double)taken / (double)all;
    }
}

cw_error *cw_scan_plan(cw_dataset *dataset, const cw_filter *filter, bool expands,
                       cw_raw_scan *scan)
{
    *scan = (cw_raw_scan){dataset, filter, CW_NULL, 1};
    /* One call can be anywhere, and every view reads all raw events to find it. */
    if (filter->name != CW_NULL || filter->seq != CW_NULL)
        return NULL;
    cw_array bands = {0};
    cw_map loads = CW_MAP(slice_load, 1);
    double cells = 0;
    cw_dataset_list_bands(dataset, filter->rank, &bands);
    cw_error *error = NULL;
    for (size_t i = 0; i < bands.count && !error; i++) {
        int64_t band = *CW_AT(&bands, int64_t, i);
        error = cw_rollups_walk(dataset, band, filter, CW_WALK_WINDOWS, count_window, &loads);
        if (!error && expands)
            error = count_cells(scan, band, &cells);
    }
    choose_start(scan, &loads, cells);
    cw_map_free(&loads);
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
    return cw_rollups_walk(scan->dataset, band, scan->filter, CW_WALK_WINDOWS, read_window,
                           &(band_pass){scan, visitor});
}

cw_phrase cw_scan_caveat(const cw_raw_scan *scan, const char *figures)
{
    return cw_phrase_of("%s come from the latest %.2g%% of the operations; --step, --since or "
                        "--until chooses another part",
                        figures, fmin(100 * scan->share, 99));
}
