#include "aggregator/views/view.h"

#include <string.h>

extern const cw_view cw_jobs_view, cw_report_view, cw_slow_cards_view, cw_matrix_view,
    cw_overlap_view, cw_durations_view, cw_op_stats_view, cw_ops_view, cw_steps_view, cw_ranks_view,
    cw_groups_view, cw_attempts_view, cw_status_view;

const cw_view *const cw_views[] = {
    &cw_jobs_view,       &cw_report_view,
    &cw_slow_cards_view, &cw_matrix_view,
    &cw_overlap_view,    &cw_durations_view,
    &cw_op_stats_view,   &cw_ops_view,
    &cw_steps_view,      &cw_ranks_view,
    &cw_groups_view,     &cw_attempts_view,
    &cw_status_view,     NULL,
};

const cw_view *cw_view_find(const char *name)
{
    const cw_view *const *view = cw_views;
    while (*view && strcmp((*view)->name, name) != 0)
        view++;
    return *view;
}
