/* Splitting one operation's time on one rank into transit and wait. docs/views.md has the rules. */
#pragma once

#include "aggregator/analysis/match.h"
#include "aggregator/analysis/summary.h"

/* What cannot be known is CW_NULL. */
typedef struct {
    int64_t transit_ns;
    int64_t wait_ns;
    int64_t sync_ns;          /* The part of the wait before the first transfer. */
    int64_t waited_for;       /* A peer: */
    int64_t waited_for_flags; /* pass these to cw_global_peer(). */
    int64_t waited_for_ns;    /* How long, on whatever plane. */
    int64_t basis;            /* CW_MEASURED, CW_REPORTED_BASIS or CW_INFERRED. */
    bool has_wait_task;       /* One names `waited_for`, which otherwise follows from durations. */
} cw_split;

/* An operation with everything that belongs to it. All is borrowed. */
typedef struct {
    const cw_op *op;             /* With its step filled in. */
    const cw_task *const *tasks; /* By start. */
    size_t task_count;
    const cw_group *group;
    const cw_match *match; /* NULL if it is pending. */
    const cw_symbols *symbols;
    cw_split split;
} cw_resolved_op;

static inline bool cw_task_is_transfer(const cw_task *task)
{
    return task->kind == CW_NULL || task->kind == CW_TASK_TRANSFER;
}

/* The plane that the source names, else the lowest that has a wait task; CW_NULL if none has. */
int64_t cw_main_plane(const cw_resolved_op *resolved);

/* Private. By its tasks, or as its source reports. False if they do not tell. */
bool cw_split_by_details(cw_resolved_op *resolved, int64_t excess_ns);

/* Fills in `split` from the other members. */
static inline void cw_split_op(cw_resolved_op *resolved)
{
    const cw_op *op = resolved->op;
    cw_split *split = &resolved->split;
    split->transit_ns = split->wait_ns = split->sync_ns = split->basis = CW_NULL;
    split->waited_for = split->waited_for_flags = split->waited_for_ns = CW_NULL;
    split->has_wait_task = false;
    if (op->end_ns == CW_NULL)
        return;
    int64_t shortest_ns = cw_match_transit(resolved->match, resolved->group);
    int64_t excess_ns = shortest_ns == CW_NULL ? CW_NULL : op->end_ns - op->start_ns - shortest_ns;
    /* Another form of the rank's own capture may have rounded this operation shorter. */
    if (excess_ns > 0 && resolved->match->last_rank != op->rank) {
        split->waited_for = resolved->match->last_rank;
        split->waited_for_ns = excess_ns;
    }
    bool has_details = resolved->task_count || op->transit_ns != CW_NULL;
    if ((has_details && cw_split_by_details(resolved, excess_ns)) || shortest_ns == CW_NULL)
        return;
    split->transit_ns = shortest_ns;
    split->wait_ns = split->sync_ns = excess_ns;
    split->basis = CW_INFERRED;
}
