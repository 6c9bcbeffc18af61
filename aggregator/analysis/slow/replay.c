#include "aggregator/analysis/slow/replay.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "aggregator/analysis/slow/meetings.h"
#include "common/memory.h"

/* `order` holds every start and end so that each comes after all that it depends on. It leaps from
 * rank to rank, which is slow in a large job. So it is made from `links`, which are small, and the
 * `acts` then lie in the order in which they start: `turns` has each node's place there. An event
 * is twice that place, and one more for an end. `free_ns` has, for each channel, when its last
 * transfer ended. */

/* What the order needs of a node. */
typedef struct {
    uint32_t meeting;
    uint32_t flags;
} node_link;

/* The rest of what a run needs of it. */
typedef struct {
    double after_ns, own_ns, work_ns;
} node_times;

/* A time in each trial. */
typedef double times __attribute__((vector_size(CW_TRIALS * sizeof(double))));

static inline times later(times a, times b)
{
#ifdef __SSE2__
    return _mm_max_pd(a, b);
#else
    return (times){cw_larger(a[0], b[0]), cw_larger(a[1], b[1])};
#endif
}

enum { /* As in cw_node, cw_slot and cw_role. Bit fields would be read before they are written. */
    QUEUED = 1,
    HELD = 2,
    ASIDE = 4,
    AWAITED = 8,
    GATES = 16,
    WAITS = 32,
};

/* A node. */
typedef struct {
    times began_ns;
    double after_ns, own_ns;
    uint32_t runner, meeting, node;
    uint32_t flags;
} act;

/* A meeting. */
typedef struct {
    times ready_ns, end_ns;
    uint32_t channel;
    uint32_t last;    /* One more than the index of the last node to arrive. */
    int32_t absent;   /* While the order is made: the nodes that it still needs, */
    uint32_t stopped; /* and one more than the index of a runner that waits for it. */
    bool takes_turns, has_ended;
} joint;

/* A runner. */
typedef struct {
    times now_ns, ended_ns;
    /* While the order is made. */
    const uint32_t *event, *end;
    uint32_t first; /* What turns its events into those of `order`. */
    uint32_t next;  /* As `stopped`, for the next runner at the same meeting. */
    bool is_stopped;
} lane;

typedef struct {
    const node_link *links;
    joint *joints;
    lane *lanes;
    uint32_t *turns, *ordered;
    uint32_t started;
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
        const node_link *node = &s->links[event / 2];
        joint *meeting = &s->joints[node->meeting];
        if (event % 2 && node->flags & WAITS && meeting->absent > 0) {
            runner->next = meeting->stopped;
            runner->is_stopped = true;
            meeting->stopped = index + 1;
            return;
        }
        if (event % 2 == 0)
            s->turns[event / 2] = s->started++;
        *s->ordered++ = 2 * s->turns[event / 2] + event % 2;
        if (event % 2 == 0 && node->flags & GATES && --meeting->absent == 0)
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
    sorter s = {replay->links.items, replay->joints.items, replay->lanes.items,
                resize(&replay->turns, sizeof(uint32_t), replay->links.count),
                resize(&replay->order, sizeof(uint32_t), 2 * replay->links.count)};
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
        joint *meeting = &s.joints[s.links[(runner->first + *runner->event) / 2].meeting];
        meeting->absent = 0;
        release(&s, meeting);
    }
    cw_array_free(&s.ready);
}

static size_t runner_index(const cw_graph *graph, const cw_runner *runner)
{
    return (size_t)(runner - (cw_runner *)graph->runners.items);
}

/* The only pass over the nodes themselves, which are large. */
static void pack_nodes(cw_replay *replay)
{
    const cw_graph *graph = replay->graph;
    const cw_meeting *meetings = graph->meetings.items;
    joint *joints = replay->joints.items;
    node_link *link = resize(&replay->links, sizeof(node_link), graph->nodes.count);
    node_times *own = resize(&replay->times, sizeof(node_times), graph->nodes.count);
    CW_EACH (const cw_node, node, &graph->nodes) {
        cw_role role = cw_role_of(node);
        link->meeting = (uint32_t)(node->meeting - meetings);
        link->flags = node->is_queued * QUEUED | node->is_held * HELD |
                      node->slot->is_aside * ASIDE | node->slot->is_awaited * AWAITED |
                      role.gates * GATES | role.waits * WAITS;
        joints[link++->meeting].absent += role.gates;
        *own++ = (node_times){node->after_ns, role.own_ns, node->work_ns};
    }
}

static void lay_out_acts(cw_replay *replay)
{
    const cw_graph *graph = replay->graph;
    const uint32_t *turns = replay->turns.items;
    const node_link *links = replay->links.items;
    const node_times *own = replay->times.items;
    double *work_ns = resize(&replay->measured.gaps_ns, sizeof(double), graph->nodes.count);
    act *acts = resize(&replay->acts, sizeof(act), graph->nodes.count);
    for (uint32_t runner = 0, i = 0; runner < graph->runners.count; runner++) {
        for (size_t end = i + CW_AT(&graph->runners, cw_runner, runner)->count; i < end; i++) {
            acts[turns[i]] = (act){{0}, own[i].after_ns, own[i].own_ns, runner, links[i].meeting,
                                   i,   links[i].flags};
            work_ns[turns[i]] = own[i].work_ns;
        }
    }
}

void cw_replay_prepare(cw_replay *replay, const cw_graph *graph)
{
    const cw_meeting *meetings = graph->meetings.items;
    replay->graph = graph;
    double *transfers_ns =
        resize(&replay->measured.transfers_ns, sizeof(double), graph->meetings.count);
    resize(&replay->free_ns, sizeof(times), graph->channels.items.count);
    joint *joints = resize(&replay->joints, sizeof(joint), graph->meetings.count);
    for (size_t i = 0; i < graph->meetings.count; i++) {
        const cw_channel *channel = meetings[i].channel;
        transfers_ns[i] = meetings[i].transfer_ns;
        joints[i] =
            (joint){.channel = (uint32_t)(channel - (cw_channel *)graph->channels.items.items),
                    .takes_turns = !channel->is_message && channel->is_matched};
    }
    lane *lanes = resize(&replay->lanes, sizeof(lane), graph->runners.count);
    CW_EACH (const cw_runner, runner, &graph->runners)
        *lanes++ = (lane){.event = runner->events,
                          .end = runner->events + 2 * runner->count,
                          .first = 2 * (uint32_t)(runner->nodes - (cw_node *)graph->nodes.items)};
    pack_nodes(replay);
    sort_events(replay);
    lay_out_acts(replay);
}

static void free_timing(cw_timing *timing)
{
    cw_array_free(&timing->gaps_ns);
    cw_array_free(&timing->transfers_ns);
}

void cw_replay_free(cw_replay *replay)
{
    cw_array *arrays[] = {&replay->links,  &replay->times, &replay->turns,   &replay->acts,
                          &replay->joints, &replay->lanes, &replay->free_ns, &replay->order};
    for (size_t i = 0; i < CW_COUNT(arrays); i++)
        cw_array_free(arrays[i]);
    free_timing(&replay->measured);
    for (size_t i = 0; i < CW_TRIALS; i++)
        free_timing(&replay->trials[i]);
}

static void copy_times(cw_array *to, const cw_array *from)
{
    memcpy(resize(to, sizeof(double), from->count), from->items, from->count * sizeof(double));
}

const cw_timing *cw_replay_reset(cw_replay *replay, size_t trial)
{
    cw_timing *timing = &replay->trials[trial];
    timing->graph = replay->graph;
    timing->turns = replay->turns.items;
    copy_times(&timing->gaps_ns, &replay->measured.gaps_ns);
    copy_times(&timing->transfers_ns, &replay->measured.transfers_ns);
    return timing;
}

/* The replay's arrays, in a place where the compiler can tell that they stay. */
typedef struct {
    act *acts;
    lane *lanes;
    joint *joints;
    times *free_ns;
    const double *gaps_ns[CW_TRIALS], *transfers_ns[CW_TRIALS], *measured_ns;
} course;

static inline void begin(const course *c, uint32_t index, bool notes_last)
{
    act *node = &c->acts[index];
    lane *runner = &c->lanes[node->runner];
    times gap_ns = {c->gaps_ns[0][index], c->gaps_ns[1][index]};
    times began_ns = runner->now_ns + gap_ns;
    /* One that queued was issued at some unknown time, not after all that happened to come first.
     */
    if (node->flags & QUEUED)
        began_ns = (times){gap_ns[0] == 0 ? 0 : began_ns[0], gap_ns[1] == 0 ? 0 : began_ns[1]};
    if (node->flags & HELD)
        began_ns = later(began_ns, runner->ended_ns + node->after_ns);
    node->began_ns = began_ns;
    if (!(node->flags & ASIDE))
        runner->now_ns = later(runner->now_ns, began_ns);
    if (!(node->flags & GATES))
        return;
    joint *meeting = &c->joints[node->meeting];
    if (notes_last && began_ns[0] >= meeting->ready_ns[0])
        meeting->last = node->node + 1;
    meeting->ready_ns = later(began_ns, meeting->ready_ns);
}

static inline times transfer_of(const course *c, const act *node)
{
    return (times){c->transfers_ns[0][node->meeting], c->transfers_ns[1][node->meeting]};
}

/* A group's collectives take turns, however early they were issued. */
static inline times finish(const course *c, const act *node)
{
    lane *runner = &c->lanes[node->runner];
    joint *meeting = &c->joints[node->meeting];
    times end_ns = node->began_ns;
    if (node->own_ns > 0)
        end_ns += node->own_ns * transfer_of(c, node) / c->measured_ns[node->meeting];
    if (node->flags & WAITS && !meeting->has_ended) {
        meeting->has_ended = true;
        meeting->end_ns = meeting->ready_ns + transfer_of(c, node);
        if (meeting->takes_turns)
            c->free_ns[meeting->channel] = meeting->end_ns =
                later(meeting->ready_ns, c->free_ns[meeting->channel]) + transfer_of(c, node);
    }
    runner->ended_ns = end_ns = node->flags & WAITS ? later(end_ns, meeting->end_ns) : end_ns;
    if (node->flags & AWAITED)
        runner->now_ns = later(runner->now_ns, end_ns);
    return end_ns - node->began_ns;
}

/* Returns when the last rank is through. With `lengths_ns` it notes each node's length, and who was
 * last at each meeting in the first trial. */
static times run_once(cw_replay *replay, times *lengths_ns)
{
    const cw_timing *trials = replay->trials;
    const course c = {replay->acts.items,
                      replay->lanes.items,
                      replay->joints.items,
                      replay->free_ns.items,
                      {trials[0].gaps_ns.items, trials[1].gaps_ns.items},
                      {trials[0].transfers_ns.items, trials[1].transfers_ns.items},
                      replay->measured.transfers_ns.items};
    CW_EACH (joint, meeting, &replay->joints) {
        meeting->ready_ns = (times){0};
        meeting->has_ended = false;
    }
    assert(c.lanes);
    CW_EACH (const uint32_t, event, &replay->order) {
        uint32_t index = *event / 2;
        if (*event % 2 == 0) {
            begin(&c, index, lengths_ns);
            continue;
        }
        times length_ns = finish(&c, &c.acts[index]);
        if (lengths_ns)
            lengths_ns[c.acts[index].node] = length_ns;
    }
    times last_ns = {0};
    CW_EACH (const lane, runner, &replay->lanes)
        last_ns = later(last_ns, runner->now_ns);
    return last_ns;
}

/* Ranks do not begin a step together. The first run only finds out how far apart they are. */
static times run_twice(cw_replay *replay, times *lengths_ns)
{
    CW_EACH (lane, runner, &replay->lanes)
        runner->now_ns = runner->ended_ns = (times){0};
    CW_EACH (times, free_ns, &replay->free_ns)
        *free_ns = (times){0};
    times first_ns = run_once(replay, NULL);
    return run_once(replay, lengths_ns) - first_ns;
}

void cw_replay_run(cw_replay *replay, double lengths_ns[CW_TRIALS])
{
    times length_ns = run_twice(replay, NULL);
    memcpy(lengths_ns, &length_ns, sizeof length_ns);
}

/* The last to arrive at the node's meeting in the last run, or NULL. */
static const cw_node *last_at(const cw_replay *replay, const cw_node *node)
{
    const cw_graph *graph = replay->graph;
    uint32_t last =
        CW_AT(&replay->joints, joint, node->meeting - (cw_meeting *)graph->meetings.items)->last;
    return last ? CW_AT(&graph->nodes, cw_node, last - 1) : NULL;
}

enum { /* The trials of a trace. */
    SLOW,
    REPAIRED,
};

/* How the delay reached one rank. */
typedef struct {
    const cw_node *node; /* The first call in which it waited for a delayed rank. */
    int64_t hops;        /* 0 if it is not reached, and 1 for a source. */
    double extra_ns;     /* All its further waiting. */
} reach;

static void spread(const cw_replay *replay, const times *lengths_ns, reach *reached)
{
    const cw_graph *graph = replay->graph;
    CW_EACH (const uint32_t, event, &replay->order) {
        const act *each = CW_AT(&replay->acts, act, *event / 2);
        size_t index = each->node;
        if (*event % 2 == 0 || !(each->flags & WAITS) ||
            lengths_ns[index][REPAIRED] >= 0.9 * lengths_ns[index][SLOW])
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

static void add_hop(const cw_replay *replay, const cw_node *first, const times *lengths_ns,
                    const cw_catalog *catalog, cw_incident *incident)
{
    const cw_graph *graph = replay->graph;
    const cw_runner *runner = first->runner;
    double wait_ns = 0;
    for (const cw_node *node = runner->nodes; node < runner->nodes + runner->count; node++) {
        size_t index = (size_t)(node - (cw_node *)graph->nodes.items);
        wait_ns +=
            node->port == first->port ? lengths_ns[index][SLOW] - lengths_ns[index][REPAIRED] : 0;
    }
    const cw_call *call = first->call;
    const char *type = cw_op_type_name(call->known_type);
    cw_symbols_copy(&incident->symbols, &catalog->symbols, call->group);
    *CW_PUSH(&incident->chain, cw_wait_hop) =
        (cw_wait_hop){runner->state->rank, last_at(replay, first)->runner->state->rank,
                      call->group,         cw_symbols_add(&incident->symbols, type),
                      call->seq,           (int64_t)fmax(0, wait_ns)};
}

void cw_replay_trace(cw_replay *replay, const cw_array *sources, const cw_catalog *catalog,
                     cw_incident *incident)
{
    const cw_graph *graph = replay->graph;
    times *lengths_ns = cw_alloc(graph->nodes.count * sizeof *lengths_ns);
    run_twice(replay, lengths_ns);
    reach *reached = cw_alloc(graph->runners.count * sizeof *reached), *farthest = reached;
    for (size_t i = 0; i < graph->nodes.count; i++)
        reached[runner_index(graph, CW_AT(&graph->nodes, cw_node, i)->runner)].extra_ns +=
            lengths_ns[i][SLOW] - lengths_ns[i][REPAIRED];
    CW_EACH (const int64_t, rank, sources) {
        const cw_runner *runner = cw_graph_runner(graph, *rank);
        if (runner)
            reached[runner_index(graph, runner)].hops = 1;
    }
    /* Twice, for a delay can reach a rank in the step after. */
    spread(replay, lengths_ns, reached);
    spread(replay, lengths_ns, reached);
    for (size_t i = 0; i < graph->runners.count; i++) {
        bool is_culprit = reached[i].hops == 1 && incident->culprits.count;
        if (!is_culprit && reached[i].extra_ns > 0.005 * graph->length_ns)
            cw_incident_add_victim(incident, CW_AT(&graph->runners, cw_runner, i)->state->rank);
        farthest = reached[i].hops > farthest->hops ? &reached[i] : farthest;
    }
    for (const cw_node *node = farthest->node; node;
         node = reached[runner_index(graph, last_at(replay, node)->runner)].node)
        add_hop(replay, node, lengths_ns, catalog, incident);
    free(reached);
    free(lengths_ns);
}
