#include "aggregator/analysis/overlap.h"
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
    cw_activity sums; /* Of all ranks; the step is the key. */
    int64_t ranks, marked_ranks;
    int64_t duration_ns, longest_ns, communication_ns;
} step_total;

static cw_error *add_band(cw_request *request, cw_summary *summary, void *steps)
{
    CW_EACH (const cw_activity, activity, &summary->steps.items) {
        cw_overlap overlap = cw_overlap_of(activity, &request->data.catalog, true);
        bool added;
        step_total *total = cw_map_insert(steps, &activity->step, &added);
        if (added)
            *total = (step_total){*activity, 0, 0, CW_NULL, CW_NULL, 0};
        else
            cw_row_fold(&cw_activity_schema, &total->sums, activity);
        int64_t duration_ns = overlap.basis == CW_REPORTED_BASIS
                                  ? overlap.span_ns
                                  : cw_minus(activity->mark_end_ns, activity->mark_start_ns);
        total->communication_ns = cw_sum(total->communication_ns, overlap.communication_ns);
        total->ranks++;
        total->marked_ranks += duration_ns != CW_NULL;
        total->duration_ns = cw_sum(total->duration_ns, duration_ns);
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
    cw_map steps = CW_MAP(step_total, 1);
    cw_error *error =
        cw_request_each_band(request, &request->filter, CW_WANT_STEPS, add_band, &steps);
    cw_map_sort(&steps);
    for (size_t i = 0; i < steps.items.count && !error; i++) {
        const step_total *step = CW_AT(&steps.items, step_total, i);
        const cw_activity *sums = &step->sums;
        error = CW_ROW(request, columns, cw_int(sums->step), cw_int(step->ranks),
                       cw_int(cw_or(sums->ops, 0)), cw_mb(sums->bytes),
                       mean_ms(step->duration_ns, step->marked_ranks), cw_ms(step->longest_ns),
                       mean_ms(step->communication_ns, step->ranks),
                       mean_ms(sums->transit_ns, step->ranks), mean_ms(sums->wait_ns, step->ranks));
    }
    if (!error && !steps.items.count)
        error = cw_note_no_steps(request);
    cw_map_free(&steps);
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
