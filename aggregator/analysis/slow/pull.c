#include "aggregator/analysis/slow/pull.h"

enum {
    /* How far past a rank's calls one is looked for before it counts as lost: this many, */
    LOOKAHEAD = 256,
    LOOKAHEAD_STEPS = 4, /* and so many times the calls that any rank has in the step. */
    LEAST_TAIL = 8,
    MOST_ROUNDS = 4096, /* Where no call waits for another, pulling might never end. */
};

/* A sequence space with calls in the step. */
typedef struct {
    cw_symbol group;
    int64_t space;
    int64_t seq;     /* The highest. */
    int64_t ends[2]; /* The ranks of a message; otherwise -1. */
    bool is_due;
} demand;

/* The highest number that a rank has given to a demand. */
typedef struct {
    int64_t demand, rank;
    int64_t seq, calls;
} supply;

typedef struct {
    cw_cut *cut;
    cw_slow_state *state;
    cw_queues *queues;
    cw_map demands, supplies;
    cw_array due; /* int64_t: indexes of demands */
    size_t lookahead;
} puller;

static void note_calls(puller *p, const cw_queue *queue, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        const cw_call *call = cw_queue_at(queue, CW_FED_CALLS, i);
        if (call->space == CW_NULL)
            continue;
        bool added;
        demand *wanted = cw_map_insert(&p->demands, (int64_t[]){call->group, call->space}, &added);
        int64_t index = wanted - (demand *)p->demands.items.items;
        supply *given = cw_map_insert(&p->supplies, (int64_t[]){index, queue->rank}, NULL);
        given->seq = cw_max(given->seq, call->seq);
        given->calls++;
        if (!added && call->seq <= wanted->seq)
            continue;
        wanted->seq = call->seq;
        wanted->ends[0] = call->is_message ? queue->rank : -1;
        wanted->ends[1] = call->is_message ? call->peer : -1;
        if (!wanted->is_due)
            *CW_PUSH(&p->due, int64_t) = index;
        wanted->is_due = true;
    }
}

static void take_until(puller *p, cw_queue *queue, cw_cut_rank *part, int64_t until_ns)
{
    size_t before = part->calls;
    part->taken_ns = until_ns;
    while (cw_queues_peek(p->queues, queue, CW_FED_CALLS, part->calls, until_ns))
        part->calls++;
    note_calls(p, queue, before, part->calls);
}

static void pull_rank(puller *p, int64_t index, const demand *wanted, int64_t rank)
{
    cw_queue *queue = cw_map_find(&p->queues->of_rank, &rank);
    const supply *given = cw_map_find(&p->supplies, (int64_t[]){index, rank});
    if (!queue || (given && given->seq >= wanted->seq))
        return;
    size_t at = (size_t)(queue - (cw_queue *)p->queues->of_rank.items.items);
    cw_cut_rank *part = CW_AT(&p->cut->ranks, cw_cut_rank, at);
    if (CW_AT(&p->state->ranks.items, cw_rank_state, at)->step_source != CW_STEPS_BY_OTHERS)
        return;
    for (size_t i = part->calls, end = i + p->lookahead; i < end; i++) {
        const cw_call *call = cw_queues_peek(p->queues, queue, CW_FED_CALLS, i, CW_FOREVER);
        part->seen_ns = cw_max(part->seen_ns, call ? call->start_ns : CW_FOREVER);
        if (call && (call->group != wanted->group || call->space != wanted->space))
            continue;
        if (call && call->seq <= wanted->seq)
            part->taken_ns = call->start_ns;
        if (!call || call->seq >= wanted->seq)
            break;
    }
    take_until(p, queue, part, part->taken_ns);
}

static void meet_demand(puller *p, int64_t index, const cw_catalog *catalog)
{
    demand *stored = CW_AT(&p->demands.items, demand, index);
    stored->is_due = false;
    demand wanted = *stored;
    if (wanted.ends[0] >= 0) {
        pull_rank(p, index, &wanted, wanted.ends[0]);
        pull_rank(p, index, &wanted, wanted.ends[1]);
        return;
    }
    /* The catalog lists members as they arrived, which must not change the outcome. */
    cw_array members = {0};
    CW_EACH (const int64_t, rank,
             &cw_slow_state_use_group(p->state, catalog, wanted.group)->members)
        *CW_PUSH(&members, int64_t) = *rank;
    cw_array_sort(&members, sizeof(int64_t), cw_by_integer);
    CW_EACH (const int64_t, rank, &members)
        pull_rank(p, index, &wanted, *rank);
    cw_array_free(&members);
}

static void meet_demands(puller *p, const cw_catalog *catalog)
{
    for (size_t round = 0; p->due.count && round < MOST_ROUNDS; round++) {
        cw_array due = p->due;
        p->due = (cw_array){0};
        CW_EACH (const int64_t, index, &due)
            meet_demand(p, *index, catalog);
        cw_array_free(&due);
    }
}

/* Whether the call is like those of the rhythm, or rarer. */
static bool is_sparse(const puller *p, const cw_call *call, int64_t rank, const cw_catalog *catalog)
{
    const cw_rhythm *rhythm = &p->state->job.rhythm;
    const demand *wanted = cw_map_find(&p->demands, (int64_t[]){call->group, call->space});
    const supply *given =
        wanted ? cw_map_find(&p->supplies,
                             (int64_t[]){wanted - (demand *)p->demands.items.items, rank})
               : NULL;
    int64_t calls = given ? given->calls : 0;
    return !call->is_message &&
           (calls < rhythm->stride * 3 / 4 ||
            (calls <= rhythm->stride &&
             cw_slow_state_use_group(p->state, catalog, call->group)->size ==
                 cw_slow_state_use_group(p->state, catalog, rhythm->group)->size));
}

/* The rhythm's call is in one group of many. Ranks of the others have stopped short of their own
 * such calls, and would no longer line up with their peers. So all go on to their next dense one.
 */
static size_t find_even_end(puller *p, size_t at, const cw_catalog *catalog)
{
    cw_queue *queue = CW_AT(&p->queues->of_rank.items, cw_queue, at);
    cw_cut_rank *part = CW_AT(&p->cut->ranks, cw_cut_rank, at);
    for (size_t end = part->calls; part->calls && end < part->calls + part->calls / 2 + LEAST_TAIL;
         end++) {
        const cw_call *call = cw_queues_peek(p->queues, queue, CW_FED_CALLS, end, CW_FOREVER);
        part->seen_ns = cw_max(part->seen_ns, call ? call->start_ns : CW_FOREVER);
        if (!call || !is_sparse(p, call, queue->rank, catalog))
            return end;
    }
    return part->calls;
}

static void even_out(puller *p, const cw_catalog *catalog)
{
    for (size_t i = 0; i < p->cut->ranks.count; i++) {
        cw_queue *queue = CW_AT(&p->queues->of_rank.items, cw_queue, i);
        cw_cut_rank *part = CW_AT(&p->cut->ranks, cw_cut_rank, i);
        size_t end = find_even_end(p, i, catalog);
        if (end > part->calls)
            take_until(p, queue, part,
                       ((const cw_call *)cw_queue_at(queue, CW_FED_CALLS, end - 1))->start_ns);
    }
}

void cw_pull_others(cw_cut *cut, cw_slow_state *state, cw_queues *queues, const cw_catalog *catalog)
{
    bool any_others = false;
    CW_EACH (const cw_rank_state, rank, &state->ranks.items)
        any_others |= rank->step_source == CW_STEPS_BY_OTHERS;
    if (!any_others)
        return;
    puller p = {cut, state, queues, CW_MAP(demand, 2), CW_MAP(supply, 2), .lookahead = LOOKAHEAD};
    for (size_t i = 0; i < cut->ranks.count; i++) {
        const cw_cut_rank *part = CW_AT(&cut->ranks, cw_cut_rank, i);
        note_calls(&p, CW_AT(&queues->of_rank.items, cw_queue, i), part->skipped,
                   part->skipped + part->calls);
        p.lookahead = (size_t)cw_max((int64_t)p.lookahead,
                                     LOOKAHEAD + LOOKAHEAD_STEPS * (int64_t)part->calls);
    }
    meet_demands(&p, catalog);
    cw_symbol leading = state->job.rhythm.group;
    if (leading != CW_NULL &&
        cw_slow_state_use_group(state, catalog, leading)->size < (int64_t)cut->ranks.count) {
        even_out(&p, catalog);
        meet_demands(&p, catalog);
    }
    cw_array_free(&p.due);
    cw_map_free(&p.demands);
    cw_map_free(&p.supplies);
}
