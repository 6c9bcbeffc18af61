/* The results of benchmark suites, which are no job's records. */
#pragma once

#include "agent/importers/input.h"

#define CW_BENCHMARK_HINT "it holds a benchmark's results, which 'commwatch bench import' reads"

/* Judges a file by its first bytes. */
bool cw_is_benchmark(cw_bytes head);
