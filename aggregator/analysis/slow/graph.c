#include "aggregator/analysis/slow/graph.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/digest.h"
#include "common/memory.h"

enum {
    MOST_HOLES = 64 /* In a channel's numbers, beyond as many as it has calls. */
};

void cw_graph_init(cw_graph *graph)
{
    *graph = (cw_graph){.channels = CW_MAP(cw_channel, 2)};
}

void cw_graph_free(cw_graph *graph)
{
    cw_array *arrays[] = {&graph->runners,      &graph->nodes, &graph->events, &graph->meetings,
                          &graph->ports,        &graph->slots, &graph->crews,  &graph->crew_members,
                          &graph->slot_members, &graph->order, &graph->values};
    for (size_t i = 0; i < CW_COUNT(arrays); i++)
        cw_array_free(arrays[i]);
    cw_map_free(&graph->channels);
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
        cw_rank_state *rank = CW_AT(&state->ranks.items, cw_rank_state, i);
        if (!part->calls)
            continue;
        *CW_PUSH(&graph->runners, cw_runner) =
            (cw_runner){rank,
                        CW_AT(&queues->of_rank.items, cw_queue, i),
                        part,
                        nodes,
                        part->calls,
                        events,
                        .follows = rank->step == cw_minus(cut->number, 1),
                        .score = NAN};
        nodes += part->calls;
        events += 2 * part->calls;
    }
}

static int by_end(const void *left, const void *right)
{
    const cw_node *a = left, *b = right;
    return a->end_ns != b->end_ns ? cw_compare(a->end_ns, b->end_ns)
                                  : (a->call > b->call) - (a->call < b->call);
}

static bool states_blocking(const cw_call *call)
{
    return call->blocked_ns != CW_NULL && call->outside_ns != CW_NULL;
}

/* A source that knows when the rank was inside the library, as MPI does, leaves nothing to infer. A
 * call that the rank came back to later then stands for the time that it waited there. */
static void keep_blocked_parts(cw_runner *runner)
{
    bool any_left = false;
    for (size_t i = 0; i < runner->count; i++) {
        const cw_call *call = runner->nodes[i].call;
        if (!states_blocking(call))
            return;
        any_left |= call->blocked_ns < call->end_ns - call->start_ns;
    }
    if (!any_left)
        return;
    int64_t now_ns = runner->nodes[0].start_ns, outside_ns = runner->nodes[0].call->outside_ns;
    int64_t began_ns = now_ns;
    qsort(runner->nodes, runner->count, sizeof(cw_node), by_end);
    for (size_t i = 0; i < runner->count; i++) {
        cw_node *node = &runner->nodes[i];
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

/* An end comes before a start of the same moment, unless the two calls began together. */
static void order_events(cw_runner *runner)
{
    const cw_node *nodes = runner->nodes;
    uint32_t count = (uint32_t)runner->count, *ends = runner->events + count;
    bool is_sorted = true;
    for (uint32_t i = 0; i < count; i++) {
        ends[i] = i;
        is_sorted &= i == 0 || nodes[i - 1].end_ns <= nodes[i].end_ns;
    }
    if (!is_sorted)
        qsort_r(ends, count, sizeof *ends, by_ending, runner->nodes);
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

static void add_nodes(cw_runner *runner)
{
    const cw_call *calls = cw_queue_at(runner->queue, CW_FED_CALLS, runner->part->skipped);
    for (size_t i = 0; i < runner->count; i++)
        runner->nodes[i] = (cw_node){&calls[i], calls[i].start_ns, calls[i].end_ns, runner};
    keep_blocked_parts(runner);
    order_events(runner);
}

/* Calls that are never matched get a channel for each rank and type. */
static int64_t space_of(const cw_call *call, int64_t rank)
{
    return call->space != CW_NULL ? call->space : ~(rank << 8 | call->known_type);
}

/* While channels still move, a port holds the index of its own in `slots`. */
static void add_ports(cw_graph *graph, cw_runner *runner, cw_map *ports)
{
    cw_map_clear(ports);
    runner->first_port = graph->ports.count;
    for (cw_node *node = runner->nodes; node < runner->nodes + runner->count; node++) {
        const cw_call *call = node->call;
        int64_t key[] = {call->group, space_of(call, runner->state->rank)};
        bool added;
        int64_t *entry = cw_map_insert(ports, key, &added);
        node->port = (uint32_t)(runner->first_port + (entry - (int64_t *)ports->items.items) / 2);
        if (added) {
            cw_channel *channel = cw_map_insert(&graph->channels, key, &added);
            if (added)
                *channel = (cw_channel){key[0],
                                        key[1],
                                        call->seq,
                                        call->seq,
                                        .largest_bytes = CW_NULL,
                                        .is_message = call->is_message,
                                        .is_matched = call->space != CW_NULL};
            *CW_PUSH(&graph->ports, cw_port) =
                (cw_port){.receives = call->known_type == CW_RECV,
                          .slots = (size_t)(channel - (cw_channel *)graph->channels.items.items)};
        }
        cw_port *port = CW_AT(&graph->ports, cw_port, node->port);
        cw_channel *channel = CW_AT(&graph->channels.items, cw_channel, port->slots);
        node->ordinal = (uint32_t)port->calls++;
        channel->calls++;
        channel->first_seq = cw_min(channel->first_seq, call->seq);
        channel->last_seq = cw_max(channel->last_seq, call->seq);
        channel->types |= UINT32_C(1) << call->known_type;
        channel->largest_bytes = cw_max(channel->largest_bytes, call->bytes);
    }
    runner->ports = ports->items.count;
}

static void note_sizes(cw_channel *channel, cw_slow_state *state)
{
    bool added;
    cw_channel_state *past = cw_map_insert(&state->channels, channel, &added);
    past->sizes_vary |= !added && past->largest_bytes != channel->largest_bytes;
    past->largest_bytes = channel->largest_bytes;
    past->used = state->job.cut;
    channel->has_steady_sizes =
        !past->sizes_vary && !(channel->types & (1 << CW_ALLTOALL | 1 << CW_ALLTOALLV));
}

static void add_meetings(cw_graph *graph, cw_slow_state *state, const cw_catalog *catalog)
{
    graph->meetings.count = 0;
    CW_EACH (cw_channel, channel, &graph->channels.items) {
        uint64_t spread = (uint64_t)(channel->last_seq - channel->first_seq);
        channel->is_matched &= spread < 2 * channel->calls + MOST_HOLES;
        channel->known = cw_slow_state_use_group(state, catalog, channel->group);
        channel->first_meeting = graph->meetings.count;
        channel->meetings = channel->is_matched ? spread + 1 : channel->calls;
        for (size_t i = 0; i < channel->meetings; i++)
            *CW_PUSH(&graph->meetings, cw_meeting) = (cw_meeting){channel};
        note_sizes(channel, state);
    }
    CW_EACH (cw_port, port, &graph->ports) {
        port->channel = CW_AT(&graph->channels.items, cw_channel, port->slots);
        port->slots = port->channel->is_matched ? port->channel->meetings : port->calls;
    }
}

static void join_meetings(cw_graph *graph)
{
    CW_EACH (cw_channel, channel, &graph->channels.items)
        channel->calls = 0;
    CW_EACH (cw_node, node, &graph->nodes) {
        const cw_port *port = CW_AT(&graph->ports, cw_port, node->port);
        cw_channel *channel = port->channel;
        size_t place = channel->calls++;
        if (channel->is_matched)
            place = node->ordinal = (uint32_t)(node->call->seq - channel->first_seq);
        cw_meeting *meeting = CW_AT(&graph->meetings, cw_meeting, channel->first_meeting + place);
        node->meeting = meeting;
        meeting->is_blurred |= node->is_deferred;
        if (!meeting->members++ && !channel->is_message && channel->is_matched)
            channel->pattern += cw_digest(place, node->call->type);
        if (channel->is_message && port->receives)
            meeting->second = node;
        else if (!meeting->first)
            meeting->first = node;
        else
            meeting->is_uneven |= node->call->bytes != meeting->first->call->bytes;
        meeting->largest_bytes = cw_max(meeting->largest_bytes, node->call->bytes);
    }
    CW_EACH (cw_meeting, meeting, &graph->meetings) {
        const cw_channel *channel = meeting->channel;
        meeting->is_whole = channel->is_message ? meeting->first && meeting->second
                                                : meeting->members >= channel->known->reporting;
    }
}

void cw_graph_build(cw_graph *graph, const cw_cut *cut, cw_slow_state *state,
                    const cw_queues *queues, const cw_catalog *catalog)
{
    graph->number = cut->number;
    graph->ports.count = graph->order.count = 0;
    cw_map_clear(&graph->channels);
    list_runners(graph, cut, state, queues);
    cw_map ports = CW_MAP(int64_t[2], 2);
    CW_EACH (cw_runner, runner, &graph->runners) {
        add_nodes(runner);
        add_ports(graph, runner, &ports);
    }
    cw_map_free(&ports);
    add_meetings(graph, state, catalog);
    join_meetings(graph);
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
