#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/values.h"

static const cw_column columns[] = {
    {"rank", CW_VALUE_INT, "", "global rank"},
    {"device", CW_VALUE_INT, "", "its device's index"},
    {"op", CW_VALUE_TEXT, "", "the type of operation"},
    {"count", CW_VALUE_INT, "", "how many completed"},
    {"total_us", CW_VALUE_REAL, "us", "the sum of their durations"},
    {"min_us", CW_VALUE_REAL, "us", "the shortest"},
    {"avg_us", CW_VALUE_REAL, "us", "the mean"},
    {"max_us", CW_VALUE_REAL, "us", "the longest"},
    {"ratio_percent", CW_VALUE_REAL, "%", "the type's share of the rank's total over all types"},
    {"size_mb", CW_VALUE_REAL, "MB", "the sum of their sizes"},
};

static int by_rank_and_time(const void *left, const void *right, void *symbols)
{
    const cw_op_total *a = left, *b = right;
    if (a->rank != b->rank)
        return cw_compare(a->rank, b->rank);
    if (a->elapsed_ns != b->elapsed_ns)
        return cw_compare(b->elapsed_ns, a->elapsed_ns);
    return strcmp(cw_symbols_text(symbols, a->type), cw_symbols_text(symbols, b->type));
}

static cw_error *write_band(cw_request *request, cw_summary *summary, void *context)
{
    (void)context;
    cw_map by_type = CW_MAP(cw_op_total, 3);
    int64_t of_rank_ns[CW_BAND_RANKS] = {0};
    CW_EACH (cw_op_total, total, &summary->ops.items) {
        int64_t *sum = &of_rank_ns[total->rank % CW_BAND_RANKS];
        *sum = cw_sum(*sum, total->elapsed_ns);
        total->group = CW_NULL;
        if (total->count != CW_NULL && cw_passes(request->filter.type, total->type))
            cw_fold_into(&by_type, &cw_op_total_schema, total);
    }
    if (by_type.items.count)
        qsort_r(by_type.items.items, by_type.items.count, sizeof(cw_op_total), by_rank_and_time,
                &summary->symbols);
    cw_error *error = NULL;
    for (size_t i = 0; i < by_type.items.count && !error; i++) {
        const cw_op_total *total = CW_AT(&by_type.items, cw_op_total, i);
        error = CW_ROW(request, columns, cw_int(total->rank),
                       cw_int(cw_catalog_process(&request->data.catalog, total->rank).device),
                       cw_text(cw_symbols_text(&summary->symbols, total->type)),
                       cw_int(total->count), cw_us(total->elapsed_ns), cw_us(total->shortest_ns),
                       cw_real((double)total->elapsed_ns / (double)total->count / 1e3),
                       cw_us(total->longest_ns),
                       cw_percent(total->elapsed_ns, of_rank_ns[total->rank % CW_BAND_RANKS]),
                       cw_mb(total->bytes));
    }
    cw_map_free(&by_type);
    return error;
}

static cw_error *list_op_stats(cw_request *request)
{
    /* One type is still shown as a share of all. */
    cw_filter all_types = request->filter;
    all_types.type = CW_NULL;
    return cw_request_each_band(request, &all_types, CW_WANT_OPS, write_band, NULL);
}

const cw_view cw_op_stats_view = {
    .name = "op-stats",
    .summary = "count and time of each type of operation, by rank",
    .example = "commwatch op-stats llama --rank 5",
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS),
    CW_COLUMNS(columns),
    .run = list_op_stats,
};
