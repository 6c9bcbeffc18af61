/* The suite's log, which rank 0 writes: nccl-tests' layout with the in-place block alone, and notes
 * for what that leaves out. docs/acceptance.md lists them. */
#pragma once

#include <stdio.h>

#include "cli/suite/exchange.h"
#include "cli/suite/tasks.h"
#include "cli/suite/world.h"

/* One rank's result for one size. */
typedef struct {
    double seconds; /* The mean over the iterations. */
    int64_t wrong;
} cw_outcome;

/* One table. */
typedef struct {
    FILE *out;
    const cw_world *world;
    const cw_task *task;
    bool is_bare;
    int64_t wrong, rows;
    double bus_sum;
} cw_suite_log;

void cw_suite_log_head(const cw_suite_log *log);

/* `outcomes` are by rank, and `exchange` is rank 0's. */
void cw_suite_log_row(cw_suite_log *log, const cw_exchange *exchange, const cw_outcome *outcomes);

void cw_suite_log_skip(const cw_suite_log *log, int64_t size, const char *reason);
void cw_suite_log_foot(const cw_suite_log *log);
