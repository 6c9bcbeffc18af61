/* Changes the stored systems, as the service Bench of proto/bench.proto asks. */
#pragma once

#include "proto/bench.pb-c.h"
#include "proto/symbols.h"
#include "storage/store.h"

/* Zeroed before use. */
typedef struct {
    Commwatch__V1__BenchResponse__Change change;
    cw_array warnings; /* const char *, in `texts` */
    cw_symbols texts;
} cw_bench_outcome;

/* From any thread. It returns when the change is on disk. `change` need not be trusted. */
CW_MUST_USE cw_error *cw_bench_change(cw_store *store, const Commwatch__V1__BenchChange *change,
                                      cw_bench_outcome *outcome);

void cw_bench_outcome_warn(cw_bench_outcome *outcome, const char *format, ...) CW_PRINTF(2);
void cw_bench_outcome_free(cw_bench_outcome *outcome);
