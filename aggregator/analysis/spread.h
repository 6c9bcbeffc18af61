/* How far the ranks' bandwidths on one class of links lie apart. */
#pragma once

#include "aggregator/analysis/bandwidth.h"

/* Bandwidths are in GB/s. Zeroed, it has no ranks. */
typedef struct {
    int64_t ranks;
    int64_t idle_ranks; /* Of those, the ones without such traffic, which count as 0. */
    double sum;
    cw_link_load fastest, slowest; /* Of the others. */
    int64_t slowest_elapsed_ns;
    double timed_bytes, ideal_ns;
} cw_spread;

/* `load` is NULL for a rank that used only other links. `elapsed_ns` is that of its operations. */
void cw_spread_add(cw_spread *spread, const cw_link_load *load, int64_t elapsed_ns);

static inline bool cw_spread_has_traffic(const cw_spread *spread)
{
    return spread->ranks > spread->idle_ranks;
}

/* These need traffic. */
double cw_spread_max(const cw_spread *spread);
double cw_spread_min(const cw_spread *spread);

/* The most that the slowest rank with traffic would save at the fastest one's bandwidth. */
int64_t cw_spread_cost_ns(const cw_spread *spread);
