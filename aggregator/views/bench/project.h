/* What `bench project` and the report's projection share. */
#pragma once

#include "aggregator/analysis/projection/projection.h"
#include "aggregator/views/bench/system.h"

extern const cw_parameter cw_target_ranks_parameter, cw_link_speed_parameter,
    cw_node_link_speed_parameter, cw_ring_parameter;

#define CW_TARGET_PARAMETERS                                                                       \
    &cw_target_ranks_parameter, &cw_link_speed_parameter, &cw_node_link_speed_parameter,           \
        &cw_ring_parameter

/* Projects to the number of nodes in the argument `nodes_name`, with those parameters and `memory`.
 * It is an error if no case can be projected. The projection must be freed even then. */
CW_MUST_USE cw_error *cw_request_projection(const cw_request *request,
                                            const cw_bench_system *system, const char *nodes_name,
                                            cw_projection *projection);

/* Appends sentences (cw_phrase) on what this projection assumes and what it left out. */
void cw_projection_caveats(const cw_projection *projection, cw_array *sentences);

/* What all the series' runs had; NULL if that is unknown or they differ. */
const char *cw_series_aggregation(const cw_series *series);
