#include "aggregator/views/view.h"

#include <string.h>

#include "aggregator/views/request.h"

/* clang-format off */
extern const cw_view cw_jobs_view;
extern const cw_view cw_top_view;
extern const cw_view cw_incidents_view;
extern const cw_view cw_report_view;
extern const cw_view cw_nodes_view;
extern const cw_view cw_evidence_view;
extern const cw_view cw_compare_view;
extern const cw_view cw_slow_cards_view;
extern const cw_view cw_advice_view;
extern const cw_view cw_counters_view;
extern const cw_view cw_matrix_view;
extern const cw_view cw_heat_map_view;
extern const cw_view cw_bandwidth_view;
extern const cw_view cw_links_view;
extern const cw_view cw_overlap_view;
extern const cw_view cw_durations_view;
extern const cw_view cw_op_stats_view;
extern const cw_view cw_ops_view;
extern const cw_view cw_tasks_view;
extern const cw_view cw_timeline_view;
extern const cw_view cw_lanes_view;
extern const cw_view cw_steps_view;
extern const cw_view cw_lateness_view;
extern const cw_view cw_ranks_view;
extern const cw_view cw_groups_view;
extern const cw_view cw_choices_view;
extern const cw_view cw_attempts_view;
extern const cw_view cw_storage_view;
extern const cw_view cw_status_view;
extern const cw_view cw_shards_view;
extern const cw_view cw_bench_systems_view;
extern const cw_view cw_bench_runs_view;
extern const cw_view cw_bench_results_view;
extern const cw_view cw_bench_coverage_view;
extern const cw_view cw_bench_project_view;
extern const cw_view cw_bench_report_view;
extern const cw_view cw_bench_compare_view;

const cw_view *const cw_views[] = {
    &cw_jobs_view,
    &cw_top_view,
    &cw_incidents_view,
    &cw_report_view,
    &cw_nodes_view,
    &cw_evidence_view,
    &cw_compare_view,
    &cw_slow_cards_view,
    &cw_advice_view,
    &cw_counters_view,
    &cw_matrix_view,
    &cw_heat_map_view,
    &cw_bandwidth_view,
    &cw_links_view,
    &cw_overlap_view,
    &cw_durations_view,
    &cw_op_stats_view,
    &cw_ops_view,
    &cw_tasks_view,
    &cw_timeline_view,
    &cw_lanes_view,
    &cw_steps_view,
    &cw_lateness_view,
    &cw_ranks_view,
    &cw_groups_view,
    &cw_choices_view,
    &cw_attempts_view,
    &cw_storage_view,
    &cw_status_view,
    &cw_shards_view,
    &cw_bench_systems_view,
    &cw_bench_runs_view,
    &cw_bench_results_view,
    &cw_bench_coverage_view,
    &cw_bench_compare_view,
    &cw_bench_project_view,
    &cw_bench_report_view,
    NULL,
};
/* clang-format on */

const cw_view *cw_view_find(const char *name)
{
    const cw_view *const *view = cw_views;
    while (*view && strcmp((*view)->name, name) != 0)
        view++;
    return *view;
}

static bool asks_for(const cw_variant *variant, const cw_query *query)
{
    const char *value = cw_query_argument(query, variant->parameter->name);
    if (!value || variant->value)
        return value && strcmp(value, variant->value) == 0;
    return variant->parameter->argument || cw_switch_is_on(value);
}

const cw_view *cw_view_variant(const cw_view *view, const cw_query *query)
{
    for (const cw_variant *variant = view->variants; variant && variant->parameter; variant++) {
        if (asks_for(variant, query))
            return variant->view;
    }
    return view;
}
