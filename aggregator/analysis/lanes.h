/* Unions and the intersection of one rank's compute and communication, one interval at a time.
 *
 * Intervals come in the order of their starts. Everything seen so far started no later than the
 * next one, so each lane is fully described by how far it is covered, and an interval adds exactly
 * what lies beyond that. A run of overlapping intervals goes whole to the step of its first. */
#pragma once

#include "proto/model.h"

typedef struct {
    int64_t rank;
    int64_t compute_until_ns, compute_step;
    int64_t communication_until_ns, communication_step;
    int64_t outside_until_ns; /* On the clock that runs only outside the library. */
    int64_t sampled_until_ns;
} cw_lanes;

extern const cw_schema cw_lanes_schema;

/* What one interval adds. */
typedef struct {
    int64_t step; /* Whose it is. */
    int64_t covered_ns;
    int64_t overlapped_step; /* Overlap is a part of communication, so it follows that lane. */
    int64_t overlapped_ns;
    int64_t outside_ns; /* For operations; CW_NULL if the source does not say. */
    int64_t sampled_ns; /* Communication that is now known to lie inside a sample. */
} cw_lane_gain;

cw_lanes cw_lanes_empty(int64_t rank);

/* All take completed records whose step is filled in. */
cw_lane_gain cw_lanes_add_op(cw_lanes *lanes, const cw_op *op);
cw_lane_gain cw_lanes_add_compute(cw_lanes *lanes, const cw_compute *compute);
cw_lane_gain cw_lanes_add_sample(cw_lanes *lanes, const cw_compute *sample);
