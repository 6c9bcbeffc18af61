#include "aggregator/analysis/overlap.h"

#include <string.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/data/select.h"
#include "aggregator/views/compare/baseline.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/values.h"

static const cw_parameter by_parameter = {"by", "rank|step",
                                          "a row per rank, or per rank and step"};

static const cw_column columns[] = {
    {"rank", CW_VALUE_INT, "", "global rank"},
    {"step", CW_VALUE_INT, "", "with --by step, if the attempt has steps"},
    {"computing_us", CW_VALUE_REAL, "us",
     "the union of compute; if inferred, all time outside the library"},
    {"communication_us", CW_VALUE_REAL, "us", "the union of operations, waiting included"},
    {"overlapped_us", CW_VALUE_REAL, "us", "both at once"},
    {"not_overlapped_us", CW_VALUE_REAL, "us", "communication alone"},
    {"free_us", CW_VALUE_REAL, "us", "neither"},
    {"overlap_percent", CW_VALUE_REAL, "%", "overlapped over communication"},
    {"stage_us", CW_VALUE_REAL, "us", "all its time, less the bubble"},
    {"bubble_us", CW_VALUE_REAL, "us", "the time in receives, where a pipeline stage waits"},
    {"basis", CW_VALUE_TEXT, "",
     "measured from compute records, reported by a vendor, or inferred from time in the library"},
    {"not_overlapped_less_bubble_us", CW_VALUE_REAL, "us", "not below 0", true},
    {"preparing_us", CW_VALUE_REAL, "us", "from the host's start of a step to the device's", true},
    {"sampled_us", CW_VALUE_REAL, "us",
     "if compute is only sampled, the time that the first six figures are of", true},
};

typedef struct {
    bool job_communicates;
    bool any_unknown, any_sampled;
} lister;

static cw_error *write_activity(cw_request *request, lister *l, cw_activity activity)
{
    const cw_filter *filter = &request->filter;
    const cw_catalog *catalog = &request->data.catalog;
    if (cw_filter_has_times(filter))
        activity.watched_ns = CW_NULL; /* A profiler's windows are not cut at the range's edges. */
    cw_overlap o = cw_measured_overlap_of(&activity, catalog, !cw_filter_picks_calls(filter));
    const cw_rank *rank = cw_map_find(&catalog->ranks, &activity.rank);
    bool is_sampled = rank->samples_compute != CW_NULL;
    l->any_sampled |= is_sampled;
    l->any_unknown |= !is_sampled && o.basis == CW_NULL && o.communication_ns != 0;
    if (is_sampled && cw_filter_has_times(filter))
        o.free_ns = CW_NULL;
    if (!l->job_communicates && !o.communication_ns)
        o.communication_ns = o.overlapped_ns = o.not_overlapped_ns = o.stage_ns = o.bubble_ns =
            o.preparing_ns = CW_NULL;
    int64_t rest_ns = is_sampled ? CW_NULL : cw_minus(o.not_overlapped_ns, o.bubble_ns);
    return CW_ROW(request, columns, cw_int(activity.rank), cw_int(activity.step),
                  cw_us(o.computing_ns), cw_us(o.communication_ns), cw_us(o.overlapped_ns),
                  cw_us(o.not_overlapped_ns), cw_us(o.free_ns),
                  cw_percent(o.overlapped_ns, o.communication_ns), cw_us(o.stage_ns),
                  cw_us(o.bubble_ns), cw_basis(o.basis),
                  cw_us(rest_ns == CW_NULL ? CW_NULL : cw_max(rest_ns, 0)), cw_us(o.preparing_ns),
                  cw_us(activity.sampled_ns));
}

static cw_error *write_band(cw_request *request, cw_summary *summary, void *context)
{
    cw_array *rows =
        summary->wanted & CW_WANT_STEPS ? &summary->steps.items : &summary->ranks.items;
    cw_sort_activities(rows);
    cw_symbol group = request->filter.group;
    CW_EACH (const cw_activity, activity, rows) {
        if (group == CW_NULL ||
            cw_catalog_find_membership(&request->data.catalog, group, activity->rank))
            CW_TRY(write_activity(request, context, *activity));
    }
    return NULL;
}

static bool has_member(const cw_catalog *catalog, cw_symbol group, int64_t band)
{
    for (int64_t place = 0; place < CW_BAND_RANKS; place++) {
        if (cw_catalog_find_membership(catalog, group, band * CW_BAND_RANKS + place))
            return true;
    }
    return false;
}

/* A group's unions come from raw events, so the bands without any of its members are left out. */
static cw_error *write_bands(cw_request *request, int wanted, lister *l)
{
    const cw_filter *filter = &request->filter;
    cw_array bands = {0};
    cw_dataset_list_bands(&request->data, filter->rank, &bands);
    cw_error *error = NULL;
    for (size_t i = 0; i < bands.count && !error; i++) {
        int64_t band = *CW_AT(&bands, int64_t, i);
        if (filter->group != CW_NULL && !has_member(&request->data.catalog, filter->group, band))
            continue;
        cw_summary summary;
        cw_summary_init(&summary, wanted);
        error = cw_select_band(&request->data, band, filter, &summary);
        if (!error)
            error = write_band(request, &summary, l);
        cw_summary_free(&summary);
    }
    cw_array_free(&bands);
    return error;
}

static cw_error *list_overlap(cw_request *request)
{
    const char *by = cw_query_argument(request->query, "by");
    bool by_step = by && strcmp(by, "step") == 0;
    if (by && !by_step && strcmp(by, "rank") != 0)
        return cw_error_new(CW_USAGE, "by must be rank or step, not '%s'", by);
    /* A capture of one device has no communication, which is not the same as none being measured.
     */
    lister l = {cw_catalog_has_ops(&request->data.catalog)};
    cw_bounds bounds = cw_no_bounds;
    int64_t op_count;
    if (by_step)
        CW_TRY(cw_select_extent(&request->data, &bounds, &op_count));
    int wanted = bounds.first_step != CW_NULL ? CW_WANT_STEPS : CW_WANT_RANKS;
    CW_TRY(write_bands(request, wanted, &l));
    if (by_step && wanted == CW_WANT_RANKS)
        CW_TRY(cw_note_no_steps(request));
    if (l.any_sampled)
        CW_TRY(cw_request_note(request, "compute was sampled: a row with a basis is of the time "
                                        "inside its samples, and overlap is unknown in the rest"));
    return l.any_unknown ? cw_request_note(request, "overlap is not measured on ranks whose source "
                                                    "gives no compute records")
                         : NULL;
}

const cw_view cw_overlap_view = {
    .name = "overlap",
    .summary = "how much communication is hidden behind compute",
    .example = "commwatch overlap llama --by step --rank 0",
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS, &by_parameter, CW_BASELINE_PARAMETERS),
    CW_COLUMNS(columns),
    .run = list_overlap,
    CW_VARIANTS(CW_BASELINE_VARIANTS(&cw_overlap_baseline_view)),
};
