/* What the views of benchmarks share. One named bench-NAME is the command `bench NAME`, and if it
 * has the parameter `system`, that is the command's operand. */
#pragma once

#include "aggregator/analysis/bench/cells.h"
#include "aggregator/views/request.h"

extern const cw_parameter cw_system_parameter;
extern const cw_parameter cw_memory_parameter;

bool cw_view_is_of_benchmarks(const cw_view *view);

typedef cw_error *cw_system_handler(cw_request *request, const cw_bench_system *system);

/* Loads the system that the argument `system` names, and lends it to `handle`. */
CW_MUST_USE cw_error *cw_request_with_system(cw_request *request, cw_system_handler *handle);

/* What the argument `memory` names, or else `otherwise`. */
CW_MUST_USE cw_error *cw_request_memory(const cw_request *request, cw_bench_memory otherwise,
                                        cw_bench_memory *memory);

/* An object of the facts (cw_bench_fact). Its fields replace what `room` held. */
cw_value cw_facts_value(const cw_array *facts, cw_array *room);
