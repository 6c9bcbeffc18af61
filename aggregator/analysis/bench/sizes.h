/* What a row's size means. The suites print what is left of the requested size once each rank's
 * share is rounded down, and OSU prints one rank's share. */
#pragma once

#include "aggregator/analysis/bench/model.h"
#include "aggregator/analysis/phrase.h"

#define CW_KIB ((int64_t)1 << 10)
#define CW_MIB ((int64_t)1 << 20)
#define CW_GIB ((int64_t)1 << 30)

/* Bytes in one element; CW_NULL for a type that is not known. */
int64_t cw_bench_dtype_size(const char *dtype);

/* Whether the size is divided among the ranks, as in all_gather. */
bool cw_bench_is_shared_out(const char *collective);

/* Bus bandwidth over size / time, for a group of that many ranks. NAN if either is not known. */
double cw_bench_bus_factor(const char *collective, int64_t group_ranks);

/* The size that was asked for, as nccl-tests count it: the power of two that rounds to the printed
 * size, else the printed size. It is the same for both masks and at every scale, so rows are
 * matched by it. CW_NULL for a row of OSU that needs the number of ranks, if that is unknown. */
int64_t cw_bench_nominal_size(const cw_bench_run *run, const cw_bench_row *row);

/* "32 MiB", or in bytes if it is no whole number of a binary unit. */
cw_phrase cw_bench_size_phrase(int64_t bytes);
