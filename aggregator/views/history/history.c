#include "aggregator/views/history/history.h"

#include <string.h>

#include "aggregator/analysis/grid.h"
#include "aggregator/data/select.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/values.h"

enum {
    MOST_ROWS = 300000,  /* Each is one rank's step. They take about 0.2 s. */
    ROWS_PER_SEEK = 100, /* What finding a stretch in one band costs. */
    FEWEST_STRETCHES = 16,
    MOST_BINS = 2048,
};

/* Steps that end in one window, and how many windows they are in. */
typedef struct {
    int64_t first, last;
    double windows;
} stretch;

typedef struct {
    cw_request *request;
    const cw_filter *filter;
    cw_array bands;     /* int64_t */
    cw_array stretches; /* In order, and apart. */
    bool is_sampled;
    cw_array sampled_steps; /* Then the stretches again, as ranges. */
} plan;

static cw_error *note_window(void *context, const cw_rollup *window)
{
    plan *p = context;
    if (window->bounds.first_step == CW_NULL)
        return NULL;
    stretch next = {cw_max(window->bounds.first_step, p->filter->first_step),
                    cw_min(window->bounds.last_step, p->filter->last_step), 1};
    stretch *before =
        p->stretches.count ? CW_AT(&p->stretches, stretch, p->stretches.count - 1) : NULL;
    if (before && next.last <= before->last) {
        before->windows++;
        return NULL;
    }
    next.first = before ? cw_max(next.first, before->last + 1) : next.first;
    *CW_PUSH(&p->stretches, stretch) = next;
    return NULL;
}

static cw_error *select_stretch(const plan *p, int64_t band, const stretch *steps,
                                cw_rank_steps_fn *visit, void *context)
{
    cw_filter filter = *p->filter;
    filter.first_step = steps->first;
    filter.last_step = steps->last;
    return cw_select_band_steps(&p->request->data, band, &filter, visit, context);
}

static cw_error *count_rows(void *count, cw_array *rows)
{
    *(double *)count += (double)rows->count;
    return NULL;
}

/* The rows of one band's window, going by one in the middle. */
static cw_error *probe(const plan *p, double *rows)
{
    *rows = 0;
    return select_stretch(p, *CW_AT(&p->bands, int64_t, 0),
                          CW_AT(&p->stretches, stretch, p->stretches.count / 2), count_rows, rows);
}

/* Keeps the first, the last, and others evenly between them. */
static void thin_out(plan *p, size_t kept)
{
    stretch *all = p->stretches.items;
    for (size_t i = 0; i < kept; i++)
        all[i] = all[kept > 1 ? i * (p->stretches.count - 1) / (kept - 1) : p->stretches.count - 1];
    p->stretches.count = kept;
    p->is_sampled = true;
    for (size_t i = 0; i < kept; i++)
        *CW_PUSH(&p->sampled_steps, cw_range) = (cw_range){all[i].first, cw_sum(all[i].last, 1)};
}

static cw_error *fit_to_bound(plan *p, cw_rank_need need, int64_t most_bins)
{
    double rows, windows = 0, count = (double)p->stretches.count;
    CW_TRY(probe(p, &rows));
    CW_EACH (const stretch, each, &p->stretches)
        windows += each->windows;
    if (rows * windows * (double)p->bands.count > MOST_ROWS && need == CW_ANY_RANKS &&
        p->bands.count > 1) {
        p->bands.count = 1;
        CW_TRY(cw_request_note(p->request, "the range is long, so these are the times of the job's "
                                           "lowest ranks, 32 at most"));
    }
    double bands = (double)p->bands.count;
    if (rows * windows * bands <= MOST_ROWS || count <= FEWEST_STRETCHES)
        return NULL;
    /* A stretch begins in the window before its own. */
    double cost = (rows * (windows / count + 1) + ROWS_PER_SEEK) * bands;
    double kept = fmin(fmax(MOST_ROWS / cost, FEWEST_STRETCHES), fmin(count, (double)most_bins));
    thin_out(p, (size_t)kept);
    return NULL;
}

static cw_error *make_plan(plan *p, cw_rank_need need, int64_t most_bins)
{
    cw_dataset *data = &p->request->data;
    cw_dataset_list_bands(data, p->filter->rank, &p->bands);
    if (p->bands.count)
        CW_TRY(cw_rollups_walk(data, *CW_AT(&p->bands, int64_t, 0), p->filter, CW_WALK_WINDOWS,
                               note_window, p));
    return p->stretches.count ? fit_to_bound(p, need, most_bins) : NULL;
}

static cw_error *gather_rows(void *of_rank, cw_array *rows)
{
    cw_array *own = (cw_array *)of_rank + CW_AT(rows, cw_activity, 0)->rank % CW_BAND_RANKS;
    memcpy(cw_array_grow(own, sizeof(cw_activity), rows->count), rows->items,
           rows->count * sizeof(cw_activity));
    return NULL;
}

typedef struct {
    const plan *plan;
    cw_history *history;
} taker;

static cw_error *take_rows(void *context, cw_array *rows)
{
    const taker *t = context;
    if (t->plan->is_sampled) {
        size_t kept = 0;
        CW_EACH (const cw_activity, row, rows) {
            if (cw_ranges_contain(&t->plan->sampled_steps, row->step))
                *CW_AT(rows, cw_activity, kept++) = *row;
        }
        rows->count = kept;
    }
    cw_step_figures_add(&t->history->steps, rows, &t->plan->request->data.catalog);
    return NULL;
}

/* Unions over some operations come from raw events, which are read for a range without gaps. */
static cw_error *read_stretch_by_stretch(const plan *p, int64_t band, cw_history *history)
{
    cw_array of_rank[CW_BAND_RANKS] = {0};
    cw_error *error = NULL;
    for (size_t i = 0; i < p->stretches.count && !error; i++)
        error = select_stretch(p, band, CW_AT(&p->stretches, stretch, i), gather_rows, of_rank);
    for (size_t place = 0; place < CW_BAND_RANKS; place++) {
        cw_sort_activities(&of_rank[place]);
        if (!error)
            cw_step_figures_add(&history->steps, &of_rank[place], &p->request->data.catalog);
        cw_array_free(&of_rank[place]);
    }
    return error;
}

static cw_error *read_bands(const plan *p, cw_history *history)
{
    if (!p->is_sampled || !cw_filter_picks_calls(p->filter))
        return cw_select_some_steps(&p->request->data, &p->bands, p->filter,
                                    p->is_sampled ? &p->sampled_steps : NULL, take_rows,
                                    &(taker){p, history});
    CW_EACH (const int64_t, band, &p->bands)
        CW_TRY(read_stretch_by_stretch(p, *band, history));
    return NULL;
}

static void bin_evenly(cw_history *history, size_t most_bins)
{
    const cw_array *steps = &history->steps.items;
    size_t width = (steps->count + most_bins - 1) / most_bins;
    for (size_t first = 0; first < steps->count; first += width) {
        size_t left = steps->count - first;
        *CW_PUSH(&history->bins, cw_step_bin) =
            (cw_step_bin){CW_AT(steps, cw_step_figures, first), left < width ? left : width};
    }
}

static void bin_by_stretch(cw_history *history, const cw_array *stretches)
{
    const cw_step_figures *step = history->steps.items.items;
    const cw_step_figures *end = step + history->steps.items.count;
    CW_EACH (const stretch, each, stretches) {
        cw_step_bin bin = {step, 0};
        for (; step < end && step->step <= each->last; step++)
            bin.count++;
        if (bin.count)
            *CW_PUSH(&history->bins, cw_step_bin) = bin;
    }
}

static cw_error *follow_plan(const plan *p, int64_t most_bins, cw_history *history)
{
    CW_TRY(read_bands(p, history));
    cw_map_sort(&history->steps);
    if (!history->steps.items.count)
        return cw_note_no_steps(p->request);
    if (!p->is_sampled) {
        bin_evenly(history, (size_t)most_bins);
        return NULL;
    }
    bin_by_stretch(history, &p->stretches);
    return cw_request_note(
        p->request,
        "the range is long, so only %zu steps were read, in %zu stretches spread "
        "over it; a shorter range of steps shows them all",
        history->steps.items.count, history->bins.count);
}

cw_error *cw_history_read(cw_request *request, const cw_filter *filter, cw_rank_need need,
                          int64_t most_bins, cw_history *history)
{
    *history = (cw_history){.steps = CW_MAP(cw_step_figures, 1)};
    plan p = {request, filter};
    cw_error *error = make_plan(&p, need, most_bins);
    if (!error)
        error = follow_plan(&p, most_bins, history);
    cw_array_free(&p.bands);
    cw_array_free(&p.stretches);
    cw_array_free(&p.sampled_steps);
    return error;
}

void cw_history_free(cw_history *history)
{
    cw_step_figures_free(&history->steps);
    cw_array_free(&history->bins);
}

cw_error *cw_bins_argument(const cw_query *query, const char *name, int64_t *bins)
{
    CW_TRY(cw_integer_argument(query, name, bins));
    if (*bins < 1 || *bins > MOST_BINS)
        return cw_error_new(CW_USAGE, "%s must be from 1 to %d, not %ld", name, MOST_BINS,
                            (long)*bins);
    return NULL;
}
