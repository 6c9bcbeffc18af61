#include "aggregator/analysis/split.h"

#include "aggregator/analysis/summary.h"
#include "proto/op_types.h"

static bool moves_data(const cw_task *task)
{
    return cw_task_is_transfer(task) && task->end_ns != CW_NULL &&
           cw_link_class_of(task->link) != CW_LINK_LOCAL;
}

/* The lowest plane that has a wait task; CW_NULL if none has. */
static int64_t main_plane(const cw_resolved_op *resolved)
{
    int64_t plane = CW_NULL;
    for (size_t i = 0; i < resolved->task_count; i++) {
        if (resolved->tasks[i]->kind == CW_TASK_WAIT)
            plane = cw_min(plane, cw_or(resolved->tasks[i]->plane, 0));
    }
    return plane;
}

/* The tasks of one plane follow each other, so their times add up. */
static void split_by_plane(cw_resolved_op *resolved, int64_t plane)
{
    cw_split *split = &resolved->split;
    *split = (cw_split){0, 0, 0, split->waited_for, CW_MEASURED};
    bool transferred = false;
    int64_t longest_wait = 0;
    for (size_t i = 0; i < resolved->task_count; i++) {
        const cw_task *task = resolved->tasks[i];
        int64_t duration = cw_minus(task->end_ns, task->start_ns);
        /* A wait on any plane names the late rank, though only the main plane's is counted. */
        if (task->kind == CW_TASK_WAIT && task->peer != CW_NULL && duration > longest_wait &&
            !(cw_or(task->flags, 0) & CW_PEER_IS_LOCAL)) {
            longest_wait = duration;
            split->waited_for = task->peer;
        }
        if (cw_or(task->plane, 0) != plane)
            continue;
        if (moves_data(task)) {
            split->transit_ns = cw_sum(split->transit_ns, duration);
            transferred = true;
        } else if (task->kind == CW_TASK_WAIT) {
            split->wait_ns = cw_sum(split->wait_ns, duration);
            split->sync_ns = transferred ? split->sync_ns : split->wait_ns;
        }
    }
}

/* Transfers to several peers may run at once, so transit is their union. False if none is timed. */
static bool split_by_transfers(cw_resolved_op *resolved)
{
    const cw_op *op = resolved->op;
    int64_t first_ns = CW_NULL, covered_ns = op->start_ns, transit_ns = 0;
    for (size_t i = 0; i < resolved->task_count; i++) {
        const cw_task *task = resolved->tasks[i];
        if (!moves_data(task))
            continue;
        int64_t end_ns = cw_min(task->end_ns, op->end_ns);
        first_ns = cw_min(first_ns, task->start_ns);
        transit_ns += cw_max(0, end_ns - cw_max(task->start_ns, covered_ns));
        covered_ns = cw_max(covered_ns, end_ns);
    }
    if (first_ns == CW_NULL)
        return false;
    resolved->split.transit_ns = transit_ns;
    resolved->split.basis = CW_MEASURED;
    if (cw_op_type_synchronises(cw_op_type_of(op->type)) &&
        !(cw_or(op->flags, 0) & (CW_END_UNOBSERVED | CW_NOT_SYNCHRONISING))) {
        resolved->split.wait_ns = op->end_ns - op->start_ns - transit_ns;
        resolved->split.sync_ns = first_ns - op->start_ns;
    }
    return true;
}

void cw_split_op(cw_resolved_op *resolved)
{
    const cw_op *op = resolved->op;
    cw_split *split = &resolved->split;
    *split = (cw_split){CW_NULL, CW_NULL, CW_NULL, CW_NULL, CW_NULL};
    if (op->end_ns == CW_NULL)
        return;
    int64_t elapsed_ns = op->end_ns - op->start_ns;
    int64_t shortest_ns = cw_match_transit(resolved->match, resolved->group);
    if (shortest_ns != CW_NULL && shortest_ns < elapsed_ns)
        split->waited_for = resolved->match->last_rank;

    int64_t plane = main_plane(resolved);
    if (plane != CW_NULL) {
        split_by_plane(resolved, plane);
    } else if (!split_by_transfers(resolved) && shortest_ns != CW_NULL) {
        split->transit_ns = shortest_ns;
        split->wait_ns = split->sync_ns = elapsed_ns - shortest_ns;
        split->basis = CW_INFERRED;
    }
}
