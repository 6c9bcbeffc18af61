/* Splitting one operation's time on one rank into transit and wait. docs/views.md has the rules. */
#pragma once

#include "aggregator/analysis/match.h"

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

/* Fills in `split` from the other members. */
void cw_split_op(cw_resolved_op *resolved);
