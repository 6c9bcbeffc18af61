#include "aggregator/analysis/overlap.h"

#include <string.h>

#include "aggregator/views/filters.h"
#include "aggregator/views/values.h"

static const cw_parameter by_parameter = {"by", "rank|step",
                                          "a row per rank, or per rank and step"};

static const cw_column columns[] = {
    {"rank", CW_VALUE_INT, "", "global rank"},
    {"step", CW_VALUE_INT, "", "with --by step"},
    {"computing_us", CW_VALUE_REAL, "us",
     "the union of compute; if inferred, all time outside the library"},
    {"communication_us", CW_VALUE_REAL, "us", "the union of operations, waiting included"},
    {"overlapped_us", CW_VALUE_REAL, "us", "both at once"},
    {"not_overlapped_us", CW_VALUE_REAL, "us", "communication alone"},
    {"free_us", CW_VALUE_REAL, "us", "neither"},
    {"overlap_percent", CW_VALUE_REAL, "%", "overlapped over communication"},
    {"basis", CW_VALUE_TEXT, "",
     "measured from compute records, or inferred from time in the library"},
};

static int by_rank_and_step(const void *left, const void *right)
{
    const cw_activity *a = left, *b = right;
    return a->rank != b->rank ? cw_compare(a->rank, b->rank) : cw_compare(a->step, b->step);
}

static cw_error *write_band(cw_request *request, cw_summary *summary, void *any_unknown)
{
    cw_array *rows =
        summary->wanted & CW_WANT_STEPS ? &summary->steps.items : &summary->ranks.items;
    cw_array_sort(rows, sizeof(cw_activity), by_rank_and_step);
    const cw_filter *filter = &request->filter;
    const cw_catalog *catalog = &request->data.catalog;
    CW_EACH (const cw_activity, activity, rows) {
        if (filter->group != CW_NULL &&
            !cw_catalog_find_membership(catalog, filter->group, activity->rank))
            continue;
        cw_overlap o = cw_overlap_of(activity, catalog, !cw_filter_picks_calls(filter));
        *(bool *)any_unknown |= o.basis == CW_NULL && o.communication_ns > 0;
        CW_TRY(CW_ROW(request, columns, cw_int(activity->rank), cw_int(activity->step),
                      cw_us(o.computing_ns), cw_us(o.communication_ns), cw_us(o.overlapped_ns),
                      cw_us(o.not_overlapped_ns), cw_us(o.free_ns),
                      cw_percent(o.overlapped_ns, o.communication_ns), cw_basis(o.basis)));
    }
    return NULL;
}

static cw_error *list_overlap(cw_request *request)
{
    const char *by = cw_query_argument(request->query, "by");
    bool by_step = by && strcmp(by, "step") == 0, any_unknown = false;
    if (by && !by_step && strcmp(by, "rank") != 0)
        return cw_error_new(CW_USAGE, "by must be rank or step, not '%s'", by);
    CW_TRY(cw_request_each_band(request, &request->filter, by_step ? CW_WANT_STEPS : CW_WANT_RANKS,
                                write_band, &any_unknown));
    if (by_step)
        CW_TRY(cw_note_no_steps(request));
    return any_unknown ? cw_request_note(request, "overlap is not measured on ranks whose source "
                                                  "gives no compute records")
                       : NULL;
}

const cw_view cw_overlap_view = {
    .name = "overlap",
    .summary = "how much communication is hidden behind compute",
    .example = "commwatch overlap llama --by step --rank 0",
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS, &by_parameter),
    CW_COLUMNS(columns),
    .run = list_overlap,
};
