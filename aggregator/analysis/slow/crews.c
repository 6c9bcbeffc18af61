#include "aggregator/analysis/slow/crews.h"

#include <math.h>
#include <stdlib.h>

#include "aggregator/analysis/digest.h"
#include "common/memory.h"

enum {
    UNKNOWN_STAGE = -1,
    VISITED_STAGE = -2,
};

static cw_port *ports_of(const cw_graph *graph, const cw_runner *runner)
{
    return CW_AT(&graph->ports, cw_port, runner->first_port);
}

typedef struct {
    uint64_t kind;
    int64_t count;
} port_kind;

/* Ports that look alike, such as sends to the next stage and to the one before, are told apart by
 * the order in which they are first used. A rank that has lost a port keeps the order from before.
 */
static void name_ports(cw_graph *graph, cw_runner *runner, cw_map *kinds)
{
    cw_map_clear(kinds);
    bool has_all = runner->is_intact = (int64_t)runner->ports >= runner->state->ports;
    for (cw_port *port = ports_of(graph, runner), *end = port + runner->ports; port < end; port++) {
        const cw_channel *channel = port->channel;
        uint64_t kind =
            cw_digest(cw_digest(channel->pattern, channel->types), (int64_t)port->slots);
        kind = cw_digest(kind, channel->is_message ? -port->receives : channel->known->size);
        port_kind *same = cw_map_insert(kinds, &kind, NULL);
        cw_channel_state *past = channel->past;
        int64_t turn = has_all ? same->count : cw_max(past->turns[port->receives], same->count);
        if (has_all)
            past->turns[port->receives] = turn;
        port->key = cw_digest(kind, turn);
        same->count = turn + 1;
        runner->is_intact &= port->calls == port->slots;
    }
}

/* The rank whose message it needs before it sends anything, if there is one. */
static cw_runner *upstream_of(const cw_graph *graph, const cw_runner *runner)
{
    const cw_node *first = NULL;
    for (const cw_node *node = runner->nodes; node < runner->nodes + runner->count; node++) {
        if (first && node->start_ns >= first->end_ns && node->start_ns > first->start_ns)
            break;
        if (node->is_message && node->known_type != CW_RECV)
            return NULL;
        if (node->is_message && !first)
            first = node;
    }
    if (first && first->meeting->is_whole)
        return first->meeting->first->runner;
    return first ? cw_graph_runner(graph, first->call->peer) : NULL;
}

/* Its first message may be among those that are lost. */
static bool keeps_its_stage(const cw_graph *graph, const cw_runner *runner)
{
    if ((int64_t)runner->ports < runner->state->ports)
        return true;
    for (cw_port *port = ports_of(graph, runner), *end = port + runner->ports; port < end; port++) {
        const cw_channel *channel = port->channel;
        const cw_meeting *first = CW_AT(&graph->meetings, cw_meeting, channel->first_meeting);
        if (channel->is_message && channel->is_matched &&
            !(port->receives ? first->second : first->first))
            return runner->state->ports > 0;
    }
    return false;
}

/* Without a pipeline group, a stage is the number of ranks that a step's first message has passed.
 * Returns whether any has changed. */
static bool find_stages(cw_graph *graph)
{
    CW_EACH (cw_runner, runner, &graph->runners) {
        runner->last_stage = runner->state->stage;
        if (runner->state->stage != runner->state->declared_stage &&
            !keeps_its_stage(graph, runner))
            runner->state->stage = runner->state->declared_stage;
    }
    cw_array path = {0};
    CW_EACH (cw_runner, runner, &graph->runners) {
        const cw_runner *at = runner;
        for (; at && at->state->stage == UNKNOWN_STAGE; at = upstream_of(graph, at)) {
            at->state->stage = VISITED_STAGE;
            *CW_PUSH(&path, cw_rank_state *) = at->state;
        }
        bool is_ring = at && at->state->stage == VISITED_STAGE;
        for (int64_t stage = at ? at->state->stage + 1 : 0; path.count; stage++)
            (*CW_AT(&path, cw_rank_state *, --path.count))->stage = is_ring ? 0 : stage;
    }
    cw_array_free(&path);
    bool has_changed = false;
    CW_EACH (const cw_runner, runner, &graph->runners)
        has_changed |= runner->state->stage != runner->last_stage;
    return has_changed;
}

/* A rank that lacks a port is taken to have lost its records. Calls that meet nobody are part of
 * its own work. */
static void sign(const cw_graph *graph, cw_runner *runner)
{
    cw_rank_state *state = runner->state;
    bool keeps = (int64_t)runner->ports < state->ports;
    /* Twice in a row with fewer ports is a change, not a loss. */
    state->ports = keeps && state->was_intact ? state->ports : (int64_t)runner->ports;
    if (keeps)
        return;
    state->signature = cw_digest(0, state->stage);
    for (cw_port *port = ports_of(graph, runner), *end = port + runner->ports; port < end; port++) {
        const cw_channel *channel = port->channel;
        if (channel->known->size > 1)
            state->signature += cw_digest(port->key, channel->steady_bytes);
    }
}

static size_t root_of(size_t *parents, size_t index)
{
    while (parents[index] != index)
        index = parents[index] = parents[parents[index]];
    return index;
}

typedef struct {
    cw_symbol group;
    uint64_t signature;
    size_t runner;
} first_member;

static void join_runners(const cw_graph *graph, size_t *parents)
{
    cw_map firsts = CW_MAP(first_member, 2);
    for (size_t i = 0; i < graph->runners.count; i++) {
        const cw_runner *runner = CW_AT(&graph->runners, cw_runner, i);
        parents[i] = i;
        for (cw_port *port = ports_of(graph, runner), *end = port + runner->ports; port < end;
             port++) {
            bool added;
            first_member *first = cw_map_insert(
                &firsts, &(first_member){port->channel->group, runner->state->signature}, &added);
            if (added)
                first->runner = i;
            size_t a = root_of(parents, first->runner), b = root_of(parents, i);
            parents[a > b ? a : b] = a > b ? b : a;
        }
    }
    cw_map_free(&firsts);
}

static void list_crews(cw_graph *graph)
{
    size_t count = graph->runners.count, *parents = cw_resize(NULL, count + 1, sizeof *parents);
    cw_runner *runners = graph->runners.items;
    join_runners(graph, parents);
    graph->crews.count = graph->crew_members.count = 0;
    cw_array_reserve(&graph->crews, sizeof(cw_crew), count);
    for (size_t i = 0; i < count; i++) {
        size_t root = root_of(parents, i);
        if (root == i)
            *(runners[i].crew = CW_PUSH(&graph->crews, cw_crew)) =
                (cw_crew){runners[i].state->signature};
        runners[i].crew = runners[root].crew;
        runners[i].crew->count++;
    }
    free(parents);
    cw_runner **members = cw_array_grow(&graph->crew_members, sizeof(cw_runner *), count);
    CW_EACH (cw_crew, crew, &graph->crews) {
        crew->runners = members;
        members += crew->count;
        crew->count = 0;
    }
    for (size_t i = 0; i < count; i++)
        runners[i].crew->runners[runners[i].crew->count++] = &runners[i];
}

typedef struct {
    int64_t crew;
    uint64_t port;
    size_t first_slot;
} slot_run;

/* Until habits stop moving, a slot holds the index of its own in `count`. */
static void add_slots(cw_graph *graph, cw_slow_state *state, cw_crew *crew, const cw_port *port)
{
    for (size_t i = 0; i < port->slots; i++) {
        uint64_t key = cw_digest(crew->signature + port->key, (int64_t)i);
        cw_habit *habit = cw_map_insert(&state->habits, &key, NULL);
        *CW_PUSH(&graph->slots, cw_slot) =
            (cw_slot){.count = (size_t)(habit - (cw_habit *)state->habits.items.items)};
    }
}

static void list_slots(cw_graph *graph, cw_slow_state *state)
{
    cw_map runs = CW_MAP(slot_run, 2);
    graph->slots.count = graph->slot_members.count = 0;
    CW_EACH (const cw_runner, runner, &graph->runners) {
        for (cw_port *port = ports_of(graph, runner), *end = port + runner->ports; port < end;
             port++) {
            bool added;
            slot_run *run = cw_map_insert(
                &runs, &(slot_run){runner->crew - (cw_crew *)graph->crews.items, port->key},
                &added);
            if (added) {
                run->first_slot = graph->slots.count;
                add_slots(graph, state, runner->crew, port);
            }
            port->first_slot = run->first_slot;
        }
    }
    cw_map_free(&runs);
    CW_EACH (cw_slot, slot, &graph->slots) {
        slot->habit = CW_AT(&state->habits.items, cw_habit, slot->count);
        slot->count = 0;
    }
}

static void fill_slots(cw_graph *graph)
{
    CW_EACH (cw_node, node, &graph->nodes) {
        size_t first = CW_AT(&graph->ports, cw_port, node->port)->first_slot;
        node->slot = CW_AT(&graph->slots, cw_slot, first + node->ordinal);
        node->slot->count++;
    }
    cw_node **members = cw_array_grow(&graph->slot_members, sizeof(cw_node *), graph->nodes.count);
    CW_EACH (cw_slot, slot, &graph->slots) {
        slot->nodes = members;
        members += slot->count;
        slot->count = 0;
    }
    CW_EACH (cw_node, node, &graph->nodes)
        node->slot->nodes[node->slot->count++] = node;
}

void cw_find_crews(cw_graph *graph, cw_slow_state *state)
{
    /* The ports' names then depend on the shape alone. */
    bool keeps_ports = graph->keeps_shape && graph->has_all_ports;
    if (!keeps_ports) {
        cw_map kinds = CW_MAP(port_kind, 1);
        graph->has_all_ports = true;
        CW_EACH (cw_runner, runner, &graph->runners) {
            graph->has_all_ports &= (int64_t)runner->ports >= runner->state->ports;
            name_ports(graph, runner, &kinds);
        }
        cw_map_free(&kinds);
    }
    if (find_stages(graph) || !keeps_ports || !graph->keeps_sizes) {
        CW_EACH (cw_runner, runner, &graph->runners)
            sign(graph, runner);
        list_crews(graph);
        list_slots(graph, state);
        fill_slots(graph);
    }
    CW_EACH (cw_slot, slot, &graph->slots) {
        slot->habit->used = state->job.cut;
        slot->key = slot->habit->key;
        slot->least_ns = NAN;
    }
}
