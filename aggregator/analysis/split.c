#include "aggregator/analysis/split.h"

#include "proto/op_types.h"

static bool moves_data(const cw_task *task)
{
    return cw_task_is_transfer(task) && task->end_ns != CW_NULL &&
           !cw_has_flag(task->flags, CW_SUMMED | CW_TOTAL) &&
           cw_link_class_of(task->link) != CW_LINK_LOCAL;
}

static bool waits_for_all(const cw_op *op)
{
    return cw_op_type_synchronises(cw_op_type_of(op->type)) &&
           !cw_has_flag(op->flags, CW_END_UNOBSERVED | CW_NOT_SYNCHRONISING);
}

int64_t cw_main_plane(const cw_resolved_op *resolved)
{
    int64_t plane = CW_NULL;
    for (size_t i = 0; i < resolved->task_count; i++) {
        const cw_task *task = resolved->tasks[i];
        if (cw_has_flag(task->flags, CW_ON_MAIN_PLANE))
            return cw_or(task->plane, 0);
        if (task->kind == CW_TASK_WAIT && !cw_has_flag(task->flags, CW_TOTAL))
            plane = cw_min(plane, cw_or(task->plane, 0));
    }
    return plane;
}

/* A wait on any plane names the late rank, though only the main plane's is counted as wait. */
static void find_longest_wait(cw_resolved_op *resolved)
{
    int64_t longest_ns = 0;
    for (size_t i = 0; i < resolved->task_count; i++) {
        const cw_task *task = resolved->tasks[i];
        if (task->kind != CW_TASK_WAIT || task->peer == CW_NULL)
            continue;
        int64_t self = cw_has_flag(task->flags, CW_PEER_IS_LOCAL) ? task->local_rank : task->rank;
        int64_t wait_ns = task->end_ns - task->start_ns;
        /* A total is for the next hop, which may itself wait for the rank that came last. */
        bool is_relayed =
            cw_has_flag(task->flags, CW_TOTAL) && wait_ns <= resolved->split.waited_for_ns;
        if (task->peer != self && wait_ns > longest_ns && !is_relayed) {
            longest_ns = wait_ns;
            resolved->split.waited_for = task->peer;
            resolved->split.waited_for_flags = task->flags;
            resolved->split.waited_for_ns = longest_ns;
            resolved->split.has_wait_task = true;
        }
    }
}

/* The tasks of one plane follow each other, so their times add up. */
static void split_by_plane(cw_resolved_op *resolved, int64_t plane)
{
    cw_split *split = &resolved->split;
    split->transit_ns = split->wait_ns = split->sync_ns = 0;
    split->basis = CW_MEASURED;
    bool transferred = false;
    for (size_t i = 0; i < resolved->task_count; i++) {
        const cw_task *task = resolved->tasks[i];
        if (cw_or(task->plane, 0) != plane)
            continue;
        int64_t duration = cw_minus(task->end_ns, task->start_ns);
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
    if (waits_for_all(op)) {
        resolved->split.wait_ns = op->end_ns - op->start_ns - transit_ns;
        resolved->split.sync_ns = first_ns - op->start_ns;
    }
    return true;
}

/* Peers are served side by side, so the longest total of each kind stands for all. Totals see only
 * the sending end, and so miss a wait that `excess_ns` over the shortest member shows. False if no
 * transfer is timed. */
static bool split_by_totals(cw_resolved_op *resolved, int64_t excess_ns)
{
    const cw_op *op = resolved->op;
    int64_t transit_ns = CW_NULL, wait_ns = excess_ns, elapsed_ns = cw_op_elapsed_ns(op);
    for (size_t i = 0; i < resolved->task_count; i++) {
        const cw_task *task = resolved->tasks[i];
        int64_t *longest_ns = cw_task_is_transfer(task) ? &transit_ns : &wait_ns;
        if (cw_has_flag(task->flags, CW_TOTAL))
            *longest_ns = cw_max(*longest_ns, cw_minus(task->end_ns, task->start_ns));
    }
    if (transit_ns == CW_NULL || elapsed_ns == CW_NULL)
        return false;
    cw_split *split = &resolved->split;
    split->basis = CW_MEASURED;
    split->transit_ns = cw_min(transit_ns, elapsed_ns);
    int64_t rest_ns = elapsed_ns - split->transit_ns;
    if (wait_ns != CW_NULL || waits_for_all(op))
        split->wait_ns = cw_min(wait_ns, rest_ns);
    if (excess_ns != CW_NULL)
        split->sync_ns = cw_min(excess_ns, rest_ns);
    return true;
}

bool cw_split_by_details(cw_resolved_op *resolved, int64_t excess_ns)
{
    const cw_op *op = resolved->op;
    cw_split *split = &resolved->split;
    find_longest_wait(resolved);
    int64_t plane = cw_main_plane(resolved);
    if (op->transit_ns != CW_NULL) {
        split->transit_ns = op->transit_ns;
        split->wait_ns = op->wait_ns;
        split->sync_ns = op->sync_ns;
        split->basis = CW_REPORTED_BASIS;
    } else if (plane != CW_NULL) {
        split_by_plane(resolved, plane);
    } else {
        return split_by_transfers(resolved) || split_by_totals(resolved, excess_ns);
    }
    return true;
}
