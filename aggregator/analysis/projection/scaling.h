/* One series of timings, carried to another scale. docs/acceptance.md has the method.
 *
 *     estimate = the algorithm's fitted cost x a correction
 *
 * The cost says how time grows with ranks. It knows nothing of protocols, so each measured scale
 * also gives the ratio of its time to the cost, at the size where its grain is the target's. The
 * correction is a median of those ratios, which one congested scale cannot move. */
#pragma once

#include "aggregator/analysis/projection/cost.h"

typedef struct {
    cw_cost cost;
    cw_array timings; /* cw_timing by scale and size, with one median for repeats. */
    cw_array scales;  /* cw_reach, smallest first. */
    /* The back-test: the largest scale as the others predict it. Empty with one scale. */
    cw_array misses;       /* Private. */
    double backtest_error; /* The median of |predicted / measured - 1|; NaN with one scale. */
} cw_scaling;

typedef struct {
    double seconds, low_s, high_s;
    double backtest_error; /* predicted / measured - 1 at the nearest size; NaN with one scale. */
} cw_estimate;

/* Copies at least one cw_timing, each of two nodes or more, with a positive size and time. */
void cw_scaling_fit(cw_scaling *scaling, cw_cost_pattern pattern, const cw_array *timings);
void cw_scaling_free(cw_scaling *scaling);

/* `speedup` is the target's bandwidth out of a node over the measured one. */
cw_estimate cw_scaling_estimate(const cw_scaling *scaling, cw_reach target, double bytes,
                                double speedup);

/* Sorts cw_timing by scale and size, and replaces repeats by their median. */
void cw_timings_merge(cw_array *timings);

/* The time at any size, from merged timings of one scale: interpolated between them, level below
 * them, and in proportion to the size above them. */
double cw_timings_at(const cw_array *timings, double bytes);
