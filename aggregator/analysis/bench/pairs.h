/* Which hosts are at fault, from runs on pairs of them.
 *
 * A pair fails if a run of it failed or was too slow. That blames one of its hosts or the link
 * between them, so other pairs must tell which. A host is proven if it has passed with someone and
 * has never failed with another that has. A host fails if it passed with nobody, failed with two
 * partners or more, and one of those is proven and did clearly better without it. All else that
 * touches a failure is undecided. */
#pragma once

#include "aggregator/analysis/bench/differences.h"

typedef enum {
    CW_BENCH_UNDECIDED,
    CW_BENCH_PASS,
    CW_BENCH_FAIL,
} cw_bench_verdict;

const char *cw_bench_verdict_name(cw_bench_verdict verdict);

typedef struct {
    size_t hosts[2];          /* Places among the hosts, the lower first. */
    cw_bench_verdict verdict; /* Undecided if there is nothing to hold its times against. */
    const cw_bench_run *run;  /* One that failed, or else that of `worst`. */
    cw_bench_time worst;      /* Furthest above its reference. Its run is NULL if none has one. */
    double reference_s;
} cw_bench_pair;

typedef struct {
    const char *name;
    cw_bench_verdict verdict;
    cw_array passed_with, failed_with; /* Of size_t: places among the hosts. */
    double change_percent;             /* Of its best pair; NAN if none has one. */
    cw_phrase evidence;
} cw_bench_host;

/* It borrows from the systems. */
typedef struct {
    cw_array hosts;          /* Of cw_bench_host, by name. */
    cw_array pairs;          /* Of cw_bench_pair, by hosts. */
    bool uses_own_reference; /* Some pair was held against the others, not against a baseline. */
} cw_bench_pairing;

/* Whether it ran on exactly two hosts, and was not planned for something else. */
bool cw_bench_is_pair(const cw_bench_run *run);

/* A time is held against the typical one of like pairs in `baseline`, which may be NULL, or else in
 * `system`. `memory` is a cw_bench_memory, or CW_NULL for any. */
cw_bench_pairing cw_bench_judge_pairs(const cw_bench_system *system,
                                      const cw_bench_system *baseline, int64_t memory,
                                      double tolerance_percent);

void cw_bench_pairing_free(cw_bench_pairing *pairing);
