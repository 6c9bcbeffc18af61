#include "aggregator/analysis/lanes.h"

/* clang-format off */
CW_SCHEMA(cw_lanes_schema, cw_lanes, "lanes", 48, 1,
          {"rank", 1}, {"compute_until_ns", 2}, {"compute_step", 3}, {"communication_until_ns", 4},
          {"communication_step", 5}, {"outside_until_ns", 6}, {"sampled_until_ns", 7});
/* clang-format on */

cw_lanes cw_lanes_empty(int64_t rank)
{
    return (cw_lanes){rank, CW_NULL, CW_NULL, CW_NULL, CW_NULL, CW_NULL, CW_NULL};
}

/* The length of the part of [start, end) that lies between `from` and `until`. */
static int64_t clipped(int64_t start, int64_t end, int64_t from, int64_t until)
{
    start = cw_max(start, from);
    end = end < until ? end : until;
    return end > start ? end - start : 0;
}

static int64_t add_outside(cw_lanes *lanes, const cw_op *op, int64_t covered_ns)
{
    int64_t duration = op->end_ns - op->start_ns;
    if (op->blocked_ns == CW_NULL)
        return CW_NULL;
    if (op->blocked_ns >= duration)
        return 0;
    if (op->outside_ns == CW_NULL)
        return CW_NULL;
    int64_t end = cw_sum(op->outside_ns, duration - op->blocked_ns);
    int64_t gained = clipped(op->outside_ns, end, lanes->outside_until_ns, INT64_MAX);
    lanes->outside_until_ns = cw_max(lanes->outside_until_ns, end);
    return cw_min(gained, covered_ns);
}

cw_lane_gain cw_lanes_add_op(cw_lanes *lanes, const cw_op *op)
{
    int64_t from = lanes->communication_until_ns;
    if (op->start_ns >= from) {
        lanes->communication_step = op->step;
        lanes->outside_until_ns = CW_NULL;
    }
    lanes->communication_until_ns = cw_max(from, op->end_ns);
    int64_t covered_ns = clipped(op->start_ns, op->end_ns, from, INT64_MAX);
    return (cw_lane_gain){lanes->communication_step,
                          covered_ns,
                          lanes->communication_step,
                          clipped(op->start_ns, op->end_ns, from, lanes->compute_until_ns),
                          add_outside(lanes, op, covered_ns),
                          clipped(op->start_ns, op->end_ns, from, lanes->sampled_until_ns)};
}

cw_lane_gain cw_lanes_add_compute(cw_lanes *lanes, const cw_compute *compute)
{
    int64_t from = lanes->compute_until_ns, start = compute->start_ns, end = compute->end_ns;
    if (start >= from)
        lanes->compute_step = compute->step;
    lanes->compute_until_ns = cw_max(from, end);
    return (cw_lane_gain){lanes->compute_step, clipped(start, end, from, INT64_MAX),
                          lanes->communication_step,
                          clipped(start, end, from, lanes->communication_until_ns), CW_NULL};
}

cw_lane_gain cw_lanes_add_sample(cw_lanes *lanes, const cw_compute *sample)
{
    int64_t from = lanes->sampled_until_ns, start = sample->start_ns, end = sample->end_ns;
    lanes->sampled_until_ns = cw_max(from, end);
    return (cw_lane_gain){.step = sample->step,
                          .covered_ns = clipped(start, end, from, INT64_MAX),
                          .overlapped_step = lanes->communication_step,
                          .sampled_ns = clipped(start, end, from, lanes->communication_until_ns)};
}
