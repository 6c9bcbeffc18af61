/* The variants that --baseline selects. Each must be the first of its view's. */
#pragma once

#include "aggregator/views/sides.h"

extern const cw_view cw_matrix_baseline_view, cw_durations_baseline_view, cw_op_stats_baseline_view,
    cw_overlap_baseline_view, cw_groups_baseline_view;
