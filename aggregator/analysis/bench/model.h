/* What benchmarks have measured on one system: its logs, their runs, and the runs' rows.
 *
 * What a log does not tell is CW_NULL, NAN or NULL. All text lies in the `texts` of the system, so
 * equal texts of one system have equal pointers. */
#pragma once

#include <math.h>

#include "proto/symbols.h"

/* The numbers of these three are those of proto/bench.proto. */
typedef enum {
    CW_BENCH_INCOMPLETE, /* It broke off or failed, so its validation is unknown. */
    CW_BENCH_OK,
    CW_BENCH_WRONG_VALUES,
    CW_BENCH_AVG_ONLY, /* OSU's without -f: sound, but with no worst case. */
} cw_bench_status;

/* How the ranks' mean times were made into one. Only the maximum is a worst case. */
typedef enum {
    CW_BENCH_AGGREGATION_UNKNOWN,
    CW_BENCH_RANK_0,
    CW_BENCH_MEAN,
    CW_BENCH_MIN,
    CW_BENCH_MAX,
} cw_bench_aggregation;

typedef enum {
    CW_BENCH_ACCELERATOR,
    CW_BENCH_HOST_MEMORY,
} cw_bench_memory;

typedef struct {
    const char *name;
    const char *value;
} cw_bench_fact;

typedef struct {
    double latency_s;  /* NAN if this placement was not timed, or only by the CPU's clock. */
    double busbw_gb_s; /* As printed. */
    double wrong;      /* Elements that failed validation; NAN if it was off or not counted. */
    double slowest_iteration_s;
} cw_bench_timing;

#define CW_BENCH_UNTIMED ((cw_bench_timing){NAN, NAN, NAN, NAN})

typedef struct {
    int64_t group;
    int64_t ranks;
    double latency_s; /* Of its slowest rank. */
} cw_bench_group_time;

/* Types and sizes may repeat within a run. A row of size 0 measures nothing. */
typedef struct {
    const char *dtype;  /* half, bfloat16, float, ... */
    const char *redop;  /* NULL if there is none. */
    int64_t size_bytes; /* As printed. To compare rows, use cw_bench_nominal_size(). */
    int64_t count;
    int64_t root;
    cw_bench_timing in_place; /* Also OSU's only time. */
    cw_bench_timing out_of_place;
    cw_array group_times; /* cw_bench_group_time */
} cw_bench_row;

/* A case that the suite left out. Without a dtype: every size from this one on. */
typedef struct {
    const char *dtype;
    int64_t size_bytes;
    const char *reason;
} cw_bench_skip;

typedef struct {
    const char *file; /* With `number`, it names the run within its system. */
    int64_t number;   /* From 1. */

    const char *suite;      /* nccl-tests, rccl-tests, osu or commwatch. */
    const char *collective; /* NULL only if there are no rows. */
    const char *purpose;    /* cell, sweep or pair, in a log of `bench plan` or `bench run`. */
    cw_bench_status status;
    const char *failure; /* Why it is not ok. */
    cw_bench_aggregation aggregation;
    cw_bench_memory memory;

    int64_t ranks; /* Of all groups. */
    int64_t hosts;
    int64_t groups;
    int64_t group_ranks; /* Of the group whose counts and bandwidths are printed. */
    int64_t mask;        /* 0 if unsplit; unknown also for a split that no mask describes. */
    int64_t iterations;
    int64_t warmups;
    int64_t validates; /* 0 or 1. */

    cw_array host_names; /* const char *, each once, in the order of their ranks. */
    /* cw_bench_fact, each name once. The facts are: label, round, device, command, mapping,
     * hardware, system-software, build-options, source-changes, step-factor, started; `candidates`,
     * the collectives that fit, with commas; `inferred` and `stated`, the names of the members
     * above that were worked out or given at import, with commas. */
    cw_array facts;
    cw_array versions;    /* cw_bench_fact: suite, nccl, rccl, hip, rocm, cuda, mpi, ... */
    cw_array environment; /* cw_bench_fact: only variables that tune communication. */
    cw_array rows;        /* cw_bench_row */
    cw_array skips;       /* cw_bench_skip */
} cw_bench_run;

/* Zeroed, it is empty. */
typedef struct {
    const char *name;
    cw_array facts; /* cw_bench_fact: what `bench describe` was told, by name. */
    cw_array runs;  /* cw_bench_run, by file and number. */
    cw_symbols texts;
} cw_bench_system;

/* A run that knows nothing yet. */
cw_bench_run cw_bench_run_new(void);
void cw_bench_run_free(cw_bench_run *run);

/* Of cw_bench_run. Leaves the array empty and usable. */
void cw_bench_runs_free(cw_array *runs);
void cw_bench_system_free(cw_bench_system *system);

/* A cleaned copy that `texts` owns. NULL stays NULL. */
const char *cw_bench_text(cw_symbols *texts, const char *text);

/* Whether both are known and equal. */
bool cw_bench_is(const char *text, const char *other);

/* On an array of cw_bench_fact. Setting borrows the texts, and a NULL value removes the fact. */
const char *cw_bench_fact_of(const cw_array *facts, const char *name);
void cw_bench_set_fact(cw_array *facts, const char *name, const char *value);

/* Whether its times can be trusted: it is ok or avg-only. */
bool cw_bench_run_is_sound(const cw_bench_run *run);

/* Its mask, or 0 if that is unknown and nothing shows a split. */
int64_t cw_bench_assumed_mask(const cw_bench_run *run);

/* The in-place timing if there is one, else the other. */
const cw_bench_timing *cw_bench_timing_of(const cw_bench_row *row);

/* As users see them. The unknown aggregation's is NULL. */
const char *cw_bench_status_name(cw_bench_status status);
const char *cw_bench_aggregation_name(cw_bench_aggregation aggregation);
const char *cw_bench_memory_name(cw_bench_memory memory);

/* CW_BENCH_AGGREGATION_UNKNOWN for any other name. */
cw_bench_aggregation cw_bench_aggregation_named(const char *name);

/* Such as 0x1, in `text`. NULL if it is unknown. */
typedef char cw_bench_mask_text[20];
const char *cw_bench_mask_name(int64_t mask, cw_bench_mask_text text);
