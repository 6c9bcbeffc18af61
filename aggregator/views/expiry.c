#include "aggregator/views/expiry.h"

#include "aggregator/analysis/grid.h"
#include "aggregator/analysis/phrase.h"
#include "aggregator/analysis/step_vector.h"
#include "aggregator/data/rollups.h"

typedef struct {
    cw_dataset *dataset;
    bool has_edge;
    cw_bounds *reach;
} reaching;

/* A window begins at another step and time for each rank, and its bounds are of the earliest. */
static cw_error *take_each_rank(const reaching *r, const cw_rollup *window)
{
    const cw_catalog *catalog = &r->dataset->catalog;
    int64_t slice = cw_slices_of_window(window->index, &catalog->wide.items).first;
    cw_step_vectors vectors = {0};
    cw_array rows = {0};
    cw_error *error = cw_rollups_read_steps(r->dataset, window, &vectors);
    for (int64_t place = 0; place < CW_BAND_RANKS && !error; place++) {
        const cw_rank *rank =
            cw_map_find(&catalog->ranks, &(int64_t){window->band * CW_BAND_RANKS + place});
        if (!rank || rank->base_ns == CW_NULL)
            continue;
        r->reach->first_ns = cw_max(r->reach->first_ns, cw_sum(rank->base_ns, slice * CW_SLICE_NS));
        rows.count = 0;
        error = cw_step_vectors_read(&vectors, rank->rank, &cw_everything, &rows);
        if (rows.count)
            r->reach->first_step = cw_max(r->reach->first_step, CW_AT(&rows, cw_activity, 0)->step);
    }
    cw_array_free(&rows);
    cw_step_vectors_free(&vectors);
    return error;
}

static cw_error *take_first(void *context, const cw_rollup *window)
{
    const reaching *r = context;
    r->reach->first_step = cw_max(r->reach->first_step, window->bounds.first_step);
    r->reach->first_ns = cw_max(r->reach->first_ns, window->bounds.first_ns);
    return r->has_edge ? take_each_rank(r, window) : NULL;
}

cw_error *cw_reach_of(cw_dataset *dataset, bool summaries, cw_bounds *reach)
{
    const cw_held *held = &dataset->holding.is;
    int64_t edge = summaries ? held->rollups_from : held->raw_from;
    *reach = cw_no_bounds;
    reaching r = {dataset, edge != CW_NULL, reach};
    cw_array bands = {0};
    cw_dataset_list_bands(dataset, CW_NULL, &bands);
    cw_error *error = NULL;
    for (size_t i = 0; i < bands.count && !error; i++)
        error = cw_rollups_first_window(dataset, *CW_AT(&bands, int64_t, i), edge, take_first, &r);
    cw_array_free(&bands);
    /* The edge mostly runs through a step. */
    if (r.has_edge && reach->first_step != CW_NULL)
        reach->first_step++;
    return error;
}

static cw_phrase span_of(const cw_bounds *bounds)
{
    if (bounds->first_step != CW_NULL && bounds->first_step == bounds->last_step)
        return cw_phrase_of("step %ld", (long)bounds->first_step);
    if (bounds->first_step != CW_NULL)
        return cw_phrase_of("steps %ld to %ld", (long)bounds->first_step, (long)bounds->last_step);
    if (bounds->first_ns != CW_NULL)
        return cw_phrase_of("%ld to %ld ns", (long)bounds->first_ns, (long)bounds->last_ns);
    return cw_phrase_of("a vendor's figures");
}

static cw_phrase start_of(const cw_bounds *reach)
{
    return reach->first_step != CW_NULL ? cw_phrase_of("before step %ld", (long)reach->first_step)
           : reach->first_ns != CW_NULL ? cw_phrase_of("before %ld ns", (long)reach->first_ns)
                                        : cw_phrase_of("of the whole attempt");
}

static bool reaches_before(const cw_filter *filter, const cw_bounds *reach)
{
    return (reach->first_step == CW_NULL || filter->first_step < reach->first_step) &&
           (reach->first_ns == CW_NULL || filter->since_ns < reach->first_ns);
}

static cw_error *note_raw(cw_request *request, const char *job, const char *but)
{
    const cw_shortfall *shortfall = &request->data.shortfall;
    cw_bounds reach;
    CW_TRY(cw_reach_of(&request->data, false, &reach));
    cw_phrase start = start_of(&reach);
    if (shortfall->is_omitted)
        CW_TRY(cw_request_note(request,
                               "raw events of %s %s have expired%s, so what needs single "
                               "operations is left out for %s; summaries such as 'op-stats' and "
                               "'steps' still answer",
                               job, start.text, but, span_of(&shortfall->omitted).text));
    if (shortfall->is_widened)
        return cw_request_note(request,
                               "raw events of %s %s have expired%s, so this comes from rollups, "
                               "which cannot be cut at the range's ends: totals may take in more "
                               "than was asked for, within %s",
                               job, start.text, but, span_of(&shortfall->widened).text);
    if (shortfall->is_omitted || !shortfall->is_summarised)
        return NULL;
    return cw_request_note(request,
                           "raw events of %s %s have expired%s, so that part comes from rollups, "
                           "which give the same figures",
                           job, start.text, but);
}

cw_error *cw_note_expiry(cw_request *request)
{
    const cw_holding *holding = &request->data.holding;
    cw_phrase job =
        cw_phrase_of("'%.80s'", cw_symbols_text(&request->attempts.symbols, request->attempt->job));
    const char *but = holding->kept.count ? " except round incidents" : "";
    const cw_view *view = cw_view_find(request->query->view);
    if (view && view->layout == CW_LAYOUT_INCIDENTS)
        return holding->is.expired_incidents
                   ? cw_request_note(request, "older incidents of %s have expired (%ld)", job.text,
                                     (long)holding->is.expired_incidents)
                   : NULL;
    if (holding->is.expired_records)
        CW_TRY(note_raw(request, job.text, but));
    if (holding->is.rollups_from == CW_NULL)
        return NULL;
    cw_bounds reach;
    CW_TRY(cw_reach_of(&request->data, true, &reach));
    if (!holding->is.expired_ops || !reaches_before(&request->filter, &reach))
        return NULL;
    return cw_request_note(request, "rollups of %s %s have expired%s, so that part is left out",
                           job.text, start_of(&reach).text, but);
}
