#include "aggregator/views/compare/run_figures.h"

#include "aggregator/analysis/bandwidth.h"
#include "aggregator/analysis/grid.h"
#include "aggregator/data/select.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/values.h"

static double sum_known(double a, double b)
{
    return isnan(a) ? b : isnan(b) ? a : a + b;
}

void cw_add_calls(cw_map *calls, const cw_call_figures *more)
{
    bool added;
    cw_call_figures *sum = cw_map_insert(calls, more, &added);
    if (added) {
        *sum = *more;
        return;
    }
    sum->ranks += more->ranks;
    sum->count += more->count;
    sum->elapsed_ns += more->elapsed_ns;
    sum->bytes = sum_known(sum->bytes, more->bytes);
    sum->transit_ns = sum_known(sum->transit_ns, more->transit_ns);
    sum->wait_ns = sum_known(sum->wait_ns, more->wait_ns);
}

/* Clocks differ and a range of time cuts steps apart, so it stands for the steps that begin in it
 * on the lowest rank. Leaves the filter as it is if there are none. */
static cw_error *times_to_steps(cw_request *request, cw_filter *filter)
{
    cw_filter sample = cw_period_of(filter);
    sample.since_ns = sample.until_ns = CW_NULL;
    CW_EACH (const cw_rank, rank, &request->data.catalog.ranks.items) {
        if (rank->base_ns != CW_NULL && cw_passes(filter->rank, rank->rank))
            sample.rank = cw_min(sample.rank, rank->rank);
    }
    cw_summary summary;
    cw_summary_init(&summary, CW_WANT_STEPS);
    cw_error *error = cw_select(&request->data, &sample, &summary);
    cw_bounds begun = cw_no_bounds;
    CW_EACH (const cw_activity, activity, &summary.steps.items) {
        int64_t start_ns = cw_or(activity->mark_start_ns, activity->first_ns);
        if (cw_filter_takes_moment(filter, activity->step, start_ns))
            cw_bounds_add(&begun, activity->step, start_ns);
    }
    cw_summary_free(&summary);
    if (begun.first_step != CW_NULL) {
        filter->first_step = begun.first_step;
        filter->last_step = begun.last_step;
        filter->since_ns = filter->until_ns = CW_NULL;
    }
    return error;
}

static cw_error *add_steps(void *context, cw_array *activities)
{
    cw_run *run = context;
    cw_pace_add_steps(&run->pace, activities, &run->filter, &run->side->request.data.catalog);
    return NULL;
}

static cw_filter activity_filter(const cw_run *run)
{
    cw_filter filter = cw_period_of(&run->filter);
    filter.rank = run->filter.rank;
    return filter;
}

/* Leaves the pace empty if the selection has no steps. */
static cw_error *measure_steps(cw_run *run)
{
    cw_request *request = &run->side->request;
    if (cw_filter_has_times(&run->filter))
        CW_TRY(times_to_steps(request, &run->filter));
    if (cw_filter_has_times(&run->filter))
        return NULL;
    cw_filter with_neighbours = activity_filter(run);
    if (with_neighbours.first_step != CW_NULL) {
        with_neighbours.first_step = cw_max(with_neighbours.first_step - 1, CW_NULL + 1);
        with_neighbours.last_step = cw_sum(with_neighbours.last_step, 1);
    }
    CW_TRY(cw_select_steps(&request->data, &with_neighbours, add_steps, run));
    run->filter.first_step = run->pace.first_step;
    run->filter.last_step = run->pace.last_step;
    return NULL;
}

static cw_error *add_wholes(cw_request *request, cw_summary *summary, void *context)
{
    cw_run *run = context;
    cw_map_sort(&summary->ranks);
    CW_EACH (cw_activity, activity, &summary->ranks.items) {
        if (cw_filter_has_times(&run->filter))
            activity->watched_ns = CW_NULL; /* A profiler's windows are not cut at the edges. */
        cw_pace_add_whole(&run->pace, activity, &request->data.catalog);
    }
    return NULL;
}

static cw_error *measure_whole(cw_run *run)
{
    cw_pace_free(&run->pace);
    cw_pace_init(&run->pace);
    run->filter = run->side->request.filter;
    cw_filter filter = activity_filter(run);
    return cw_request_each_band(&run->side->request, &filter, CW_WANT_RANKS, add_wholes, run);
}

static void scale_to_baseline(cw_runs *runs)
{
    double scale = cw_pace_mean(&runs->baseline.pace, CW_PACE_OPS) /
                   cw_pace_mean(&runs->job.pace, CW_PACE_OPS);
    runs->job.scale = isfinite(scale) && scale > 0 ? scale : 1;
    CW_EACH (cw_rank_pace, rank, &runs->job.pace.ranks.items) {
        for (size_t i = 0; i < CW_PACE_FIGURES; i++)
            rank->of[i] *= runs->job.scale;
    }
}

static void add_totals(cw_run *run, const cw_map *totals, uint32_t *callers)
{
    CW_EACH (const cw_op_total, total, &totals->items) {
        const cw_rank_pace *rank = cw_map_find(&run->pace.ranks, &total->rank);
        if (total->count == CW_NULL || (!rank && run->pace.first_step != CW_NULL))
            continue;
        double factor = run->scale / (rank ? (double)rank->steps : 1);
        cw_add_calls(&run->calls,
                     &(cw_call_figures){total->group, total->type, 1, factor * (double)total->count,
                                        factor * cw_double(total->bytes),
                                        factor * cw_double(total->elapsed_ns),
                                        factor * cw_double(total->transit_ns),
                                        factor * cw_double(total->wait_ns)});
        run->split_basis |= cw_or(total->basis, 0);
        *callers |= UINT32_C(1) << total->rank % CW_BAND_RANKS;
    }
}

static void add_links(cw_run *run, const cw_map *totals)
{
    cw_map loads = CW_MAP(cw_link_load, 2);
    cw_add_link_loads(&totals->items, &(cw_references){0}, false, &loads);
    CW_EACH (const cw_link_load, load, &loads.items) {
        if (load->link == CW_NULL || load->time_ns <= 0)
            continue;
        cw_link_figures *link = cw_map_insert(&run->links, &load->link, NULL);
        link->bytes += (double)load->timed_bytes;
        link->time_ns += (double)load->time_ns;
    }
    cw_map_free(&loads);
}

static cw_error *add_calls(cw_request *request, cw_summary *summary, void *context)
{
    (void)request;
    cw_run *run = context;
    /* A sum of reals depends on its order, which must not be that in which the data came. */
    cw_map_sort(&summary->ops);
    cw_map_sort(&summary->stats);
    cw_map_sort(&summary->links);
    uint32_t callers = 0;
    add_totals(run, &summary->ops, &callers);
    add_totals(run, &summary->stats, &callers);
    run->callers += __builtin_popcount(callers);
    add_links(run, &summary->links);
    cw_symbols_copy_all(&run->symbols, &summary->symbols);
    return NULL;
}

static cw_error *measure_calls(cw_run *run)
{
    cw_side *side = run->side;
    if (!side->lacks_calls)
        CW_TRY(cw_request_each_band(&side->request, &run->filter,
                                    CW_WANT_OPS | CW_WANT_STATS | CW_WANT_LINKS, add_calls, run));
    if (run->pace.ranks.items.count || run->calls.items.count || run->links.items.count)
        return NULL;
    cw_bounds bounds;
    int64_t op_count;
    CW_TRY(cw_select_extent(&side->request.data, &bounds, &op_count));
    cw_error *error =
        bounds.first_step == CW_NULL
            ? cw_error_new(CW_NOT_FOUND, "'%s' has nothing in this selection, and no steps",
                           side->job)
            : cw_error_new(CW_NOT_FOUND,
                           "'%s' has nothing in this selection; its steps are %ld to %ld",
                           side->job, (long)bounds.first_step, (long)bounds.last_step);
    return side->label ? cw_error_wrap(error, "%s", side->label) : error;
}

static void init_run(cw_run *run, cw_side *side)
{
    *run = (cw_run){.side = side,
                    .filter = side->request.filter,
                    .scale = 1,
                    .calls = CW_MAP(cw_call_figures, 2),
                    .links = CW_MAP(cw_link_figures, 1)};
    cw_pace_init(&run->pace);
}

cw_error *cw_runs_measure(cw_runs *runs, cw_sides *sides)
{
    init_run(&runs->job, &sides->job);
    init_run(&runs->baseline, &sides->baseline);
    CW_TRY(measure_steps(&runs->job));
    CW_TRY(measure_steps(&runs->baseline));
    runs->by_step = runs->job.pace.ranks.items.count && runs->baseline.pace.ranks.items.count;
    if (!runs->by_step) {
        CW_TRY(measure_whole(&runs->job));
        CW_TRY(measure_whole(&runs->baseline));
        scale_to_baseline(runs);
    }
    CW_TRY(measure_calls(&runs->baseline));
    return measure_calls(&runs->job);
}

static void free_run(cw_run *run)
{
    cw_pace_free(&run->pace);
    cw_map_free(&run->calls);
    cw_map_free(&run->links);
    cw_symbols_free(&run->symbols);
}

void cw_runs_free(cw_runs *runs)
{
    free_run(&runs->job);
    free_run(&runs->baseline);
}
