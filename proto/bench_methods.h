/* The paths of proto/bench.proto, for its server and its clients. */
#pragma once

#define CW_BENCH_IMPORT_METHOD "/commwatch.v1.Bench/Import"
#define CW_BENCH_DESCRIBE_METHOD "/commwatch.v1.Bench/Describe"
#define CW_BENCH_DELETE_METHOD "/commwatch.v1.Bench/Delete"
#define CW_SHARD_BENCH_METHOD "/commwatch.v1.ShardBench/Change"

/* Of a serialised BenchLog: with the rest of its request, it must fit one message. */
#define CW_MAX_BENCH_LOG_SIZE 4000000
