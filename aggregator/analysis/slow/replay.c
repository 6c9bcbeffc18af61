#include "aggregator/analysis/slow/replay.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/slow/meetings.h"
#include "common/memory.h"

/* `order` holds every start and end, as twice the node's index and one more for an end, so that
 * each comes after all that it depends on. `free_ns` has, for each channel, when its last transfer
 * ended. */

/* A node. */
typedef struct {
    double after_ns, own_ns, began_ns;
    uint32_t runner, meeting;
    bool is_queued, is_held, is_aside, is_awaited, gates, waits;
} act;

/* A meeting. */
typedef struct {
    double transfer_ns, ready_ns, end_ns;
    uint32_t channel;
    uint32_t last;    /* One more than the index of the last node to arrive. */
    int32_t absent;   /* While the order is made: the nodes that it still needs, */
    uint32_t stopped; /* and one more than the index of a runner that waits for it. */
    bool takes_turns;
} joint;

/* A runner. */
typedef struct {
    double now_ns, ended_ns;
    /* While the order is made. */
    const uint32_t *event, *end;
    uint32_t first; /* What turns its events into those of `order`. */
    uint32_t next;  /* As `stopped`, for the next runner at the same meeting. */
    bool is_stopped;
} lane;

typedef struct {
    const act *acts;
    joint *joints;
    lane *lanes;
    uint32_t *ordered;
    cw_array ready; /* uint32_t: runners */
} sorter;

static void release(sorter *s, joint *meeting)
{
    for (uint32_t next = meeting->stopped; next; next = s->lanes[next - 1].next) {
        s->lanes[next - 1].is_stopped = false;
        *CW_PUSH(&s->ready, uint32_t) = next - 1;
    }
    meeting->stopped = 0;
}

static void advance(sorter *s, uint32_t index)
{
    lane *runner = &s->lanes[index];
    for (; runner->event < runner->end; runner->event++) {
        uint32_t event = runner->first + *runner->event;
        const act *node = &s->acts[event / 2];
        joint *meeting = &s->joints[node->meeting];
        if (event % 2 && node->waits && meeting->absent > 0) {
            runner->next = meeting->stopped;
            runner->is_stopped = true;
            meeting->stopped = index + 1;
            return;
        }
        *s->ordered++ = event;
        if (event % 2 == 0 && node->gates && --meeting->absent == 0)
            release(s, meeting);
    }
}

static void *resize(cw_array *array, size_t item_size, size_t count)
{
    array->count = 0;
    return cw_array_grow(array, item_size, count);
}

/* What was inferred can be wrong, and then ranks may wait in a circle. One goes on regardless. */
static void sort_events(cw_replay *replay)
{
    uint32_t count = (uint32_t)replay->lanes.count;
    sorter s = {replay->acts.items, replay->joints.items, replay->lanes.items,
                resize(&replay->order, sizeof(uint32_t), 2 * replay->acts.count)};
    for (uint32_t i = 0; i < count; i++)
        *CW_PUSH(&s.ready, uint32_t) = i;
    for (uint32_t stuck = 0; stuck < count;) {
        while (s.ready.count)
            advance(&s, *CW_AT(&s.ready, uint32_t, --s.ready.count));
        const lane *runner = &s.lanes[stuck];
        if (!runner->is_stopped) {
            stuck++;
            continue;
        }
        joint *meeting = &s.joints[s.acts[(runner->first + *runner->event) / 2].meeting];
        meeting->absent = 0;
        release(&s, meeting);
    }
    cw_array_free(&s.ready);
}

static size_t runner_index(const cw_graph *graph, const cw_runner *runner)
{
    return (size_t)(runner - (cw_runner *)graph->runners.items);
}

void cw_replay_prepare(cw_replay *replay, const cw_graph *graph)
{
    const cw_meeting *meetings = graph->meetings.items;
    replay->graph = graph;
    resize(&replay->gaps_ns, sizeof(double), graph->nodes.count);
    resize(&replay->transfers_ns, sizeof(double), graph->meetings.count);
    resize(&replay->free_ns, sizeof(double), graph->channels.items.count);
    joint *joints = resize(&replay->joints, sizeof(joint), graph->meetings.count);
    for (size_t i = 0; i < graph->meetings.count; i++) {
        const cw_channel *channel = meetings[i].channel;
        joints[i] =
            (joint){meetings[i].transfer_ns,
                    .channel = (uint32_t)(channel - (cw_channel *)graph->channels.items.items),
                    .takes_turns = !channel->is_message && channel->is_matched};
    }
    lane *lanes = resize(&replay->lanes, sizeof(lane), graph->runners.count);
    CW_EACH (const cw_runner, runner, &graph->runners)
        *lanes++ = (lane){0, 0, runner->events, runner->events + 2 * runner->count,
                          2 * (uint32_t)(runner->nodes - (cw_node *)graph->nodes.items)};
    double *work_ns = resize(&replay->work_ns, sizeof(double), graph->nodes.count);
    act *acts = resize(&replay->acts, sizeof(act), graph->nodes.count);
    CW_EACH (const cw_node, node, &graph->nodes) {
        cw_role role = cw_role_of(node);
        uint32_t meeting = (uint32_t)(node->meeting - meetings);
        *acts++ = (act){node->after_ns,
                        role.own_ns,
                        0,
                        (uint32_t)runner_index(graph, node->runner),
                        meeting,
                        node->is_queued,
                        node->is_held,
                        node->slot->is_aside,
                        node->slot->is_awaited,
                        role.gates,
                        role.waits};
        *work_ns++ = node->work_ns;
        joints[meeting].absent += role.gates;
    }
    sort_events(replay);
}

void cw_replay_free(cw_replay *replay)
{
    cw_array *arrays[] = {&replay->gaps_ns, &replay->transfers_ns, &replay->work_ns,
                          &replay->acts,    &replay->joints,       &replay->lanes,
                          &replay->free_ns, &replay->order};
    for (size_t i = 0; i < CW_COUNT(arrays); i++)
        cw_array_free(arrays[i]);
}

void cw_replay_reset(cw_replay *replay)
{
    memcpy(replay->gaps_ns.items, replay->work_ns.items, replay->work_ns.count * sizeof(double));
    for (size_t i = 0; i < replay->joints.count; i++)
        *CW_AT(&replay->transfers_ns, double, i) = CW_AT(&replay->joints, joint, i)->transfer_ns;
}

static void begin(act *node, uint32_t index, double gap_ns, lane *runner, joint *meeting)
{
    double began_ns = runner->now_ns + gap_ns;
    /* One that queued was issued at some unknown time, not after all that happened to come first.
     */
    if (node->is_queued && gap_ns == 0)
        began_ns = 0;
    if (node->is_held)
        began_ns = cw_larger(began_ns, runner->ended_ns + node->after_ns);
    node->began_ns = began_ns;
    if (!node->is_aside)
        runner->now_ns = cw_larger(runner->now_ns, began_ns);
    if (node->gates) {
        meeting->last = began_ns >= meeting->ready_ns ? index + 1 : meeting->last;
        meeting->ready_ns = cw_larger(began_ns, meeting->ready_ns);
    }
}

/* A group's collectives take turns, however early they were issued. */
static double finish(const act *node, double transfer_ns, lane *runner, joint *meeting,
                     double *free_ns)
{
    double end_ns = node->began_ns;
    if (node->own_ns > 0)
        end_ns += node->own_ns * transfer_ns / meeting->transfer_ns;
    if (node->waits && meeting->end_ns < 0) {
        double *channel_ns = &free_ns[meeting->channel];
        meeting->end_ns = cw_larger(meeting->ready_ns, meeting->takes_turns ? *channel_ns : 0);
        *channel_ns = meeting->end_ns += transfer_ns;
    }
    runner->ended_ns = end_ns = node->waits ? cw_larger(end_ns, meeting->end_ns) : end_ns;
    if (node->is_awaited)
        runner->now_ns = cw_larger(runner->now_ns, end_ns);
    return end_ns - node->began_ns;
}

/* Returns when the last rank is through. */
static double run_once(cw_replay *replay, double *lengths_ns)
{
    act *acts = replay->acts.items;
    lane *lanes = replay->lanes.items;
    joint *joints = replay->joints.items;
    const double *gaps_ns = replay->gaps_ns.items, *transfers_ns = replay->transfers_ns.items;
    double *free_ns = replay->free_ns.items, last_ns = 0;
    CW_EACH (joint, meeting, &replay->joints) {
        meeting->ready_ns = 0;
        meeting->end_ns = -1;
    }
    CW_EACH (const uint32_t, event, &replay->order) {
        uint32_t index = *event / 2;
        act *node = &acts[index];
        if (*event % 2 == 0) {
            begin(node, index, gaps_ns[index], &lanes[node->runner], &joints[node->meeting]);
            continue;
        }
        double length_ns = finish(node, transfers_ns[node->meeting], &lanes[node->runner],
                                  &joints[node->meeting], free_ns);
        if (lengths_ns)
            lengths_ns[index] = length_ns;
    }
    CW_EACH (const lane, runner, &replay->lanes)
        last_ns = cw_larger(last_ns, runner->now_ns);
    return last_ns;
}

/* Ranks do not begin a step together. The first run only finds out how far apart they are. */
double cw_replay_run(cw_replay *replay, double *lengths_ns)
{
    CW_EACH (lane, runner, &replay->lanes)
        runner->now_ns = runner->ended_ns = 0;
    CW_EACH (double, free_ns, &replay->free_ns)
        *free_ns = 0;
    double first_ns = run_once(replay, NULL);
    return run_once(replay, lengths_ns) - first_ns;
}

/* The last to arrive at the node's meeting in the last run, or NULL. */
static const cw_node *last_at(const cw_replay *replay, const cw_node *node)
{
    const cw_graph *graph = replay->graph;
    uint32_t last =
        CW_AT(&replay->joints, joint, node->meeting - (cw_meeting *)graph->meetings.items)->last;
    return last ? CW_AT(&graph->nodes, cw_node, last - 1) : NULL;
}

/* How the delay reached one rank. */
typedef struct {
    const cw_node *node; /* The first call in which it waited for a delayed rank. */
    int64_t hops;        /* 0 if it is not reached, and 1 for a source. */
    double extra_ns;     /* All its further waiting. */
} reach;

static void spread(const cw_replay *replay, const double *slow_ns, const double *repaired_ns,
                   reach *reached)
{
    const cw_graph *graph = replay->graph;
    CW_EACH (const uint32_t, event, &replay->order) {
        size_t index = *event / 2;
        if (*event % 2 == 0 || !CW_AT(&replay->acts, act, index)->waits ||
            repaired_ns[index] >= 0.9 * slow_ns[index])
            continue;
        const cw_node *node = CW_AT(&graph->nodes, cw_node, index), *last = last_at(replay, node);
        if (!last)
            continue;
        reach *mine = &reached[runner_index(graph, node->runner)];
        const reach *theirs = &reached[runner_index(graph, last->runner)];
        if (theirs->hops && !mine->hops)
            *mine = (reach){node, theirs->hops + 1, mine->extra_ns};
    }
}

static void add_hop(const cw_replay *replay, const cw_node *first, const double *slow_ns,
                    const double *repaired_ns, const cw_catalog *catalog, cw_incident *incident)
{
    const cw_graph *graph = replay->graph;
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
        (cw_wait_hop){runner->state->rank, last_at(replay, first)->runner->state->rank,
                      call->group,         cw_symbols_add(&incident->symbols, type),
                      call->seq,           (int64_t)fmax(0, wait_ns)};
}

void cw_replay_trace(const cw_replay *replay, const double *slow_ns, const double *repaired_ns,
                     const cw_array *sources, const cw_catalog *catalog, cw_incident *incident)
{
    const cw_graph *graph = replay->graph;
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
    spread(replay, slow_ns, repaired_ns, reached);
    spread(replay, slow_ns, repaired_ns, reached);
    for (size_t i = 0; i < graph->runners.count; i++) {
        bool is_culprit = reached[i].hops == 1 && incident->culprits.count;
        if (!is_culprit && reached[i].extra_ns > 0.005 * graph->length_ns)
            cw_incident_add_victim(incident, CW_AT(&graph->runners, cw_runner, i)->state->rank);
        farthest = reached[i].hops > farthest->hops ? &reached[i] : farthest;
    }
    for (const cw_node *node = farthest->node; node;
         node = reached[runner_index(graph, last_at(replay, node)->runner)].node)
        add_hop(replay, node, slow_ns, repaired_ns, catalog, incident);
    free(reached);
}
