/* What a system's benchmarks say that a job's collective should take. */
#pragma once

#include "aggregator/analysis/projection/series.h"

/* A kind of call in a job. All members are words, so that it is its own key in a cw_map. */
typedef struct {
    cw_symbol type, dtype;
    cw_reach reach;
    int64_t ranks_per_node; /* The most that the job has on one of the group's nodes. */
    int64_t is_mpi;
    int64_t memory; /* cw_bench_memory */
} cw_call_kind;

typedef struct {
    cw_array series[CW_BENCH_HOST_MEMORY + 1]; /* cw_series, by memory. */
    cw_map kinds;                              /* Private. */
} cw_yardstick;

/* It borrows from the system. */
void cw_yardstick_init(cw_yardstick *yardstick, const cw_bench_system *system);
void cw_yardstick_free(cw_yardstick *yardstick);

/* NaN if nothing comparable was measured: the same collective by the same kind of library, at sizes
 * about this one, on communicators of the same shape. Where there is a choice, it takes the slower.
 * `nodes` becomes those of the communicator that was measured. */
double cw_yardstick_seconds(cw_yardstick *yardstick, const cw_call_kind *kind, int64_t bytes,
                            int64_t *nodes);
