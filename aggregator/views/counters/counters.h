/* The view `counters`: counters.c has its totals, and history.c their rates over time. */
#pragma once

#include "aggregator/views/counters/survey.h"

extern const cw_parameter cw_counter_name_parameter, cw_points_parameter;
extern const cw_view cw_counter_history_view;

/* Whether the argument `name` lets a counter of this name through. */
bool cw_is_counter_wanted(const cw_request *request, const char *name);
