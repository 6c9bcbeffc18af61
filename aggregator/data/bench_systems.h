/* Reads the systems whose benchmarks have been imported. Every shard has them all. */
#pragma once

#include "aggregator/analysis/bench/model.h"
#include "storage/store.h"

/* CW_NOT_FOUND, with the near matches, if there is none of that name. The system must be freed even
 * after an error. */
CW_MUST_USE cw_error *cw_bench_system_load(cw_reader *reader, const char *name,
                                           cw_bench_system *system);

/* The same for its name and facts alone. If there is none, the name stays NULL. */
CW_MUST_USE cw_error *cw_bench_system_load_facts(cw_reader *reader, const char *name,
                                                 cw_bench_system *system);

/* The CW_NOT_FOUND error for a system. */
CW_MUST_USE cw_error *cw_bench_unknown_system(cw_reader *reader, const char *name);

/* Appends the systems' names (const char *), which `texts` owns, in order. */
CW_MUST_USE cw_error *cw_bench_system_names(cw_reader *reader, cw_symbols *texts, cw_array *names);

/* Loads the system whose runs were on the most of these hosts (const char *), if that is more than
 * half of them; otherwise it leaves `system` empty, with no name. Domains are ignored. Between
 * equals, one with accelerator runs wins, and then the first by name. */
CW_MUST_USE cw_error *cw_bench_system_of_hosts(cw_reader *reader, const cw_array *hosts,
                                               cw_bench_system *system);
