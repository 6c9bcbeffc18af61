/* Gives each task to its operator, and writes both once the operator has ended. A trace does not
 * link the two, so a task goes to the operator of its lane during which it runs. */
#pragma once

#include "agent/importers/ascend/raw/sweep.h"

/* Set `capture` and zero the rest. Entries come in the order of their starts. */
typedef struct {
    const cw_capture *capture;
    cw_array open;  /* The operators in flight. */
    cw_array early; /* Tasks in flight that began outside all operators. */
    size_t held_count;
    size_t arrivals;
    uint64_t ownerless; /* Tasks that were left out. */
    uint64_t oversized; /* Operators with too many tasks to hold. */
    cw_map suffixes;    /* The groups that are known by their last digits alone. */
    cw_symbols symbols;
} cw_operators;

void cw_operators_open(cw_operators *operators, const cw_entry *entry, int64_t step);
void cw_operators_add_task(cw_operators *operators, const cw_entry *entry);
void cw_operators_finish(cw_operators *operators);
