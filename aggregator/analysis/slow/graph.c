#include "aggregator/analysis/slow/graph.h"

#include <math.h>
#include <stdlib.h>

#include "aggregator/analysis/slow/nodes.h"
#include "aggregator/analysis/slow/shape.h"
#include "common/memory.h"

void cw_graph_init(cw_graph *graph)
{
    *graph = (cw_graph){.channels = CW_MAP(cw_channel, 2), .pairs = CW_MAP(cw_pair, 2)};
}

void cw_graph_free(cw_graph *graph)
{
    cw_array *arrays[] = {&graph->runners,      &graph->nodes, &graph->events, &graph->meetings,
                          &graph->ports,        &graph->slots, &graph->crews,  &graph->crew_members,
                          &graph->slot_members, &graph->calls, &graph->values};
    for (size_t i = 0; i < CW_COUNT(arrays); i++)
        cw_array_free(arrays[i]);
    cw_map_free(&graph->channels);
    cw_map_free(&graph->pairs);
}

static void list_runners(cw_graph *graph, const cw_cut *cut, cw_slow_state *state,
                         const cw_queues *queues)
{
    size_t calls = 0;
    graph->runners.count = graph->nodes.count = graph->events.count = 0;
    CW_EACH (const cw_cut_rank, part, &cut->ranks)
        calls += part->calls;
    cw_node *nodes = cw_array_grow(&graph->nodes, sizeof(cw_node), calls);
    uint32_t *events = cw_array_grow(&graph->events, sizeof(uint32_t), 2 * calls);
    for (size_t i = 0; i < cut->ranks.count; i++) {
        const cw_cut_rank *part = CW_AT(&cut->ranks, cw_cut_rank, i);
        if (!part->calls)
            continue;
        *CW_PUSH(&graph->runners, cw_runner) =
            (cw_runner){CW_AT(&state->ranks.items, cw_rank_state, i),
                        CW_AT(&queues->of_rank.items, cw_queue, i),
                        part,
                        nodes,
                        part->calls,
                        events};
        nodes += part->calls;
        events += 2 * part->calls;
    }
}

static bool has_same_runners(const cw_graph *graph, const cw_cut *cut)
{
    size_t calls = 0;
    CW_EACH (const cw_cut_rank, part, &cut->ranks)
        calls += part->calls;
    CW_EACH (const cw_runner, runner, &graph->runners) {
        if (runner->part->calls != runner->count)
            return false;
    }
    return calls == graph->nodes.count;
}

static void load_runner(cw_graph *graph, cw_runner *runner)
{
    runner->follows = runner->state->step == cw_minus(graph->number, 1);
    cw_load_nodes(runner, &graph->calls);
}

static void clear_step(cw_graph *graph)
{
    CW_EACH (cw_channel, channel, &graph->channels.items) {
        channel->first_seq = channel->largest_bytes = CW_NULL;
        channel->has_transfers = channel->has_slow_link = false;
    }
    CW_EACH (cw_meeting, meeting, &graph->meetings) {
        meeting->largest_bytes = 0;
        meeting->transfer_ns = meeting->members ? INFINITY : 0;
        meeting->is_blurred = meeting->is_uneven = false;
    }
}

/* Tells the rank's meetings of its calls. */
static void attend(const cw_runner *runner)
{
    for (const cw_node *node = runner->nodes; node < runner->nodes + runner->count; node++) {
        cw_meeting *meeting = node->meeting;
        if (node == meeting->first) {
            meeting->bytes = node->bytes;
            meeting->known_type = node->known_type;
            meeting->synchronises = node->synchronises;
            meeting->is_timed_by_host = node->call->blocked_ns != CW_NULL;
        }
        meeting->is_uneven |= !node->is_message && node->bytes != meeting->bytes;
        meeting->is_blurred |= node->is_deferred;
        meeting->largest_bytes = cw_max(meeting->largest_bytes, node->bytes);
        meeting->channel->largest_bytes = cw_max(meeting->channel->largest_bytes, node->bytes);
    }
}

static bool reuse_shape(cw_graph *graph, const cw_cut *cut)
{
    if (!graph->has_shape || !has_same_runners(graph, cut))
        return false;
    clear_step(graph);
    CW_EACH (cw_runner, runner, &graph->runners) {
        if (runner + 1 != runner_end)
            cw_queue_fetch(runner[1].queue);
        load_runner(graph, runner);
        if (!cw_shape_fits(runner))
            return false;
        attend(runner);
    }
    return true;
}

static void note_sizes(cw_graph *graph, int64_t now)
{
    graph->keeps_sizes = graph->keeps_shape;
    CW_EACH (cw_channel, channel, &graph->channels.items) {
        cw_channel_state *past = channel->past;
        past->sizes_vary |= past->used != CW_NULL && past->largest_bytes != channel->largest_bytes;
        past->largest_bytes = channel->largest_bytes;
        past->used = now;
        channel->has_steady_sizes =
            !past->sizes_vary && !(channel->types & (1 << CW_ALLTOALL | 1 << CW_ALLTOALLV));
        int64_t steady_bytes = channel->has_steady_sizes ? channel->largest_bytes : 0;
        graph->keeps_sizes &= steady_bytes == channel->steady_bytes;
        channel->steady_bytes = steady_bytes;
    }
}

void cw_graph_build(cw_graph *graph, const cw_cut *cut, cw_slow_state *state,
                    const cw_queues *queues, const cw_catalog *catalog)
{
    graph->number = cut->number;
    graph->keeps_shape = reuse_shape(graph, cut);
    if (!graph->keeps_shape) {
        list_runners(graph, cut, state, queues);
        CW_EACH (cw_runner, runner, &graph->runners)
            load_runner(graph, runner);
        cw_shape_find(graph, state, catalog);
        clear_step(graph);
        CW_EACH (const cw_runner, runner, &graph->runners)
            attend(runner);
    }
    note_sizes(graph, state->job.cut);
}

double cw_slot_least_ns(cw_slot *slot)
{
    if (isnan(slot->least_ns)) {
        slot->least_ns = INFINITY;
        for (size_t i = 0; i < slot->count; i++)
            slot->least_ns = cw_smaller(slot->least_ns, cw_node_length(slot->nodes[i]));
    }
    return slot->least_ns;
}

static int by_rank(const void *rank, const void *runner)
{
    return cw_compare(*(const int64_t *)rank, ((const cw_runner *)runner)->state->rank);
}

cw_runner *cw_graph_runner(const cw_graph *graph, int64_t rank)
{
    return graph->runners.count ? bsearch(&rank, graph->runners.items, graph->runners.count,
                                          sizeof(cw_runner), by_rank)
                                : NULL;
}
