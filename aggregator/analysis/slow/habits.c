#include "aggregator/analysis/slow/habits.h"

#include <math.h>
#include <stdlib.h>

#include "common/memory.h"

#define MEMORY 0.8      /* What a vote still counts a step later. */
#define MAJORITY 0.4    /* The margin that makes a call one that is not awaited. */
#define AT_ONCE 0.05    /* A gap below this share of what it is compared with is none. */
#define IMMATERIAL 0.02 /* Of a gap: differences below this decide nothing. */
#define SAME_TIME 1000  /* Nanoseconds that sources may round away. */

enum {
    MOST_HEARD = 4 /* Ranks that seem slow, in a step and crew. */
};

/* One rank's step, laid beside that of a peer. */
typedef struct {
    const cw_graph *graph;
    const cw_runner *mine, *theirs;
    const cw_node **twins; /* The peer's node for each slot, or NULL. */
    const cw_node **leads; /* For each of the peer's nodes, the call that it queued behind. */
    double ratio;          /* Of the last gap on the two, */
    int64_t least_ns;      /* among those longer than this. */
    bool hears_accused; /* Its score may come from a wrong habit, so it may be as fast as its peer.
                         */
} comparison;

/* A moment on both ranks. */
typedef struct {
    int64_t mine, theirs;
} moment;

static bool is_awaited(const cw_ballot *ballot)
{
    return ballot->against <= MAJORITY * ballot->weight;
}

static const cw_node *twin_of(const comparison *c, const cw_node *node)
{
    return c->twins[node->slot - (cw_slot *)c->graph->slots.items];
}

/* The call of the same group at whose end the one of this start event began, or NULL. */
static const cw_node *queued_behind(const cw_runner *runner, size_t start)
{
    if (start == 0 || !cw_event_is_end(runner, start - 1))
        return NULL;
    const cw_node *node = cw_event_node(runner, start), *ended = cw_event_node(runner, start - 1);
    return node->call->group == ended->call->group && !node->call->is_message &&
                   (double)(node->start_ns - ended->end_ns) <= AT_ONCE * cw_node_length(ended)
               ? ended
               : NULL;
}

/* Which of two origins better explains when the next call starts: `end`, or the one `before`. */
static void vote(const comparison *c, cw_ballot *ballot, moment before, moment end, moment start)
{
    double short_mine = (double)(start.mine - end.mine);
    double short_theirs = (double)(start.theirs - end.theirs);
    double long_mine = (double)(start.mine - before.mine);
    double long_theirs = (double)(start.theirs - before.theirs);
    if (long_theirs < 0 || end.mine == before.mine)
        return;
    double if_awaited =
        fmin(fabs(short_mine - c->ratio * short_theirs), fabs(short_mine - short_theirs));
    double if_not = long_mine - c->ratio * long_theirs;
    if (c->hears_accused && fabs(long_mine - long_theirs) < fabs(if_not))
        if_not = long_mine - long_theirs;
    if (short_theirs < -SAME_TIME)
        if_not = 0;
    else if (short_theirs < AT_ONCE * short_mine)
        if_not = fmax(0, if_not); /* The peer may have been ready sooner. */
    if_not = fabs(if_not);
    ballot->against += if_awaited - if_not;
    double doubt = fmax(fmin(if_awaited, if_not) / 4, IMMATERIAL * long_mine);
    ballot->weight += fmax(fabs(if_awaited - if_not), doubt);
}

static cw_ballot *ballot_of(const comparison *c, size_t event)
{
    cw_habit *habit = cw_event_node(c->mine, event)->slot->habit;
    return cw_event_is_end(c->mine, event) ? &habit->end : &habit->start;
}

static moment moment_of(const comparison *c, size_t event, const cw_node *twin)
{
    const cw_node *node = cw_event_node(c->mine, event);
    return cw_event_is_end(c->mine, event) ? (moment){node->end_ns, twin->end_ns}
                                           : (moment){node->start_ns, twin->start_ns};
}

/* The latest that is awaited among the events from `first` up to `end`, or else `start`. Those of
 * the group `passed` do not count. */
static moment origin_among(const comparison *c, size_t first, size_t end, cw_symbol passed,
                           moment start)
{
    while (end-- > first) {
        const cw_node *twin = twin_of(c, cw_event_node(c->mine, end));
        if (twin && twin->call->group != passed && is_awaited(ballot_of(c, end)))
            return moment_of(c, end, twin);
    }
    return start;
}

/* The events from `first` up to `start` lie in the gap before that start. */
static void judge_gap(comparison *c, size_t first, size_t start, moment previous)
{
    enum {
        MOST_EVENTS = 16
    };
    const cw_node *twin = twin_of(c, cw_event_node(c->mine, start));
    const cw_node *lead = c->leads[twin - c->theirs->nodes];
    moment begins = moment_of(c, start, twin);
    if (start - first > MOST_EVENTS)
        first = start - MOST_EVENTS;
    for (size_t at = start; at-- > first;) {
        const cw_node *other = twin_of(c, cw_event_node(c->mine, at));
        if (!other || (lead && lead != other))
            break;
        /* Calls that queue behind each other stand or fall together. */
        cw_symbol queue = other->call->is_message ? CW_NULL : other->call->group;
        /* A pipeline paces all its copies alike, so timing alone would mislead about receives. */
        moment ends = moment_of(c, at, other);
        if (other->call->known_type != CW_RECV || begins.theirs < ends.theirs - SAME_TIME ||
            !is_awaited(ballot_of(c, at)))
            vote(c, ballot_of(c, at), origin_among(c, first, at, queue, previous), ends, begins);
        if (is_awaited(ballot_of(c, at)))
            break;
    }
    moment origin = origin_among(c, first, start, CW_NULL, previous);
    if (!lead && begins.mine - origin.mine > c->least_ns &&
        begins.theirs - origin.theirs > c->least_ns)
        c->ratio = (double)(begins.mine - origin.mine) / (double)(begins.theirs - origin.theirs);
}

static void compare(comparison *c)
{
    const cw_runner *mine = c->mine, *theirs = c->theirs;
    moment previous = {mine->state->resumed_ns, theirs->state->resumed_ns};
    bool has_previous = mine->follows && theirs->follows;
    double lately = exp(mine->state->score - theirs->state->score);
    c->ratio = isfinite(lately) ? lately : 1;
    c->least_ns = (mine->nodes[mine->count - 1].end_ns - mine->nodes[0].start_ns) /
                  (int64_t)(50 * mine->count + 1);
    for (size_t event = 0, first = 0; event < 2 * mine->count; event++) {
        if (cw_event_is_end(mine, event) || queued_behind(mine, event))
            continue;
        const cw_node *node = cw_event_node(mine, event), *twin = twin_of(c, node);
        if (twin && has_previous)
            judge_gap(c, first, event, previous);
        if (!is_awaited(&node->slot->habit->start))
            continue;
        has_previous = twin;
        previous = (moment){node->start_ns, twin ? twin->start_ns : 0};
        first = event + 1;
    }
}

static void compare_with(comparison *c, const cw_runner *theirs, cw_runner *const *others,
                         size_t count)
{
    c->theirs = theirs;
    c->leads = cw_resize(c->leads, theirs->count, sizeof(cw_node *));
    const cw_slot *slots = c->graph->slots.items;
    for (size_t event = 0; event < 2 * theirs->count; event++) {
        const cw_node *node = cw_event_node(theirs, event);
        if (!cw_event_is_end(theirs, event)) {
            c->twins[node->slot - slots] = node;
            c->leads[node - theirs->nodes] = queued_behind(theirs, event);
        }
    }
    for (size_t i = 0; i < count; i++) {
        c->mine = others[i];
        if (c->mine != theirs)
            compare(c);
    }
    for (size_t i = 0; i < theirs->count; i++)
        c->twins[theirs->nodes[i].slot - slots] = NULL;
}

/* A wrong habit makes healthy ranks seem slow, so those that do are heard too, in turn. */
static void poll_accused(comparison *c, const cw_crew *crew, size_t turn)
{
    cw_runner *accused[MOST_HEARD], *normal = NULL;
    size_t count = 0;
    for (size_t i = 0; i < crew->count; i++) {
        cw_runner *runner = crew->runners[(turn + i) % crew->count];
        if (runner->state->score >= CW_RANK_FLOOR && count < MOST_HEARD)
            accused[count++] = runner;
        else if (!normal && fabs(runner->state->score) < CW_RANK_FLOOR)
            normal = runner;
    }
    c->hears_accused = true;
    if (count > 1 && normal)
        compare_with(c, normal, accused, count);
    c->hears_accused = false;
}

/* The rank that waited least and the one that waited most say the most. Two others check them. */
static void poll_crew(comparison *c, const cw_crew *crew, int64_t step)
{
    cw_runner *least = NULL, *most = NULL;
    for (size_t i = 0; i < crew->count; i++) {
        cw_runner *runner = crew->runners[i];
        least = !least || runner->busy_ns < least->busy_ns ? runner : least;
        most = !most || runner->busy_ns >= most->busy_ns ? runner : most;
    }
    size_t turn = (size_t)step % crew->count;
    cw_runner *some[] = {least, crew->runners[turn],
                         crew->runners[(turn + crew->count / 2) % crew->count]};
    compare_with(c, most, some, crew->count > 2 ? 2 : 1);
    if (crew->count > 2)
        compare_with(c, some[2], some, 2);
    else
        compare_with(c, least, &most, 1);
    poll_accused(c, crew, turn);
}

static void fade(cw_ballot *ballot)
{
    /* Not to nothing: without new votes, the old ones still decide. */
    double kept = ballot->weight > SAME_TIME ? MEMORY : 1;
    *ballot = (cw_ballot){kept * ballot->against, kept * ballot->weight};
}

/* No peer is needed to see that a rank has gone on past a send. */
static void note_overtaken_sends(const cw_runner *runner)
{
    for (const cw_node *node = runner->nodes; node + 1 < runner->nodes + runner->count; node++) {
        double lead_ns = (double)(node[1].start_ns - node->start_ns);
        double left_ns = (double)(node->end_ns - node[1].start_ns);
        if (node->call->known_type != CW_SEND || node[1].call->is_message || lead_ns <= SAME_TIME ||
            left_ns <= SAME_TIME)
            continue;
        node->slot->habit->end.against += left_ns;
        node->slot->habit->end.weight += left_ns;
    }
}

void cw_learn_habits(cw_graph *graph)
{
    CW_EACH (cw_slot, slot, &graph->slots) {
        fade(&slot->habit->start);
        fade(&slot->habit->end);
    }
    comparison c = {graph, .twins = cw_alloc((graph->slots.count + 1) * sizeof(cw_node *))};
    CW_EACH (const cw_crew, crew, &graph->crews) {
        note_overtaken_sends(crew->runners[0]);
        if (crew->count > 1)
            poll_crew(&c, crew, graph->number);
    }
    free(c.twins);
    free(c.leads);
    CW_EACH (cw_slot, slot, &graph->slots) {
        slot->is_awaited = is_awaited(&slot->habit->end);
        slot->is_aside = !is_awaited(&slot->habit->start);
    }
}
