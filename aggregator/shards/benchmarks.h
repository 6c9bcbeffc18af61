/* Shard 0 has the systems of benchmarks and answers their views. Each other shard keeps a copy,
 * against which it judges its own jobs. */
#pragma once

#include "aggregator/data/bench_changes.h"
#include "aggregator/shards/members.h"

enum {
    CW_BENCH_SHARD = 0
};

/* As cw_bench_change() on this store, unless its disk is too full. */
CW_MUST_USE cw_error *cw_own_bench_change(cw_engine *engine,
                                          const Commwatch__V1__BenchChange *change,
                                          cw_bench_outcome *outcome);

/* The same on every shard. A copy that could not be changed is a warning. */
CW_MUST_USE cw_error *cw_federated_bench_change(cw_engine *engine, cw_members *members,
                                                const Commwatch__V1__BenchChange *change,
                                                cw_bench_outcome *outcome);

/* Returns the error of a call to shard 0, saying why that was asked if it could not be. */
CW_MUST_USE cw_error *cw_bench_shard_blame(cw_error *error);
