/* The columns that `durations` and `ops` share. */
#pragma once

#include "aggregator/views/values.h"
#include "proto/op_types.h"

typedef struct {
    int64_t elapsed_ns, transit_ns, sync_ns, wait_ns, basis;
    struct {
        int64_t bytes, time_ns;
    } links[CW_LINK_RDMA + 1]; /* By class. Zero at first. */
} cw_time_split;

/* Counts measured, timed transfers towards the bandwidth of their class of link. */
static inline void cw_time_split_add_link(cw_time_split *split, const cw_link_total *total)
{
    if (total->form & CW_LINK_REPORTED_BY_PEER)
        return;
    cw_link_class link_class = cw_link_class_of(total->link);
    split->links[link_class].bytes = cw_sum(split->links[link_class].bytes, total->timed_bytes);
    split->links[link_class].time_ns = cw_sum(split->links[link_class].time_ns, total->time_ns);
}

static inline cw_value cw_share_beside_transit(const cw_time_split *split, int64_t part_ns)
{
    double whole = cw_double(part_ns) + cw_double(split->transit_ns);
    return cw_real(whole == 0 ? 0 : cw_double(part_ns) / whole);
}

/* Bytes per nanosecond are decimal gigabytes per second. */
static inline cw_value cw_class_bandwidth(const cw_time_split *split, cw_link_class link_class)
{
    return cw_real((double)split->links[link_class].bytes /
                   (double)split->links[link_class].time_ns);
}

/* clang-format off */
#define CW_TIME_SPLIT_COLUMNS                                                                      \
    {"elapsed_ms", CW_VALUE_REAL, "ms", "from start to end"},                                      \
    {"transit_ms", CW_VALUE_REAL, "ms", "moving data"},                                            \
    {"sync_ms", CW_VALUE_REAL, "ms", "the part of the wait before the first transfer"},            \
    {"wait_ms", CW_VALUE_REAL, "ms", "waiting for other ranks"},                                   \
    {"idle_ms", CW_VALUE_REAL, "ms", "elapsed minus transit minus wait"},                          \
    {"sync_ratio", CW_VALUE_REAL, "ratio", "sync / (sync + transit)"},                             \
    {"wait_ratio", CW_VALUE_REAL, "ratio", "wait / (wait + transit)"},                             \
    {"sdma_gb_s", CW_VALUE_REAL, "GB/s", "bandwidth of timed transfers inside the node"},          \
    {"rdma_gb_s", CW_VALUE_REAL, "GB/s", "bandwidth of timed transfers between nodes"},            \
    {"basis", CW_VALUE_TEXT, "", "of transit and wait: measured, reported by a vendor, or inferred from members' durations"}
/* clang-format on */

#define CW_TIME_SPLIT_CELLS(s)                                                                     \
    cw_ms((s)->elapsed_ns), cw_ms((s)->transit_ns), cw_ms((s)->sync_ns), cw_ms((s)->wait_ns),      \
        cw_ms(cw_minus(cw_minus((s)->elapsed_ns, (s)->transit_ns), (s)->wait_ns)),                 \
        cw_share_beside_transit(s, (s)->sync_ns), cw_share_beside_transit(s, (s)->wait_ns),        \
        cw_class_bandwidth(s, CW_LINK_SDMA), cw_class_bandwidth(s, CW_LINK_RDMA),                  \
        cw_basis((s)->basis)
