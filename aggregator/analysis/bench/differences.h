/* Times set side by side: split groups against a single one, or one system against another. */
#pragma once

#include "aggregator/analysis/bench/sizes.h"

/* Positive if `latency_s` is the slower. NAN if either is. */
double cw_bench_change_percent(double baseline_s, double latency_s);

/* Above 1 if `latency_s` is the faster. */
double cw_bench_speedup(double baseline_s, double latency_s);

/* Whether it is no more than that much slower. */
bool cw_bench_is_within(double baseline_s, double latency_s, double tolerance_percent);

/* The ways in which two times may fail to mean the same. */
typedef enum {
    CW_BENCH_UNLIKE_AGGREGATION = 1 << 0,
    CW_BENCH_UNLIKE_PLACEMENT = 1 << 1, /* Only one is in place. */
    CW_BENCH_UNLIKE_REDUCTION = 1 << 2,
    CW_BENCH_UNLIKE_SCALE = 1 << 3,
    CW_BENCH_UNLIKE_MEMORY = 1 << 4,
} cw_bench_unlikeness;

enum {
    CW_BENCH_UNLIKENESSES = 5
};

const char *cw_bench_unlikeness_name(cw_bench_unlikeness unlikeness);

/* One time. It borrows from its system. */
typedef struct {
    const cw_bench_run *run; /* NULL, like `row`, for a side that has none. */
    const cw_bench_row *row;
    int64_t size_bytes; /* Nominal. */
    int64_t mask;       /* A run that shows no groups counts as 0. */
    double latency_s;   /* NAN for a side that has none. */
} cw_bench_time;

/* Appends the cw_bench_time of each row that measured something, if the run is sound. */
void cw_bench_times_of(const cw_bench_run *run, cw_array *times);

/* Orders by collective, type and size. */
int cw_bench_order_cases(const cw_bench_time *a, const cw_bench_time *b);

/* Of cw_bench_unlikeness. */
unsigned cw_bench_unlike(const cw_bench_time *a, const cw_bench_time *b);

typedef struct {
    cw_bench_time baseline, compared; /* At least one has a run. */
    unsigned unlike;
} cw_bench_difference;

/* Which runs take part. Those that tested a pair of hosts never do. */
typedef struct {
    int64_t nodes;  /* Or CW_NULL for any, */
    int64_t memory; /* like this cw_bench_memory. */
} cw_bench_selection;

/* Both append cw_bench_difference items, by collective, type, size and mask. Of repeated
 * measurements the slowest counts. Like times are paired wherever there are some, and only
 * otherwise the least unlike. */
void cw_bench_compare_masks(const cw_bench_system *system, cw_bench_selection selection,
                            cw_array *differences);
void cw_bench_compare_systems(const cw_bench_system *baseline, const cw_bench_system *system,
                              cw_bench_selection selection, cw_array *differences);

/* Appends the selected runs (const cw_bench_run *) that stand in the way of a pass: any with wrong
 * values, and any that broke off and was not repeated with success. */
void cw_bench_failed_runs(const cw_bench_system *system, cw_bench_selection selection,
                          cw_array *runs);
