/* Reads what nccl-tests, rccl-tests, OSU's benchmarks or our own suite have written. */
#pragma once

#include "agent/importers/input.h"
#include "aggregator/analysis/bench/log.h"

/* Sets the log's digest and appends its runs, of which there may be none. The caller frees them
 * even after an error. Damage is no error: it makes a run incomplete, or adds a sentence
 * (const char *) to `warnings`. `texts` owns all text. */
CW_MUST_USE cw_error *cw_bench_read(cw_input *input, cw_symbols *texts, cw_bench_log *log,
                                    cw_array *warnings);

/* The one spelling of a collective, also from a program's name such as all_reduce_perf_mpi. NULL if
 * no suite has it. */
const char *cw_bench_collective_named(const char *name);
