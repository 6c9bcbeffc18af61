#include "aggregator/views/bench/project.h"

#include <stdlib.h>

static const cw_parameter nodes_parameter = {"nodes", "N", "of the projected system; required"};

static const cw_column columns[] = {
    {"collective", CW_VALUE_TEXT, "", "the operation"},
    {"dtype", CW_VALUE_TEXT, "", "the type of its elements"},
    {"size_bytes", CW_VALUE_INT, "B", "the size that is asked for, before the suite rounds it"},
    {"mask", CW_VALUE_TEXT, "", "the split mask: 0x0 is one group"},
    {"latency_s", CW_VALUE_REAL, "s", "the projected time"},
    {"low_s", CW_VALUE_REAL, "s", "the lower end of its range"},
    {"high_s", CW_VALUE_REAL, "s", "the upper end"},
    {"method", CW_VALUE_TEXT, "", "the model and the scales that it rests on, or measured"},
    {"backtest_percent", CW_VALUE_REAL, "%",
     "the median error over all sizes when the other scales predict the largest"},
    {"size_backtest_percent", CW_VALUE_REAL, "%",
     "that error at the nearest size; negative if it predicted too little", true},
    {"aggregation", CW_VALUE_TEXT, "", "of the source runs: only max is a worst case"},
    {"optimal", CW_VALUE_INT, "", "1 for the smallest size within 5% of the best bandwidth", true},
    {"busbw_gb_s", CW_VALUE_REAL, "GB/s", "the bus bandwidth at the projected time", true},
    {"nodes", CW_VALUE_INT, "", "of the projected system", true},
    {"ranks", CW_VALUE_INT, "", "of the projected system", true},
    {"group_ranks", CW_VALUE_INT, "", "in one of its communicators", true},
    {"memory", CW_VALUE_TEXT, "", "accelerator or host-memory", true},
    {"source_runs", CW_VALUE_LIST, "", "the runs that it rests on: file, run, nodes and ranks",
     true},
};

typedef struct {
    cw_value fields[4];
} source_run;

static cw_error *write_size(cw_request *request, const cw_projection_target *target,
                            const cw_projected_case *projected, const cw_projected_size *size,
                            cw_value sources)
{
    const cw_series *series = projected->series;
    const cw_estimate *estimate = &size->estimate;
    double factor = cw_bench_bus_factor(series->collective, projected->reach.ranks);
    cw_phrase method = cw_projection_method(projected, size->basis);
    cw_bench_mask_text mask;
    return CW_ROW(request, columns, cw_text(series->collective), cw_text(series->dtype),
                  cw_int(size->size_bytes), cw_text(cw_bench_mask_name(series->mask, mask)),
                  cw_real(estimate->seconds), cw_real(estimate->low_s), cw_real(estimate->high_s),
                  cw_text(method.text), cw_real(100 * projected->backtest_error),
                  cw_real(100 * estimate->backtest_error), cw_text(cw_series_aggregation(series)),
                  cw_int(size->is_optimal),
                  cw_real(factor * (double)size->size_bytes / estimate->seconds / 1e9),
                  cw_int(target->nodes), cw_int(target->nodes * target->ranks_per_node),
                  cw_int(projected->reach.ranks), cw_text(cw_bench_memory_name(target->memory)),
                  sources);
}

static cw_error *write_case(cw_request *request, const cw_projection_target *target,
                            const cw_projected_case *projected)
{
    if (!projected->sizes.count)
        return cw_request_note(request, "too little data to project %s: %s",
                               cw_projected_case_name(projected).text, projected->refusal.text);
    size_t count = projected->runs.count;
    source_run *runs = cw_resize(NULL, count, sizeof *runs);
    cw_value *sources = cw_resize(NULL, count, sizeof *sources);
    for (size_t i = 0; i < count; i++) {
        const cw_bench_run *run = *CW_AT(&projected->runs, const cw_bench_run *, i);
        runs[i] = (source_run){
            {cw_keyed("file", cw_text(run->file)), cw_keyed("run", cw_int(run->number)),
             cw_keyed("nodes", cw_int(run->hosts)), cw_keyed("ranks", cw_int(run->ranks))}};
        sources[i] = cw_object(runs[i].fields, CW_COUNT(runs[i].fields));
    }
    cw_error *error = NULL;
    CW_EACH (const cw_projected_size, size, &projected->sizes) {
        if (!error)
            error = write_size(request, target, projected, size, cw_list(sources, count));
    }
    free(runs);
    free(sources);
    return error;
}

static cw_error *write_projection(cw_request *request, const cw_bench_system *system)
{
    cw_projection projection;
    cw_array caveats = {0};
    cw_error *error = cw_request_projection(request, system, nodes_parameter.name, &projection);
    if (!error)
        cw_projection_caveats(&projection, &caveats);
    CW_EACH (const cw_phrase, caveat, &caveats)
        error = error ? error : cw_request_note(request, "%s", caveat->text);
    CW_EACH (const cw_projected_case, projected, &projection.cases)
        error = error ? error : write_case(request, &projection.target, projected);
    cw_array_free(&caveats);
    cw_projection_free(&projection);
    return error;
}

static cw_error *list_projection(cw_request *request)
{
    return cw_request_with_system(request, write_projection);
}

const cw_view cw_bench_project_view = {
    .name = "bench-project",
    .summary = "every measured case at another scale, with its range and back-test error",
    .example = "commwatch bench project pilot --nodes 384\n"
               "commwatch bench project pilot --nodes 384 --ranks-per-node 8 --link-speed 800:3200",
    .is_glance = true,
    CW_PARAMETERS(&cw_system_parameter, &nodes_parameter, CW_TARGET_PARAMETERS,
                  &cw_memory_parameter),
    CW_COLUMNS(columns),
    .run = list_projection,
};
