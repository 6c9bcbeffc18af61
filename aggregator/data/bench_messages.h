/* Logs and systems as the messages of proto/bench.proto, in which they travel and rest. */
#pragma once

#include "aggregator/analysis/bench/log.h"
#include "proto/bench.pb-c.h"

/* Both append a serialised message: a BenchLog, and a BenchSystem without the runs. */
void cw_bench_log_encode(const cw_bench_log *log, cw_array *bytes);
void cw_bench_system_encode(const cw_bench_system *system, cw_array *bytes);

/* The message need not be trusted. The caller frees the log's runs. */
cw_bench_log cw_bench_log_of(const Commwatch__V1__BenchLog *message, cw_symbols *texts);

/* There is something to free only on success. */
CW_MUST_USE cw_error *cw_bench_log_decode(const void *data, size_t size, cw_symbols *texts,
                                          cw_bench_log *log);

/* Sets its name and facts. */
CW_MUST_USE cw_error *cw_bench_system_decode(const void *data, size_t size,
                                             cw_bench_system *system);

/* Sets each in `facts` (cw_bench_fact). An empty value removes one. */
void cw_bench_take_facts(Commwatch__V1__BenchFact *const *messages, size_t count, cw_symbols *texts,
                         cw_array *facts);
