#include "aggregator/analysis/overlap.h"
#include "aggregator/analysis/step_map.h"
#include "aggregator/data/select.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/history/history.h"
#include "aggregator/views/values.h"

static const cw_parameter bins_parameter = {"bins", "N", "at most so many rows, for a chart"};

static const cw_column columns[] = {
    {"step", CW_VALUE_INT, "", "as the job marked it"},
    {"ranks", CW_VALUE_INT, "", "ranks that have reported some of it"},
    {"ops", CW_VALUE_INT, "", "completed operations on all of them"},
    {"size_mb", CW_VALUE_REAL, "MB", "the sum of their sizes"},
    {"duration_ms", CW_VALUE_REAL, "ms",
     "as marked, or as a vendor reports it: the mean over ranks"},
    {"longest_ms", CW_VALUE_REAL, "ms", "the same on the rank where it was longest"},
    {"communication_ms", CW_VALUE_REAL, "ms", "with an operation in flight: the mean over ranks"},
    {"transit_ms", CW_VALUE_REAL, "ms", "moving data: the mean over ranks"},
    {"wait_ms", CW_VALUE_REAL, "ms", "waiting for other ranks: the mean over ranks"},
};

typedef struct {
    int64_t step;
    int64_t ranks, marked_ranks;
    int64_t ops, bytes, duration_ns, communication_ns, transit_ns, wait_ns; /* Sums over them. */
    int64_t longest_ns;
} step_total;

typedef struct {
    const cw_catalog *catalog;
    cw_map steps; /* step_total */
} totals;

static cw_error *add_rank(void *context, cw_array *activities)
{
    totals *t = context;
    size_t next = 0;
    const cw_rank *rank = cw_rank_of(activities, t->catalog);
    CW_EACH (const cw_activity, activity, activities) {
        cw_overlap overlap = cw_overlap_on(activity, rank, true);
        bool added;
        step_total *total = cw_insert_step(&t->steps, activity->step, &next, &added);
        if (added)
            total->bytes = total->duration_ns = total->transit_ns = total->wait_ns =
                total->longest_ns = CW_NULL;
        int64_t duration_ns = overlap.basis == CW_REPORTED_BASIS
                                  ? overlap.span_ns
                                  : cw_minus(activity->mark_end_ns, activity->mark_start_ns);
        total->ranks++;
        total->marked_ranks += duration_ns != CW_NULL;
        total->ops = cw_sum(total->ops, activity->ops);
        total->bytes = cw_sum(total->bytes, activity->bytes);
        total->duration_ns = cw_sum(total->duration_ns, duration_ns);
        total->communication_ns = cw_sum(total->communication_ns, overlap.communication_ns);
        total->transit_ns = cw_sum(total->transit_ns, activity->transit_ns);
        total->wait_ns = cw_sum(total->wait_ns, activity->wait_ns);
        total->longest_ns = cw_max(total->longest_ns, duration_ns);
    }
    return NULL;
}

static cw_value mean_ms(int64_t sum_ns, int64_t count)
{
    return cw_real(cw_double(sum_ns) / (double)count / 1e6);
}

static cw_error *list_steps(cw_request *request)
{
    totals t = {&request->data.catalog, CW_MAP(step_total, 1)};
    cw_error *error = cw_select_steps(&request->data, &request->filter, add_rank, &t);
    cw_map_sort(&t.steps);
    for (size_t i = 0; i < t.steps.items.count && !error; i++) {
        const step_total *step = CW_AT(&t.steps.items, step_total, i);
        error = CW_ROW(request, columns, cw_int(step->step), cw_int(step->ranks), cw_int(step->ops),
                       cw_mb(step->bytes), mean_ms(step->duration_ns, step->marked_ranks),
                       cw_ms(step->longest_ns), mean_ms(step->communication_ns, step->ranks),
                       mean_ms(step->transit_ns, step->ranks), mean_ms(step->wait_ns, step->ranks));
    }
    if (!error && !t.steps.items.count)
        error = cw_note_no_steps(request);
    cw_map_free(&t.steps);
    return error;
}

const cw_view cw_steps_view = {
    .name = "steps",
    .summary = "each step's length and its communication",
    .example = "commwatch steps llama --step 100:120",
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS, &bins_parameter),
    CW_COLUMNS(columns),
    .run = list_steps,
    CW_VARIANTS({&bins_parameter, NULL, &cw_binned_steps_view}),
};
