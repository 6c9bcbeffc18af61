/* A run while it is read: what every format gathers, and the conclusions that they share. */
#pragma once

#include "aggregator/analysis/bench/log.h"
#include "aggregator/analysis/phrase.h"

/* One file's. All is borrowed. */
typedef struct {
    cw_symbols *texts;
    cw_array *runs;     /* cw_bench_run */
    cw_array *warnings; /* const char * */
    size_t items;       /* Runs, rows and the like so far. */
} cw_log_reading;

/* Whether it has more than could be stored, so that its reader should stop. */
bool cw_log_reading_is_full(const cw_log_reading *reading);

/* The same sentence is given once. */
void cw_log_reading_warn(cw_log_reading *reading, const char *text);

/* A line of the list of devices. */
typedef struct {
    int64_t rank;
    int64_t group; /* CW_NULL in layouts that do not show it. */
} cw_rank_place;

typedef enum {
    CW_VERDICT_NONE,
    CW_VERDICT_OK,
    CW_VERDICT_FAILED,
} cw_suite_verdict;

typedef struct {
    cw_log_reading *reading;
    cw_bench_run run; /* A `failure` makes it incomplete, unless the verdict is that it failed. */
    cw_suite_verdict verdict;
    cw_map places; /* cw_rank_place */
    cw_map hosts;  /* cw_symbol */
    /* The run has its launcher's names for them, on which an operator can act. */
    bool has_given_hosts;
    int64_t ranks_per_process;
    int64_t declared_mask; /* What it was started with, which an old suite ignores. */

    /* Before August 2022 a table had only the columns that its collective needs. */
    bool is_old_layout;
    bool has_redop_column;
    bool has_blank_redop;
} cw_run_draft;

cw_run_draft cw_draft_new(cw_log_reading *reading, const char *suite);

/* Concludes the run, appends it to the reading's, and frees the rest. */
void cw_draft_finish(cw_run_draft *draft);

const char *cw_draft_text(const cw_run_draft *draft, const char *text);

/* Copies both texts into `facts`, one of the run's lists. An empty value is none. */
void cw_draft_set(cw_run_draft *draft, cw_array *facts, const char *name, const char *value);

void cw_draft_add_host(cw_run_draft *draft, const char *host);
void cw_draft_add_rank(cw_run_draft *draft, cw_rank_place place, const char *host,
                       const char *device);

/* A row that knows nothing. */
cw_bench_row cw_draft_blank_row(void);

/* Its texts are copied. */
void cw_draft_add_row(cw_run_draft *draft, cw_bench_row row);

/* The first reason stays. */
void cw_draft_fail(cw_run_draft *draft, const char *why);

/* The whole text as a number; CW_NULL or NAN if it is none or is negative. Both accept NULL. */
int64_t cw_whole_number(const char *text);
double cw_real_number(const char *text);

/* For files that pass through other tools, which write 4096 as 4096.0 or 4.096e3. */
int64_t cw_whole_value(const char *text);

/* NCCL_TESTS_SPLIT_MASK is hexadecimal, with or without 0x. */
int64_t cw_mask_number(const char *text);

/* NCCL's version code 22807 as 2.28.7; "" if it is none. */
cw_phrase cw_library_version(const char *code);
