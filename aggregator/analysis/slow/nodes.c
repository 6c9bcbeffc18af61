#include "aggregator/analysis/slow/nodes.h"

#include <stdlib.h>

enum {
    MOST_MOVES = 8 /* For each call, beyond which insertion is the slower way to sort. */
};

static int by_end(const void *left, const void *right)
{
    const cw_call *a = *(const cw_call *const *)left, *b = *(const cw_call *const *)right;
    return a->end_ns != b->end_ns ? cw_compare(a->end_ns, b->end_ns) : (a > b) - (a < b);
}

/* Whether all state when they blocked the rank, and some did not do so throughout. */
static bool has_deferred_calls(const cw_call *calls, size_t count)
{
    bool any_left = false;
    for (const cw_call *call = calls; call < calls + count; call++) {
        if (call->blocked_ns == CW_NULL || call->outside_ns == CW_NULL)
            return false;
        any_left |= call->blocked_ns < call->end_ns - call->start_ns;
    }
    return any_left;
}

static void load_node(cw_node *node, const cw_call *call)
{
    node->call = call;
    node->start_ns = call->start_ns;
    node->end_ns = call->end_ns;
    node->bytes = call->bytes;
    node->is_message = call->is_message;
    node->synchronises = call->synchronises;
    node->is_deferred = false;
}

/* A source that knows when the rank was inside the library, as MPI does, leaves nothing to infer. A
 * call that the rank came back to later then stands for the time that it waited there. */
static void load_blocked_parts(cw_runner *runner, const cw_call *calls, cw_array *by_ends)
{
    by_ends->count = 0;
    for (size_t i = 0; i < runner->count; i++)
        *CW_PUSH(by_ends, const cw_call *) = &calls[i];
    cw_array_sort(by_ends, sizeof(const cw_call *), by_end);
    int64_t now_ns = calls->start_ns, began_ns = now_ns, outside_ns = calls->outside_ns;
    for (size_t i = 0; i < runner->count; i++) {
        cw_node *node = &runner->nodes[i];
        load_node(node, *CW_AT(by_ends, const cw_call *, i));
        int64_t left_ns = cw_max(0, node->end_ns - node->start_ns - node->call->blocked_ns);
        int64_t work_ns = cw_minus(cw_sum(node->call->outside_ns, left_ns), outside_ns);
        if (work_ns > 0)
            began_ns = cw_min(cw_sum(now_ns, work_ns), node->end_ns);
        node->is_deferred = left_ns > 0;
        node->start_ns = began_ns;
        now_ns = node->end_ns;
        outside_ns = cw_sum(outside_ns, cw_max(0, work_ns));
    }
}

static int by_ending(const void *left, const void *right, void *nodes)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = cw_compare(((cw_node *)nodes)[a].end_ns, ((cw_node *)nodes)[b].end_ns);
    return order ? order : cw_compare(a, b);
}

/* Calls mostly end in the order in which they began. */
static void sort_ends(cw_node *nodes, uint32_t count, uint32_t *ends)
{
    size_t moves_left = MOST_MOVES * (size_t)count;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t at = i;
        for (; at > 0 && nodes[ends[at - 1]].end_ns > nodes[i].end_ns && moves_left; at--) {
            ends[at] = ends[at - 1];
            moves_left--;
        }
        ends[at] = i;
    }
    if (!moves_left)
        qsort_r(ends, count, sizeof *ends, by_ending, nodes);
}

/* An end comes before a start of the same moment, unless the two calls began together. */
static void order_events(cw_runner *runner)
{
    const cw_node *nodes = runner->nodes;
    uint32_t count = (uint32_t)runner->count, *ends = runner->events + count;
    sort_ends(runner->nodes, count, ends);
    for (uint32_t started = 0, ended = 0; ended < count;) {
        const cw_node *ending = &nodes[ends[ended]];
        bool starts = started < count &&
                      (ends[ended] >= started || nodes[started].start_ns < ending->end_ns ||
                       nodes[started].start_ns == ending->start_ns);
        runner->events[started + ended] = starts ? 2 * started : 2 * ends[ended] + 1;
        started += starts;
        ended += !starts;
    }
}

void cw_load_nodes(cw_runner *runner, cw_array *scratch)
{
    const cw_call *calls = cw_queue_at(runner->queue, CW_FED_CALLS, runner->part->skipped);
    if (has_deferred_calls(calls, runner->count)) {
        load_blocked_parts(runner, calls, scratch);
    } else {
        for (size_t i = 0; i < runner->count; i++)
            load_node(&runner->nodes[i], &calls[i]);
    }
    double busy_ns = 0;
    for (size_t i = 0; i < runner->count; i++)
        busy_ns += cw_node_length(&runner->nodes[i]);
    runner->busy_ns = busy_ns;
    runner->runs_on_cpu = runner->nodes[0].call->blocked_ns != CW_NULL;
    runner->is_untimed = runner->nodes[0].call->is_untimed;
    order_events(runner);
}
