#include "aggregator/analysis/slow/pull.h"

#include <string.h>

enum {
    /* How far past a rank's calls one is looked for before it counts as lost: this many, */
    LOOKAHEAD = 256,
    LOOKAHEAD_STEPS = 4, /* and so many times the calls that any rank has in the step. */
    LEAST_TAIL = 8,
    MOST_ROUNDS = 4096, /* Where no call waits for another, pulling might never end. */
    RECENT = 16,        /* Supplies of a rank that are found without a search. */
    KEPT_STEPS = 256,   /* Then the market is cleared of what is no longer used. */
};

#define NONE UINT32_MAX

/* A sequence space. */
typedef struct {
    cw_symbol group;
    int64_t space;
    int64_t seq;         /* The highest in the step, or CW_NULL. */
    uint32_t ends[2];    /* The supplies of a message; otherwise NONE. */
    size_t first, count; /* Its group's supplies in `members`, by rank, if it `has_members`. */
    bool has_members, is_due;
} demand;

/* What a rank has given to a demand. */
typedef struct {
    cw_symbol group;
    int64_t space, rank;
    int64_t seq; /* The highest, or CW_NULL. */
    uint32_t calls;
    uint32_t demand;
    uint32_t place;   /* Of the rank's queue; NONE unless the rank can be pulled. */
    uint32_t partner; /* The supply at the other end of its messages, or NONE. */
} supply;

typedef struct {
    cw_cut *cut;
    cw_slow_state *state;
    cw_queues *queues;
    cw_market *market;
    cw_array due; /* uint32_t: indexes of demands */
    size_t lookahead;
} puller;

void cw_market_clear(cw_market *market)
{
    cw_map_free(&market->demands);
    cw_map_free(&market->supplies);
    cw_array_free(&market->members);
    cw_array_free(&market->recent);
}

static void open_market(cw_market *market, const cw_slow_state *state)
{
    if (state->job.cut % KEPT_STEPS == 0 || !market->recent.count) {
        size_t size = state->ranks.items.count * RECENT;
        cw_market_clear(market);
        *market = (cw_market){CW_MAP(demand, 2), CW_MAP(supply, 3)};
        memset(cw_array_grow(&market->recent, sizeof(uint32_t), size), 0xff,
               size * sizeof(uint32_t));
    }
    CW_EACH (demand, wanted, &market->demands.items) {
        wanted->seq = CW_NULL;
        wanted->is_due = false;
    }
    CW_EACH (supply, given, &market->supplies.items) {
        given->seq = CW_NULL;
        given->calls = 0;
    }
}

static demand *demand_at(const puller *p, uint32_t index)
{
    return CW_AT(&p->market->demands.items, demand, index);
}

static supply *supply_at(const puller *p, uint32_t index)
{
    return CW_AT(&p->market->supplies.items, supply, index);
}

/* It may move the demands and the supplies. */
static uint32_t find_supply(const puller *p, cw_symbol group, int64_t space, int64_t rank)
{
    bool added;
    supply *given = cw_map_insert(&p->market->supplies, (int64_t[]){group, space, rank}, &added);
    if (added) {
        demand *wanted = cw_map_insert(&p->market->demands, given, &added);
        wanted->seq = added ? CW_NULL : wanted->seq;
        const cw_rank_state *ranks = p->state->ranks.items.items;
        const cw_rank_state *known = cw_map_find(&p->state->ranks, &rank);
        bool is_pulled = known && known->step_source == CW_STEPS_BY_OTHERS;
        *given = (supply){group,
                          space,
                          rank,
                          CW_NULL,
                          0,
                          (uint32_t)(wanted - demand_at(p, 0)),
                          is_pulled ? (uint32_t)(known - ranks) : NONE,
                          NONE};
    }
    return (uint32_t)(given - supply_at(p, 0));
}

static cw_queue *queue_at(const puller *p, size_t place)
{
    return CW_AT(&p->queues->of_rank.items, cw_queue, place);
}

static uint32_t supply_of(const puller *p, size_t place, const cw_call *call)
{
    uint64_t hash = (uint64_t)(call->group ^ call->space) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    uint32_t *recent = CW_AT(&p->market->recent, uint32_t, place * RECENT + (hash * RECENT >> 32));
    if (*recent == NONE || supply_at(p, *recent)->group != call->group ||
        supply_at(p, *recent)->space != call->space)
        *recent = find_supply(p, call->group, call->space, queue_at(p, place)->rank);
    return *recent;
}

static uint32_t partner_of(const puller *p, uint32_t own, const cw_call *call)
{
    uint32_t partner = supply_at(p, own)->partner;
    if (partner == NONE || supply_at(p, partner)->rank != call->peer)
        partner = find_supply(p, call->group, call->space, call->peer);
    return supply_at(p, own)->partner = partner;
}

static void note_calls(puller *p, size_t place, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        const cw_call *call = cw_queue_at(queue_at(p, place), CW_FED_CALLS, i);
        if (call->space == CW_NULL)
            continue;
        uint32_t own = supply_of(p, place, call);
        supply *given = supply_at(p, own);
        uint32_t index = given->demand;
        given->seq = cw_max(given->seq, call->seq);
        given->calls++;
        if (call->seq <= demand_at(p, index)->seq)
            continue;
        uint32_t partner = call->is_message ? partner_of(p, own, call) : NONE;
        demand *wanted = demand_at(p, index);
        wanted->seq = call->seq;
        wanted->ends[0] = call->is_message ? own : NONE;
        wanted->ends[1] = partner;
        if (!wanted->is_due)
            *CW_PUSH(&p->due, uint32_t) = index;
        wanted->is_due = true;
    }
}

static void take_until(puller *p, size_t place, int64_t until_ns)
{
    cw_cut_rank *part = CW_AT(&p->cut->ranks, cw_cut_rank, place);
    size_t before = part->calls;
    part->taken_ns = until_ns;
    while (cw_queues_peek(p->queues, queue_at(p, place), CW_FED_CALLS, part->calls, until_ns))
        part->calls++;
    note_calls(p, place, before, part->calls);
}

static void pull_rank(puller *p, const demand *wanted, uint32_t index)
{
    uint32_t place = supply_at(p, index)->place;
    if (place == NONE || supply_at(p, index)->seq >= wanted->seq)
        return;
    cw_queue *queue = queue_at(p, place);
    cw_cut_rank *part = CW_AT(&p->cut->ranks, cw_cut_rank, place);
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
    take_until(p, place, part->taken_ns);
}

/* The catalog lists members as they arrived, which must not change the outcome. */
static void list_members(const puller *p, demand *wanted, const cw_catalog *catalog)
{
    const cw_array *known = &cw_slow_state_use_group(p->state, catalog, wanted->group)->members;
    cw_array ranks = {0};
    CW_EACH (const int64_t, rank, known)
        *CW_PUSH(&ranks, int64_t) = *rank;
    cw_array_sort(&ranks, sizeof(int64_t), cw_by_integer);
    wanted->has_members = true;
    wanted->first = p->market->members.count;
    wanted->count = ranks.count;
    CW_EACH (const int64_t, rank, &ranks) /* Their demand is there, so it does not move. */
        *CW_PUSH(&p->market->members, uint32_t) =
            find_supply(p, wanted->group, wanted->space, *rank);
    cw_array_free(&ranks);
}

static void meet_demand(puller *p, uint32_t index, const cw_catalog *catalog)
{
    demand *stored = demand_at(p, index);
    stored->is_due = false;
    if (stored->ends[0] == NONE && !stored->has_members)
        list_members(p, stored, catalog);
    demand wanted = *stored;
    if (wanted.ends[0] != NONE) {
        pull_rank(p, &wanted, wanted.ends[0]);
        pull_rank(p, &wanted, wanted.ends[1]);
        return;
    }
    for (size_t i = 0; i < wanted.count; i++)
        pull_rank(p, &wanted, *CW_AT(&p->market->members, uint32_t, wanted.first + i));
}

static void meet_demands(puller *p, const cw_catalog *catalog)
{
    for (size_t round = 0; p->due.count && round < MOST_ROUNDS; round++) {
        cw_array due = p->due;
        p->due = (cw_array){0};
        CW_EACH (const uint32_t, index, &due)
            meet_demand(p, *index, catalog);
        cw_array_free(&due);
    }
}

/* Whether the call is like those of the rhythm, or rarer. */
static bool is_sparse(const puller *p, const cw_call *call, size_t place, const cw_catalog *catalog)
{
    const cw_rhythm *rhythm = &p->state->job.rhythm;
    int64_t calls = call->space == CW_NULL ? 0 : supply_at(p, supply_of(p, place, call))->calls;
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
        if (!call || !is_sparse(p, call, at, catalog))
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
            take_until(p, i,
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
    open_market(&cut->market, state);
    puller p = {cut, state, queues, &cut->market, .lookahead = LOOKAHEAD};
    for (size_t i = 0; i < cut->ranks.count; i++) {
        const cw_cut_rank *part = CW_AT(&cut->ranks, cw_cut_rank, i);
        note_calls(&p, i, part->skipped, part->skipped + part->calls);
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
}
