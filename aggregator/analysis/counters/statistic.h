/* A counter as answers give it: of one rank or of several, over a stretch of time. */
#pragma once

#include "aggregator/analysis/counters/series.h"

typedef struct {
    int64_t is_scope; /* These two are its key. */
    cw_symbol name;
    int64_t style; /* CW_NULL until cw_statistic_interpret(), unless the source gave them. */
    cw_symbol unit;
    cw_symbol set;
    cw_amount amount;
    double count_per_s, sum_per_s; /* NaN without two snapshots. */
    double span_s;                 /* What they are taken over: the longest of any rank. */
    int64_t sampled_ns;            /* The time of its latest snapshot. */
    int64_t resets;
    int64_t basis; /* See summary.h. */
    bool is_rounded;
    bool is_growth; /* What it held before the stretch has been taken off. */
    int64_t precedence;
    int64_t ranks;    /* How many have it, */
    int64_t top_rank; /* the one that has most, */
    double top_size;  /* and how much. */
} cw_statistic;

#define CW_STATISTIC_MAP CW_MAP(cw_statistic, 2)

/* One that has an amount and no times. */
cw_statistic cw_statistic_of(int64_t rank, cw_symbol name, cw_amount amount);

/* A rank's series at the two ends of a stretch of time. */
typedef struct {
    const cw_map *before, *after;
    int64_t since_ns; /* When it begins; CW_NULL if with the job, and `before` is then empty. */
    bool needs_times; /* Counters that only have an order are left out. */
} cw_stretch;

/* Adds to the statistics of one rank what its series gained. Where there is one of that name
 * already, the better source stands, and of equal ones the larger. */
void cw_statistics_gain(cw_map *statistics, const cw_stretch *stretch);

/* Adds one rank's statistic to those of others. */
void cw_statistics_merge(cw_map *statistics, const cw_statistic *statistic);
