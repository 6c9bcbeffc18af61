#include "aggregator/analysis/slow/cut.h"

#include "aggregator/analysis/filter.h"
#include "aggregator/analysis/slow/pull.h"

enum {
    FETCHED_AHEAD = 2 /* Ranks. */
};

typedef struct {
    cw_queues *queues;
    cw_queue *queue;
    const cw_rank_state *state;
    cw_cut_rank *part;
    size_t most_calls;
    bool *has_discarded;
} cutter;

static cutter cutter_at(cw_cut *cut, const cw_slow_state *state, cw_queues *queues, size_t index)
{
    return (cutter){queues,
                    CW_AT(&queues->of_rank.items, cw_queue, index),
                    CW_AT(&state->ranks.items, cw_rank_state, index),
                    CW_AT(&cut->ranks, cw_cut_rank, index),
                    cut->most_calls,
                    &cut->has_discarded};
}

static void see(const cutter *c, int64_t time_ns)
{
    c->part->seen_ns = cw_max(c->part->seen_ns, time_ns);
}

static void discard(const cutter *c, int64_t until_ns)
{
    c->part->taken_ns = cw_max(c->part->taken_ns, until_ns);
    see(c, until_ns);
    *c->has_discarded = true;
    cw_queue_skip(c->queue, until_ns, until_ns);
}

static const cw_call *call_at(const cutter *c, size_t index, int64_t until_ns)
{
    return cw_queues_peek(c->queues, c->queue, CW_FED_CALLS, index, until_ns);
}

/* A time by which the next mark has begun, or else the start of the last call that may come first.
 */
static int64_t search_limit(const cutter *c)
{
    /* A mark that is far ahead is asked for in every step, and must not be searched for again. */
    if (cw_queue_length(c->queue, CW_FED_MARKS)) {
        const cw_interval *mark = cw_queue_at(c->queue, CW_FED_MARKS, 0);
        int64_t start_ns = mark->start_ns;
        if (!call_at(c, c->most_calls, cw_minus(start_ns, 1)))
            return start_ns;
    }
    for (size_t i = 0;; i++) {
        const cw_call *call = call_at(c, i, CW_FOREVER);
        int64_t until_ns = call ? call->start_ns : CW_FOREVER;
        if (!call || i == c->most_calls ||
            cw_queues_peek(c->queues, c->queue, CW_FED_MARKS, 0, until_ns))
            return until_ns;
    }
}

/* Calls that pile up without a mark, as in a long evaluation, are let go. */
static bool find_mark(const cutter *c, cw_interval *mark)
{
    for (;;) {
        int64_t until_ns = search_limit(c);
        const cw_interval *found = cw_queues_peek(c->queues, c->queue, CW_FED_MARKS, 0, until_ns);
        see(c, found ? found->start_ns : until_ns);
        if (found)
            *mark = *found;
        if (found || until_ns == CW_FOREVER)
            return found;
        discard(c, until_ns);
    }
}

/* The index of the first call from `index` on that states a step other than `passed` or the one
 * before it, which may end late. Gives that step, or CW_NULL if there is none. */
static size_t find_numbered(const cutter *c, size_t index, int64_t passed, int64_t *step)
{
    for (;; index++) {
        const cw_call *call = call_at(c, index, CW_FOREVER);
        see(c, call ? call->start_ns : CW_FOREVER);
        *step = call ? call->step : CW_NULL;
        if (!call || (*step != CW_NULL && *step != passed && *step != cw_minus(passed, 1)))
            return index;
        if (index == c->most_calls) {
            discard(c, call->start_ns);
            index = (size_t)-1;
        }
    }
}

static int64_t next_number(const cutter *c)
{
    cw_interval mark;
    int64_t step = CW_NULL;
    if (c->state->seen_ns == CW_FOREVER || c->state->step_source == CW_STEPS_BY_OTHERS)
        return CW_NULL;
    if (c->state->step_source == CW_STEPS_BY_MARKS)
        return find_mark(c, &mark) ? mark.step : CW_NULL;
    find_numbered(c, 0, CW_NULL, &step);
    return step;
}

static void take(const cutter *c, int64_t from_ns, int64_t until_ns)
{
    if (call_at(c, c->most_calls, until_ns))
        from_ns = CW_FOREVER;
    c->part->taken_ns = until_ns;
    see(c, until_ns);
    if (from_ns == CW_FOREVER)
        return;
    if (from_ns != CW_NULL)
        c->part->skipped = cw_queues_count(c->queues, c->queue, CW_FED_CALLS, cw_minus(from_ns, 1));
    c->part->calls =
        cw_queues_count(c->queues, c->queue, CW_FED_CALLS, until_ns) - c->part->skipped;
}

/* Calls between two consecutive marks go with the second. One mark that is missing between two is
 * taken to have been lost. */
static void take_by_marks(const cutter *c, int64_t number)
{
    cw_interval mark;
    bool follows = c->state->step == cw_minus(number, 1);
    if (!find_mark(c, &mark))
        return;
    if (mark.step > number) {
        if (follows && mark.step == number + 1)
            take(c, CW_NULL, mark.start_ns - 1);
        return;
    }
    const cw_interval *next = cw_queues_peek(c->queues, c->queue, CW_FED_MARKS, 1, mark.end_ns - 1);
    int64_t until_ns = cw_max(mark.start_ns, (next ? next->start_ns : mark.end_ns) - 1);
    see(c, mark.end_ns - 1);
    c->part->begin_ns = mark.start_ns;
    take(c, follows ? CW_NULL : mark.start_ns, until_ns);
}

/* Its mark, if that has come by the time of the step's first call. */
static const cw_interval *mark_of(const cutter *c, int64_t number, int64_t from_ns)
{
    const cw_interval *mark;
    for (size_t i = 0; (mark = cw_queues_peek(c->queues, c->queue, CW_FED_MARKS, i, from_ns));
         i++) {
        if (mark->step == number)
            break;
    }
    return mark;
}

/* A step is known to be whole once a later one has begun, or its mark has come. */
static void take_by_fields(const cutter *c, int64_t number)
{
    int64_t step;
    size_t first = find_numbered(c, 0, CW_NULL, &step);
    if (step != number)
        return;
    int64_t from_ns = call_at(c, first, CW_FOREVER)->start_ns;
    size_t end = find_numbered(c, first, number, &step);
    const cw_interval *mark = mark_of(c, number, from_ns);
    if (step == CW_NULL && !mark)
        return;
    c->part->begin_ns = mark ? mark->start_ns : CW_NULL;
    while (end > 1 && call_at(c, end - 1, CW_FOREVER)->step == CW_NULL)
        end--;
    if (end > 0)
        take(c, c->state->step == cw_minus(number, 1) ? CW_NULL : from_ns,
             call_at(c, end - 1, CW_FOREVER)->start_ns);
}

/* Drops what the rank has of steps before `number`, of which most ranks have nothing. */
static void catch_up(const cutter *c, int64_t number)
{
    for (int64_t step; (step = next_number(c)) != CW_NULL && step < number;) {
        cw_interval mark;
        if (c->state->step_source == CW_STEPS_BY_FIELDS)
            discard(c, call_at(c, find_numbered(c, 0, CW_NULL, &step), CW_FOREVER)->start_ns);
        else if (find_mark(c, &mark))
            discard(c, mark.start_ns);
    }
}

/* The step that most ranks have next. Sets `*any_numbers` if any rank numbers its steps at all. */
static int64_t choose_number(cw_cut *cut, const cw_slow_state *state, cw_queues *queues,
                             bool *any_numbers)
{
    cw_array numbers = {0};
    *any_numbers = false;
    for (size_t i = 0; i < cut->ranks.count; i++) {
        cutter c = cutter_at(cut, state, queues, i);
        int64_t number = next_number(&c);
        *any_numbers |= c.state->step_source != CW_STEPS_BY_OTHERS;
        if (number != CW_NULL)
            *CW_PUSH(&numbers, int64_t) = number;
    }
    bool all_agree = true;
    CW_EACH (const int64_t, each, &numbers)
        all_agree &= *each == *CW_AT(&numbers, int64_t, 0);
    if (!all_agree)
        cw_array_sort(&numbers, sizeof(int64_t), cw_by_integer);
    int64_t number = numbers.count ? *CW_AT(&numbers, int64_t, (numbers.count - 1) / 2) : CW_NULL;
    cw_array_free(&numbers);
    return number;
}

static void take_numbered(cw_cut *cut, const cw_slow_state *state, cw_queues *queues)
{
    for (size_t i = 0; i < cut->ranks.count; i++) {
        cutter c = cutter_at(cut, state, queues, i);
        if (i + FETCHED_AHEAD < cut->ranks.count)
            cw_queue_fetch(c.queue + FETCHED_AHEAD);
        if (c.state->seen_ns == CW_FOREVER)
            continue;
        catch_up(&c, cut->number);
        if (c.state->step_source == CW_STEPS_BY_MARKS)
            take_by_marks(&c, cut->number);
        else if (c.state->step_source == CW_STEPS_BY_FIELDS)
            take_by_fields(&c, cut->number);
    }
}

static bool is_in_rhythm(const cw_rhythm *rhythm, const cw_call *call)
{
    return call->group == rhythm->group && call->space == rhythm->space;
}

/* An extra call, such as a barrier, would put the cut out of phase. So it may move on to the next
 * call that is like the usual one. Gives up at the most calls that a step may have. */
static const cw_call *find_beat(const cutter *c, const cw_rhythm *rhythm, int64_t seq)
{
    const cw_call *call;
    for (size_t i = 1; (call = call_at(c, i - 1, CW_FOREVER)) && i < c->most_calls; i++) {
        if (is_in_rhythm(rhythm, call) && call->seq >= seq &&
            ((cw_passes(rhythm->type, call->type) && cw_passes(rhythm->bytes, call->bytes)) ||
             call->seq - seq >= rhythm->stride))
            break;
    }
    see(c, call ? call->start_ns : CW_FOREVER);
    return call;
}

/* When the first rank's records end, the next that has the same calls leads. */
static bool take_by_rhythm(cw_cut *cut, const cw_slow_state *state, cw_queues *queues,
                           const cw_catalog *catalog)
{
    const cw_rhythm *rhythm = &state->job.rhythm;
    for (size_t i = 0; i < cut->ranks.count && rhythm->group != CW_NULL; i++) {
        cutter c = cutter_at(cut, state, queues, i);
        if (i > 0 && !cw_catalog_find_membership(catalog, rhythm->group, c.state->rank))
            continue;
        const cw_call *call = find_beat(&c, rhythm, cut->next_beat);
        if (!call || (i > 0 && !is_in_rhythm(rhythm, call)))
            continue;
        if (is_in_rhythm(rhythm, call))
            cut->next_beat = cw_sum(call->seq, rhythm->stride);
        cut->number = state->job.cut;
        take(&c, CW_NULL, call->start_ns);
        return true;
    }
    return false;
}

/* Unless a mark ends the step, compute and transfers are taken up to the end of the step's calls.
 */
static void take_extras(const cutter *c)
{
    int64_t until_ns = c->part->taken_ns;
    bool ends_at_mark = c->state->step_source == CW_STEPS_BY_MARKS && c->part->begin_ns != CW_NULL;
    for (size_t i = 0; i < c->part->calls && !ends_at_mark; i++) {
        const cw_call *call = cw_queue_at(c->queue, CW_FED_CALLS, c->part->skipped + i);
        until_ns = cw_max(until_ns, call->end_ns - 1);
    }
    c->part->extras_ns = cw_max(c->part->extras_ns, until_ns);
    if (!c->part->calls)
        return;
    see(c, c->part->extras_ns);
    /* Only the call after an untimed one shows whether the rank waited for it. */
    if (call_at(c, c->part->skipped, CW_FOREVER)->is_untimed) {
        const cw_call *next = call_at(c, c->part->skipped + c->part->calls, CW_FOREVER);
        see(c, next ? next->start_ns : CW_FOREVER - 1);
    }
    cw_queues_count(c->queues, c->queue, CW_FED_COMPUTE, c->part->extras_ns);
    cw_queues_count(c->queues, c->queue, CW_FED_TRANSFERS, c->part->extras_ns);
}

bool cw_cut_next(cw_cut *cut, cw_slow_state *state, cw_queues *queues, const cw_catalog *catalog)
{
    int64_t share = (INT64_C(1) << 23) / cw_max(1, (int64_t)state->ranks.items.count);
    cut->most_calls = (size_t)cw_max(1 << 12, cw_min(share, 1 << 17));
    cut->ranks.count = 0;
    cut->has_discarded = false;
    cut->next_beat = state->job.next_beat;
    CW_EACH (const cw_rank_state, rank, &state->ranks.items)
        *CW_PUSH(&cut->ranks, cw_cut_rank) =
            (cw_cut_rank){0, 0, CW_NULL, rank->taken_ns, rank->extras_ns, rank->seen_ns};
    bool any_numbers;
    cut->number = choose_number(cut, state, queues, &any_numbers);
    if (any_numbers ? cut->number == CW_NULL : !take_by_rhythm(cut, state, queues, catalog))
        return false;
    if (any_numbers)
        take_numbered(cut, state, queues);
    cw_pull_others(cut, state, queues, catalog);
    cut->ran_out = false;
    for (size_t i = 0; i < cut->ranks.count; i++) {
        cutter c = cutter_at(cut, state, queues, i);
        take_extras(&c);
        cut->ran_out |= c.part->seen_ns == CW_FOREVER && c.state->seen_ns != CW_FOREVER;
    }
    return true;
}

void cw_cut_finish(const cw_cut *cut, cw_slow_state *state, cw_queues *queues)
{
    for (size_t i = 0; i < cut->ranks.count; i++) {
        const cw_cut_rank *part = CW_AT(&cut->ranks, cw_cut_rank, i);
        cw_rank_state *rank = CW_AT(&state->ranks.items, cw_rank_state, i);
        cw_queue *queue = CW_AT(&queues->of_rank.items, cw_queue, i);
        rank->taken_ns = part->taken_ns;
        rank->extras_ns = part->extras_ns;
        rank->seen_ns = part->seen_ns;
        cw_queue_skip(queue, rank->taken_ns, rank->extras_ns);
        rank->is_drained = rank->seen_ns == CW_FOREVER && !cw_queue_length(queue, CW_FED_CALLS);
    }
    state->job.next_beat = cut->next_beat;
    state->job.cut++;
}

void cw_cut_free(cw_cut *cut)
{
    cw_array_free(&cut->ranks);
    cw_market_clear(&cut->market);
}
