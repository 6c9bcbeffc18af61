/* Ranks that wait for each other, found as the strongly connected components of the graph. */
#include <stdlib.h>

#include "aggregator/analysis/match.h"
#include "aggregator/analysis/stall/causes.h"
#include "common/memory.h"

/* Parties come first, and then meetings. */
typedef struct {
    cw_array out, in; /* size_t */
    size_t followed;  /* How many of its edges the search has taken. */
    bool is_reached;
    size_t component; /* From 1. */
    size_t onward;    /* A node of the same component that it has an edge to. */
} node;

typedef struct {
    cw_scene *scene;
    /* Whether a rank runs its operations one by one, so that only the oldest has really begun. */
    bool in_order;
    node *nodes;
    size_t party_count, count;
} graph;

static bool is_queued_behind(const graph *g, const cw_seat *seat)
{
    return seat->op != seat->party->oldest &&
           (g->in_order || cw_has_flag(seat->op->flags, CW_NOT_STARTED));
}

static bool is_blocked_in(const graph *g, const cw_seat *seat)
{
    return seat->waits && !is_queued_behind(g, seat);
}

/* Messages are posted in batches, within which their order means nothing. */
static bool is_awaited(const graph *g, const cw_seat *seat)
{
    if (seat->state == CW_SEAT_ABSENT)
        return true;
    return seat->waits && is_queued_behind(g, seat) &&
           !(cw_op_is_paired(seat->op) && cw_op_is_paired(seat->party->oldest));
}

static void add_edge(graph *g, size_t from, size_t to)
{
    *CW_PUSH(&g->nodes[from].out, size_t) = to;
    *CW_PUSH(&g->nodes[to].in, size_t) = from;
}

static void add_edges(graph *g)
{
    size_t at = g->party_count;
    CW_EACH (const cw_open_meeting, meeting, &g->scene->meetings.items) {
        for (size_t i = 0; i < meeting->seat_count; i++) {
            const cw_seat *seat = &meeting->seats[i];
            size_t party = (size_t)(seat->party - (cw_party *)g->scene->parties.items.items);
            if (is_blocked_in(g, seat))
                add_edge(g, party, at);
            else if (is_awaited(g, seat))
                add_edge(g, at, party);
        }
        at++;
    }
}

/* Kosaraju's first pass. Chains may be as long as the job has ranks, so neither pass recurses. */
static void order_by_finish(graph *g, size_t start, cw_array *order)
{
    cw_array path = {0};
    g->nodes[start].is_reached = true;
    *CW_PUSH(&path, size_t) = start;
    while (path.count) {
        size_t top = *CW_AT(&path, size_t, path.count - 1);
        node *at = &g->nodes[top];
        if (at->followed == at->out.count) {
            *CW_PUSH(order, size_t) = top;
            path.count--;
            continue;
        }
        size_t next = *CW_AT(&at->out, size_t, at->followed++);
        if (!g->nodes[next].is_reached)
            *CW_PUSH(&path, size_t) = next;
        g->nodes[next].is_reached = true;
    }
    cw_array_free(&path);
}

/* The second. Replaces `members`. */
static void gather_component(graph *g, size_t start, cw_array *members)
{
    members->count = 0;
    g->nodes[start].component = start + 1;
    *CW_PUSH(members, size_t) = start;
    for (size_t i = 0; i < members->count; i++) {
        CW_EACH (const size_t, from, &g->nodes[*CW_AT(members, size_t, i)].in) {
            if (!g->nodes[*from].component) {
                g->nodes[*from].component = start + 1;
                *CW_PUSH(members, size_t) = *from;
            }
        }
    }
}

static cw_party *party_at(const graph *g, size_t index)
{
    return index < g->party_count ? CW_AT(&g->scene->parties.items, cw_party, index) : NULL;
}

static size_t waiters_inside(const graph *g, size_t meeting)
{
    size_t count = 0;
    CW_EACH (const size_t, from, &g->nodes[meeting].in)
        count += g->nodes[*from].component == g->nodes[meeting].component;
    return count;
}

typedef struct {
    size_t ranks;
    size_t unsure;              /* Ranks that went on after they posted what they have pending. */
    size_t busiest, in_busiest; /* The meeting in which most of them wait. */
} census;

static census take_census(const graph *g, const cw_array *members)
{
    census counted = {0};
    CW_EACH (const size_t, index, members) {
        const cw_party *party = party_at(g, *index);
        size_t waiters = party ? 0 : waiters_inside(g, *index);
        counted.ranks += party != NULL;
        counted.unsure += party && !party->firm_waits;
        if (waiters > counted.in_busiest ||
            (waiters == counted.in_busiest && *index < counted.busiest)) {
            counted.busiest = *index;
            counted.in_busiest = waiters;
        }
    }
    return counted;
}

static void mark_ranks(const graph *g, const cw_array *members, bool only_unsure, cw_fault fault)
{
    CW_EACH (const size_t, index, members) {
        cw_party *party = party_at(g, *index);
        if (party && !(only_unsure && party->firm_waits))
            party->fault = fault;
    }
}

static size_t next_inside(const graph *g, size_t from)
{
    const size_t *to = g->nodes[from].out.items;
    while (g->nodes[*to].component != g->nodes[from].component)
        to++;
    return *to;
}

static const cw_seat *seat_at(const graph *g, size_t party, size_t meeting)
{
    const cw_open_meeting *wanted =
        CW_AT(&g->scene->meetings.items, cw_open_meeting, meeting - g->party_count);
    const cw_seat *seat = party_at(g, party)->seats;
    while (seat->meeting != wanted)
        seat = seat->next;
    return seat;
}

/* Every node of a component has an edge that stays inside it. */
static void note_ways_round(graph *g, const cw_array *members)
{
    CW_EACH (const size_t, index, members)
        g->nodes[*index].onward = next_inside(g, *index);
    CW_EACH (const size_t, index, members) {
        cw_party *party = party_at(g, *index);
        if (!party)
            continue;
        size_t meeting = g->nodes[*index].onward;
        party->blocked_in = seat_at(g, *index, meeting);
        party->blocked_by = seat_at(g, g->nodes[meeting].onward, meeting);
    }
}

static void judge_cycle(graph *g, const cw_array *members, cw_verdict *verdict)
{
    census counted = take_census(g, members);
    verdict->accuses = true;
    /* A rank that only has operations posted, while the others block, is not waiting at all. */
    if (counted.unsure && 2 * counted.unsure <= counted.ranks) {
        mark_ranks(g, members, true, CW_NEVER_WAITED);
        verdict->cause = verdict->cause ? verdict->cause : CW_CAUSE_HOLD_UP;
        verdict->confidence = CW_MEDIUM_CONFIDENCE;
        return;
    }
    mark_ranks(g, members, false, CW_IN_CYCLE);
    note_ways_round(g, members);
    bool has_majority = 2 * counted.in_busiest > counted.ranks;
    if (has_majority) {
        CW_EACH (const size_t, from, &g->nodes[counted.busiest].in)
            party_at(g, *from)->fault = CW_NO_FAULT;
    }
    if (!has_majority || g->in_order)
        verdict->confidence = CW_MEDIUM_CONFIDENCE;
    const cw_open_meeting *busiest =
        CW_AT(&g->scene->meetings.items, cw_open_meeting, counted.busiest - g->party_count);
    if (!verdict->blocked || busiest < verdict->blocked)
        verdict->blocked = busiest;
    verdict->cause = CW_CAUSE_CYCLE;
}

static void judge_components(graph *g, cw_verdict *verdict)
{
    cw_array order = {0}, members = {0};
    for (size_t i = 0; i < g->count; i++) {
        if (!g->nodes[i].is_reached)
            order_by_finish(g, i, &order);
    }
    while (order.count) {
        size_t start = *CW_AT(&order, size_t, --order.count);
        if (g->nodes[start].component)
            continue;
        gather_component(g, start, &members);
        if (members.count > 1)
            judge_cycle(g, &members, verdict);
    }
    cw_array_free(&order);
    cw_array_free(&members);
}

static bool find_cycle(cw_scene *scene, bool in_order, cw_verdict *verdict)
{
    size_t parties = scene->parties.items.count, count = parties + scene->meetings.items.count;
    graph g = {scene, in_order, cw_alloc((count + 1) * sizeof(node)), parties, count};
    add_edges(&g);
    judge_components(&g, verdict);
    for (size_t i = 0; i < count; i++) {
        cw_array_free(&g.nodes[i].out);
        cw_array_free(&g.nodes[i].in);
    }
    free(g.nodes);
    return verdict->cause != CW_NO_CAUSE;
}

bool cw_find_cycle(cw_scene *scene, cw_verdict *verdict)
{
    return find_cycle(scene, false, verdict) || find_cycle(scene, true, verdict);
}
