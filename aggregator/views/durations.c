#include "aggregator/analysis/grid.h"
#include "aggregator/views/caveats.h"
#include "aggregator/views/compare/baseline.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/time_split.h"

static const cw_column columns[] = {
    {"rank", CW_VALUE_INT, "", "global rank"},
    CW_TIME_SPLIT_COLUMNS,
    {"unsplit_ms", CW_VALUE_REAL, "ms", "the part of idle that the source cannot split"},
};

static cw_error *write_band(cw_request *request, cw_summary *summary, void *caveats)
{
    cw_time_split splits[CW_BAND_RANKS] = {0};
    CW_EACH (const cw_link_total, total, &summary->links.items)
        cw_time_split_add_link(&splits[total->rank % CW_BAND_RANKS], total);
    cw_map by_rank = CW_MAP(cw_op_total, 3);
    CW_EACH (cw_op_total, total, &summary->ops.items) {
        cw_caveats_add_split(caveats, cw_map_find(&request->data.catalog.groups, &total->group),
                             total->basis);
        ((cw_caveats *)caveats)->has_untimed_ops |= total->untimed > 0;
        total->group = total->type = CW_NULL;
        if (total->count != CW_NULL)
            cw_fold_into(&by_rank, &cw_op_total_schema, total);
    }
    cw_map_sort(&by_rank);
    cw_error *error = NULL;
    for (size_t i = 0; i < by_rank.items.count && !error; i++) {
        const cw_op_total *total = CW_AT(&by_rank.items, cw_op_total, i);
        cw_time_split *split = &splits[total->rank % CW_BAND_RANKS];
        split->elapsed_ns = total->elapsed_ns;
        split->transit_ns = total->transit_ns;
        split->sync_ns = total->sync_ns;
        split->wait_ns = total->wait_ns;
        split->basis = total->basis;
        error = CW_ROW(request, columns, cw_int(total->rank), CW_TIME_SPLIT_CELLS(split),
                       cw_ms(cw_timed_count(total) ? cw_or(total->unsplit_ns, 0) : CW_NULL));
    }
    cw_map_free(&by_rank);
    return error;
}

static cw_error *list_durations(cw_request *request)
{
    cw_caveats caveats = {0};
    CW_TRY(cw_request_each_band(request, &request->filter, CW_WANT_OPS | CW_WANT_LINKS, write_band,
                                &caveats));
    CW_TRY(cw_note_no_ops(request));
    return cw_caveats_note(&caveats, request);
}

const cw_view cw_durations_view = {
    .name = "durations",
    .summary = "each rank's communication time, split into transit and wait",
    .example = "commwatch durations llama --group dp-1 --step 40",
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS, CW_BASELINE_PARAMETERS),
    CW_COLUMNS(columns),
    .run = list_durations,
    CW_VARIANTS(CW_BASELINE_VARIANTS(&cw_durations_baseline_view)),
};
