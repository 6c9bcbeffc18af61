/* The variants that --baseline selects. They must be the first of their view's. */
#pragma once

#include "aggregator/views/compare/sides.h"

extern const cw_view cw_matrix_baseline_view, cw_durations_baseline_view, cw_op_stats_baseline_view,
    cw_overlap_baseline_view, cw_groups_baseline_view, cw_ops_baseline_view;

/* clang-format off */
#define CW_BASELINE_VARIANTS(view)                                                                 \
    {&cw_baseline_parameter, NULL, view}, {&cw_baseline_attempt_parameter, NULL, view},            \
    {&cw_baseline_since_parameter, NULL, view}, {&cw_baseline_until_parameter, NULL, view},        \
    {&cw_baseline_step_parameter, NULL, view}
/* clang-format on */
