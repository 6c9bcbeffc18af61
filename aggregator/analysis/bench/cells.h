/* The 80 cells of the acceptance test, and which results fill them. */
#pragma once

#include "aggregator/analysis/bench/sizes.h"

enum {
    CW_BENCH_CELLS = 80,
    CW_BENCH_LEAST_ITERATIONS = 10,
    CW_BENCH_OPTIMAL_PERCENT = 95, /* Of the best bandwidth. */
};

/* In place of a cell's size. */
#define CW_BENCH_OPTIMAL ((int64_t)-1)

typedef struct {
    const char *collective;
    const char *dtype;
    int64_t size_bytes; /* Or CW_BENCH_OPTIMAL. */
    int64_t mask;
} cw_bench_cell;

/* By collective, type, size and mask, so a cell of mask 0x0 is followed by its twin of 0x1. */
cw_bench_cell cw_bench_cell_at(size_t index);

/* The warm-ups that the rules ask for at that size; CW_NULL where they name none. */
int64_t cw_bench_required_warmups(int64_t size_bytes);

/* The results that are judged. */
typedef struct {
    cw_bench_memory memory;
    int64_t nodes; /* Of one scalable unit; CW_NULL if no run says how many it had. */
    int64_t ranks; /* On those nodes; CW_NULL for any number. */
} cw_bench_scope;

/* At `nodes`, or for CW_NULL at the largest scale that was run with that memory. The ranks are the
 * most that a run had there. */
cw_bench_scope cw_bench_scope_of(const cw_bench_system *system, cw_bench_memory memory,
                                 int64_t nodes);

/* Host memory if the system has such runs and no others. */
cw_bench_memory cw_bench_memory_of(const cw_bench_system *system);

typedef enum {
    CW_BENCH_RULE_SCALE = 1 << 0,
    CW_BENCH_RULE_MASK = 1 << 1, /* It is not known to have had the cell's. */
    CW_BENCH_RULE_AGGREGATION = 1 << 2,
    CW_BENCH_RULE_IN_PLACE = 1 << 3,
    CW_BENCH_RULE_ITERATIONS = 1 << 4,
    CW_BENCH_RULE_WARMUPS = 1 << 5,
    CW_BENCH_RULE_SWEEP = 1 << 6, /* The sizes that were run do not show which is Optimal. */
} cw_bench_rule;

enum {
    CW_BENCH_RULES = 7
};

const char *cw_bench_rule_name(cw_bench_rule rule);

typedef enum {
    CW_BENCH_MISSING,
    CW_BENCH_AGAINST_RULES,
    CW_BENCH_MET,
} cw_bench_cell_state;

const char *cw_bench_cell_state_name(cw_bench_cell_state state);

typedef struct {
    cw_bench_cell cell;
    cw_bench_cell_state state;
    /* Borrowed from the system; NULL if it is missing. Of several results, this breaks the fewest
     * rules, and then is the slowest. */
    const cw_bench_run *run;
    const cw_bench_row *row;
    int64_t size_bytes; /* The cell's, or the Optimal one that was chosen, or CW_NULL. */
    double latency_s;
    unsigned broken_rules; /* Of cw_bench_rule. */
    cw_phrase reason;      /* Why it is not met, or "". */
    cw_phrase choice;      /* How the Optimal size was chosen, or "". */
} cw_bench_filling;

/* A run that failed, used the other memory, or tested a pair of hosts fills nothing. */
cw_bench_filling cw_bench_fill(const cw_bench_system *system, const cw_bench_scope *scope,
                               const cw_bench_cell *cell);
