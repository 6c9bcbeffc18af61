#include "aggregator/analysis/slow/replay.h"

#include <math.h>
#include <stdlib.h>

#include "common/memory.h"

/* `order` holds every start and end, as twice the node's index and one more for an end, so that
 * each comes after all that it depends on. It is made for a step's first replay. */

typedef struct {
    size_t event;
    size_t next; /* One more than the index of the next runner stopped at the same meeting. */
    bool is_stopped;
} progress;

typedef struct {
    cw_graph *graph;
    progress *of_runner;
    size_t *stopped; /* For each meeting, as `next`. */
    cw_array ready;
} sorter;

static void release(sorter *s, size_t meeting)
{
    for (size_t next = s->stopped[meeting]; next; next = s->of_runner[next - 1].next) {
        s->of_runner[next - 1].is_stopped = false;
        *CW_PUSH(&s->ready, size_t) = next - 1;
    }
    s->stopped[meeting] = 0;
}

static size_t meeting_index(const cw_graph *graph, const cw_node *node)
{
    return (size_t)(node->meeting - (cw_meeting *)graph->meetings.items);
}

static void advance(sorter *s, size_t index)
{
    cw_graph *graph = s->graph;
    const cw_runner *runner = CW_AT(&graph->runners, cw_runner, index);
    progress *at = &s->of_runner[index];
    uint32_t first = 2 * (uint32_t)(runner->nodes - (cw_node *)graph->nodes.items);
    for (; at->event < 2 * runner->count; at->event++) {
        const cw_node *node = cw_event_node(runner, at->event);
        bool is_end = cw_event_is_end(runner, at->event);
        if (is_end && node->waits && node->meeting->absent > 0) {
            at->next = s->stopped[meeting_index(graph, node)];
            at->is_stopped = true;
            s->stopped[meeting_index(graph, node)] = index + 1;
            return;
        }
        *CW_PUSH(&graph->order, uint32_t) = first + runner->events[at->event];
        if (!is_end && node->gates && --node->meeting->absent == 0)
            release(s, meeting_index(graph, node));
    }
}

/* What was inferred can be wrong, and then ranks may wait in a circle. One goes on regardless. */
static void sort_events(cw_graph *graph)
{
    size_t count = graph->runners.count;
    sorter s = {graph, cw_alloc(count * sizeof(progress)),
                cw_alloc(graph->meetings.count * sizeof(size_t))};
    CW_EACH (const cw_node, node, &graph->nodes)
        node->meeting->absent += node->gates;
    for (size_t i = 0; i < count; i++)
        *CW_PUSH(&s.ready, size_t) = i;
    for (size_t stuck = 0; stuck < count;) {
        while (s.ready.count)
            advance(&s, *CW_AT(&s.ready, size_t, --s.ready.count));
        if (!s.of_runner[stuck].is_stopped) {
            stuck++;
            continue;
        }
        const cw_node *node =
            cw_event_node(CW_AT(&graph->runners, cw_runner, stuck), s.of_runner[stuck].event);
        node->meeting->absent = 0;
        release(&s, meeting_index(graph, node));
    }
    free(s.of_runner);
    free(s.stopped);
    cw_array_free(&s.ready);
}

void cw_replay_reset(cw_graph *graph)
{
    CW_EACH (cw_node, node, &graph->nodes)
        node->trial_ns = node->work_ns;
    CW_EACH (cw_meeting, meeting, &graph->meetings)
        meeting->trial_ns = meeting->transfer_ns;
}

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static void begin(cw_node *node)
{
    cw_runner *runner = node->runner;
    cw_meeting *meeting = node->meeting;
    double began_ns = runner->now_ns + node->trial_ns;
    /* One that queued was issued at some unknown time, not after all that happened to come first.
     */
    if (node->is_queued && node->trial_ns == 0)
        began_ns = 0;
    if (node->is_held)
        began_ns = larger(began_ns, runner->ended_ns + node->after_ns);
    node->began_ns = began_ns;
    if (!node->is_aside)
        runner->now_ns = larger(runner->now_ns, began_ns);
    if (node->gates && began_ns >= meeting->ready_ns) {
        meeting->ready_ns = began_ns;
        meeting->last = node;
    }
}

/* A group's collectives take turns, however early they were issued. */
static double finish(cw_node *node)
{
    cw_runner *runner = node->runner;
    cw_meeting *meeting = node->meeting;
    cw_channel *channel = meeting->channel;
    double end_ns = node->began_ns;
    if (node->own_ns > 0)
        end_ns += node->own_ns * meeting->trial_ns / meeting->transfer_ns;
    if (node->waits && meeting->end_ns < 0) {
        bool takes_turns = !channel->is_message && channel->is_matched;
        meeting->end_ns = larger(meeting->ready_ns, takes_turns ? channel->free_ns : 0);
        channel->free_ns = meeting->end_ns += meeting->trial_ns;
    }
    runner->ended_ns = end_ns = node->waits ? larger(end_ns, meeting->end_ns) : end_ns;
    if (node->is_awaited)
        runner->now_ns = larger(runner->now_ns, end_ns);
    return end_ns - node->began_ns;
}

static void run_once(cw_graph *graph, double *lengths_ns)
{
    cw_node *nodes = graph->nodes.items;
    CW_EACH (cw_meeting, meeting, &graph->meetings) {
        meeting->ready_ns = 0;
        meeting->end_ns = -1;
    }
    CW_EACH (const uint32_t, event, &graph->order) {
        if (*event % 2 == 0) {
            begin(&nodes[*event / 2]);
            continue;
        }
        double length_ns = finish(&nodes[*event / 2]);
        if (lengths_ns)
            lengths_ns[*event / 2] = length_ns;
    }
}

/* Ranks do not begin a step together. The first run only finds out how far apart they are. */
double cw_replay(cw_graph *graph, double *lengths_ns)
{
    if (!graph->order.count)
        sort_events(graph);
    CW_EACH (cw_runner, runner, &graph->runners)
        runner->now_ns = runner->ended_ns = 0;
    CW_EACH (cw_channel, channel, &graph->channels.items)
        channel->free_ns = 0;
    run_once(graph, NULL);
    double first_ns = 0, second_ns = 0;
    CW_EACH (const cw_runner, runner, &graph->runners)
        first_ns = larger(first_ns, runner->now_ns);
    run_once(graph, lengths_ns);
    CW_EACH (const cw_runner, runner, &graph->runners)
        second_ns = larger(second_ns, runner->now_ns);
    return second_ns - first_ns;
}

/* How the delay reached one rank. */
typedef struct {
    const cw_node *node; /* The first call in which it waited for a delayed rank. */
    int64_t hops;        /* 0 if it is not reached, and 1 for a source. */
    double extra_ns;     /* All its further waiting. */
} reach;

static size_t runner_index(const cw_graph *graph, const cw_runner *runner)
{
    return (size_t)(runner - (cw_runner *)graph->runners.items);
}

static void spread(const cw_graph *graph, const double *slow_ns, const double *repaired_ns,
                   reach *reached)
{
    CW_EACH (const uint32_t, event, &graph->order) {
        size_t index = *event / 2;
        const cw_node *node = CW_AT(&graph->nodes, cw_node, index), *last = node->meeting->last;
        if (*event % 2 == 0 || !node->waits || !last || repaired_ns[index] >= 0.9 * slow_ns[index])
            continue;
        reach *mine = &reached[runner_index(graph, node->runner)];
        const reach *theirs = &reached[runner_index(graph, last->runner)];
        if (theirs->hops && !mine->hops)
            *mine = (reach){node, theirs->hops + 1, mine->extra_ns};
    }
}

static void add_hop(const cw_graph *graph, const cw_node *first, const double *slow_ns,
                    const double *repaired_ns, const cw_catalog *catalog, cw_incident *incident)
{
    const cw_runner *runner = first->runner;
    double wait_ns = 0;
    for (const cw_node *node = runner->nodes; node < runner->nodes + runner->count; node++) {
        size_t index = (size_t)(node - (cw_node *)graph->nodes.items);
        wait_ns += node->port == first->port ? slow_ns[index] - repaired_ns[index] : 0;
    }
    const cw_call *call = first->call;
    const char *type = cw_op_type_name(call->known_type);
    cw_symbols_copy(&incident->symbols, &catalog->symbols, call->group);
    *CW_PUSH(&incident->chain, cw_wait_hop) =
        (cw_wait_hop){runner->state->rank, first->meeting->last->runner->state->rank,
                      call->group,         cw_symbols_add(&incident->symbols, type),
                      call->seq,           (int64_t)fmax(0, wait_ns)};
}

void cw_replay_trace(const cw_graph *graph, const double *slow_ns, const double *repaired_ns,
                     const cw_array *sources, const cw_catalog *catalog, cw_incident *incident)
{
    reach *reached = cw_alloc(graph->runners.count * sizeof *reached), *farthest = reached;
    for (size_t i = 0; i < graph->nodes.count; i++)
        reached[runner_index(graph, CW_AT(&graph->nodes, cw_node, i)->runner)].extra_ns +=
            slow_ns[i] - repaired_ns[i];
    CW_EACH (const int64_t, rank, sources) {
        const cw_runner *runner = cw_graph_runner(graph, *rank);
        if (runner)
            reached[runner_index(graph, runner)].hops = 1;
    }
    /* Twice, for a delay can reach a rank in the step after. */
    spread(graph, slow_ns, repaired_ns, reached);
    spread(graph, slow_ns, repaired_ns, reached);
    for (size_t i = 0; i < graph->runners.count; i++) {
        bool is_culprit = reached[i].hops == 1 && incident->culprits.count;
        if (!is_culprit && reached[i].extra_ns > 0.005 * graph->length_ns)
            cw_incident_add_victim(incident, CW_AT(&graph->runners, cw_runner, i)->state->rank);
        farthest = reached[i].hops > farthest->hops ? &reached[i] : farthest;
    }
    for (const cw_node *node = farthest->node; node;
         node = reached[runner_index(graph, node->meeting->last->runner)].node)
        add_hop(graph, node, slow_ns, repaired_ns, catalog, incident);
    free(reached);
}
