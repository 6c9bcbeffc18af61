#include "aggregator/analysis/slow/shape.h"

#include "aggregator/analysis/digest.h"

enum {
    MOST_HOLES = 64 /* In a channel's numbers, beyond as many as it has calls. */
};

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
                                        .first_seq = call->seq,
                                        .last_seq = call->seq,
                                        .is_message = call->is_message,
                                        .is_matched = call->space != CW_NULL};
            *CW_PUSH(&graph->ports, cw_port) =
                (cw_port){.receives = call->known_type == CW_RECV,
                          .slots = (size_t)(channel - (cw_channel *)graph->channels.items.items)};
        }
        cw_port *port = CW_AT(&graph->ports, cw_port, node->port);
        cw_channel *channel = CW_AT(&graph->channels.items, cw_channel, port->slots);
        node->runner = runner;
        node->known_type = call->known_type;
        node->ordinal = (uint32_t)port->calls++;
        channel->calls++;
        channel->first_seq = cw_min(channel->first_seq, call->seq);
        channel->last_seq = cw_max(channel->last_seq, call->seq);
        channel->types |= UINT32_C(1) << call->known_type;
    }
    runner->ports = ports->items.count;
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
        if (!meeting->members++ && !channel->is_message && channel->is_matched)
            channel->pattern += cw_digest(place, node->call->type);
        if (channel->is_message && port->receives) {
            meeting->second = node;
        } else if (!meeting->first) {
            meeting->first = node;
            meeting->type = node->call->type;
        }
    }
    CW_EACH (cw_meeting, meeting, &graph->meetings) {
        const cw_channel *channel = meeting->channel;
        meeting->is_whole = channel->is_message ? meeting->first && meeting->second
                                                : meeting->members >= channel->known->reporting;
    }
}

static void add_pairs(cw_graph *graph)
{
    cw_map_clear(&graph->pairs);
    /* So that they do not move. */
    cw_array_reserve(&graph->pairs.items, sizeof(cw_pair), graph->channels.items.count);
    CW_EACH (const cw_meeting, message, &graph->meetings) {
        cw_channel *channel = message->channel;
        if (!channel->is_message || !message->is_whole || channel->pair)
            continue;
        const cw_rank_state *from = message->first->runner->state;
        const cw_rank_state *to = message->second->runner->state;
        channel->pair = cw_map_insert(&graph->pairs, (int64_t[]){from->rank, to->rank}, NULL);
        channel->pair->hosts[0] = from->host;
        channel->pair->hosts[1] = to->host;
    }
    CW_EACH (cw_pair, pair, &graph->pairs.items)
        pair->back = cw_map_find(&graph->pairs, (int64_t[]){pair->receiver, pair->sender});
}

static void find_pasts(cw_graph *graph, cw_slow_state *state)
{
    cw_array_reserve(&state->channels.items, sizeof(cw_channel_state), graph->channels.items.count);
    CW_EACH (cw_channel, channel, &graph->channels.items) {
        bool added;
        channel->past = cw_map_insert(&state->channels, channel, &added);
        channel->past->used = added ? CW_NULL : channel->past->used;
    }
}

void cw_shape_find(cw_graph *graph, cw_slow_state *state, const cw_catalog *catalog)
{
    graph->ports.count = 0;
    graph->has_shape = true;
    cw_map_clear(&graph->channels);
    cw_map ports = CW_MAP(int64_t[2], 2);
    CW_EACH (cw_runner, runner, &graph->runners)
        add_ports(graph, runner, &ports);
    cw_map_free(&ports);
    add_meetings(graph, state, catalog);
    find_pasts(graph, state);
    join_meetings(graph);
    add_pairs(graph);
}

bool cw_shape_fits(const cw_runner *runner)
{
    for (const cw_node *node = runner->nodes; node < runner->nodes + runner->count; node++) {
        const cw_call *call = node->call;
        const cw_meeting *meeting = node->meeting;
        cw_channel *channel = meeting->channel;
        if (call->group != channel->group || call->known_type != node->known_type ||
            space_of(call, runner->state->rank) != channel->space ||
            call->is_message != channel->is_message ||
            (call->space != CW_NULL) != channel->is_matched ||
            (node == meeting->first && call->type != meeting->type))
            return false;
        if (!channel->is_matched)
            continue;
        int64_t first_seq = call->seq - node->ordinal;
        channel->first_seq = cw_or(channel->first_seq, first_seq);
        if (first_seq != channel->first_seq)
            return false;
    }
    return true;
}
