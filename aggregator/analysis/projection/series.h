/* A system's sound runs, sorted into series within which times can be compared. */
#pragma once

#include "aggregator/analysis/bench/model.h"
#include "aggregator/analysis/projection/cost.h"

typedef struct {
    /* The case. Texts are borrowed from the system, and the type may be unknown. */
    const char *collective, *dtype;
    int64_t mask;
    /* How it was run. */
    int64_t groups; /* Only of a split whose mask is unknown; otherwise CW_NULL. */
    int64_t ranks_per_node;
    cw_cost_pattern pattern;
    bool is_worst_case, is_in_place, is_mpi;

    bool assumes_mask; /* Some run's is unknown, and is taken for 0. */
    cw_array timings;  /* cw_timing at nominal sizes, repeats and single nodes included. */
    cw_array runs;     /* const cw_bench_run * */
} cw_series;

/* Appends cw_series, by collective, type and mask. Returns how many sound runs it left out because
 * their number of ranks or nodes is unknown. */
size_t cw_series_of(const cw_bench_system *system, cw_bench_memory memory, cw_array *all);
void cw_series_free(cw_array *all);

bool cw_series_have_one_case(const cw_series *left, const cw_series *right);

/* The communicator of rank 0, if the series were run on so many nodes and ranks, and ranks filled
 * one node after another. */
cw_reach cw_series_reach(const cw_series *series, int64_t nodes, int64_t ranks);
