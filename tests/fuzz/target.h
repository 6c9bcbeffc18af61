/* A fuzz target gives any bytes to one reader of ours, and aborts if that breaks a promise. The
 * fuzzer and the replay of its findings run the same targets. See docs/fuzzing.md. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/array.h"
#include "common/error.h"

typedef struct cw_fuzz_target {
    const char *name;
    void (*run)(const struct cw_fuzz_target *target, const uint8_t *data, size_t size);
    /* Appends seed number `index`; false past the last. NULL if seeds.py writes them. */
    bool (*seed)(size_t index, cw_array *bytes);
    /* For a reader of text: what the input is called as a file. */
    const char *file;
} cw_fuzz_target;

/* Ends with one that has no name. */
extern const cw_fuzz_target cw_fuzz_targets[];

/* NULL if there is none of that name. */
const cw_fuzz_target *cw_fuzz_find(const char *name);

typedef void cw_fuzz_run_fn(const cw_fuzz_target *target, const uint8_t *data, size_t size);
typedef bool cw_fuzz_seed_fn(size_t index, cw_array *bytes);

cw_fuzz_run_fn cw_fuzz_block, cw_fuzz_request, cw_fuzz_job, cw_fuzz_query, cw_fuzz_answer;
cw_fuzz_run_fn cw_fuzz_ring, cw_fuzz_spool, cw_fuzz_import, cw_fuzz_follow;
cw_fuzz_run_fn cw_fuzz_config, cw_fuzz_access, cw_fuzz_backup;
cw_fuzz_run_fn cw_fuzz_watch_state, cw_fuzz_rewritten;
cw_fuzz_seed_fn cw_fuzz_watch_state_seed;
cw_fuzz_seed_fn cw_fuzz_block_seed, cw_fuzz_request_seed, cw_fuzz_job_seed, cw_fuzz_query_seed;
cw_fuzz_seed_fn cw_fuzz_answer_seed, cw_fuzz_ring_seed, cw_fuzz_spool_seed;
cw_fuzz_seed_fn cw_fuzz_config_seed, cw_fuzz_access_seed, cw_fuzz_backup_seed;
cw_fuzz_run_fn cw_fuzz_bench_log, cw_fuzz_bench_change;
cw_fuzz_seed_fn cw_fuzz_bench_change_seed;
