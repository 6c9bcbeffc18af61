/* What one operation on one rank moved over one class of links. */
#pragma once

#include "aggregator/analysis/bandwidth.h"
#include "aggregator/analysis/split.h"

typedef struct {
    int64_t bytes;
    int64_t timed_bytes, time_ns; /* Sums over all planes; CW_NULL if nothing was timed. */
    int64_t busy_ns; /* How long any of the transfers ran, which is at most the operation's time. */
    double ideal_ns; /* What the timed bytes take at the references; none for a link without one. */
    cw_symbol link;  /* That of the largest transfer, */
    int64_t packet_bytes; /* and its size. */
} cw_op_traffic;

/* Sums a completed operation's transfers on that class whose size `takes` accepts, or all of them
 * for NULL. */
cw_op_traffic cw_op_traffic_of(const cw_resolved_op *resolved, cw_link_class link_class,
                               bool (*takes)(int64_t packet_bytes),
                               const cw_references *references);

/* The part of its busy time that it would save if its links took `ideal_ns`. CW_NULL if untimed. */
int64_t cw_traffic_excess_ns(const cw_op_traffic *traffic, double ideal_ns);
