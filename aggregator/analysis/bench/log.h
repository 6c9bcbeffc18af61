/* One imported file: what it says, and what its operator has stated besides. */
#pragma once

#include "aggregator/analysis/bench/model.h"
#include "common/error.h"

typedef struct {
    const char *collective;
    cw_bench_aggregation aggregation;
    int64_t ranks;
    int64_t hosts;
    int64_t mask;
    int64_t iterations;
    int64_t warmups;
} cw_bench_statement;

#define CW_BENCH_NOTHING_STATED                                                                    \
    ((cw_bench_statement){NULL, CW_BENCH_AGGREGATION_UNKNOWN, CW_NULL, CW_NULL, CW_NULL, CW_NULL,  \
                          CW_NULL})

/* Its text lies in a table that someone else owns. */
typedef struct {
    const char *file;
    uint64_t digest; /* Of the content. */
    cw_bench_statement stated;
    cw_array runs; /* cw_bench_run */
} cw_bench_log;

/* Fills what `statement` leaves open from an `earlier` one. */
void cw_bench_statement_inherit(cw_bench_statement *statement, const cw_bench_statement *earlier);

/* Fills what the runs leave open from the statement, and gives them their file and number. Unless
 * `warnings` is NULL, it gets a sentence (const char *) for each thing that a run contradicts. */
void cw_bench_log_settle(cw_bench_log *log, cw_symbols *texts, cw_array *warnings);

/* For a settled log: CW_USAGE, with the question, if a run has rows and no collective. */
CW_MUST_USE cw_error *cw_bench_log_check(const cw_bench_log *log);

/* Whether `later` could be what the file of `earlier` has grown into. Neither is settled. */
bool cw_bench_log_continues(const cw_bench_log *later, const cw_bench_log *earlier);

size_t cw_bench_log_rows(const cw_bench_log *log);

/* Adds a word to a fact that lists words with commas. */
void cw_bench_add_to_list(cw_array *facts, const char *name, const char *word, cw_symbols *texts);
