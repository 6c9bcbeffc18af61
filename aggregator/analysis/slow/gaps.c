#include "aggregator/analysis/slow/gaps.h"

#include <math.h>

#include "aggregator/analysis/median.h"

enum { /* Anchors that are not a slot's start or end. */
    NO_ANCHOR,
    STEP_MARK,
    EARLIER_STEP,
};

enum {
    MOST_SAMPLED = 16
};

/* A call that starts within this share of its gap after an end was held by that call: of its own
 * group, or of another, which may also end there by chance. */
#define QUEUED_WITHIN 0.05
#define HELD_WITHIN 0.005
#define LATE_GATHER 0.25

/* A gap that is this much longer than the shortest peer's, and this share of the step, is taken to
 * hold a wait that was not recorded. */
#define HIDDEN_WAIT_RATIO 3
#define HIDDEN_WAIT_SHARE 0.1

typedef struct {
    int64_t time_ns;
    uint64_t name;
} anchor;

/* Calls that share their times are one event, whichever of them is seen last. */
static anchor later(anchor a, anchor b)
{
    if (a.time_ns != b.time_ns)
        return a.time_ns > b.time_ns ? a : b;
    return a.name > b.name ? a : b;
}

static anchor first_anchor(const cw_runner *runner)
{
    const cw_rank_state *state = runner->state;
    int64_t start_ns = runner->nodes[0].start_ns;
    if (runner->follows && state->resumed_ns <= start_ns)
        return (anchor){state->resumed_ns, state->resumed_at};
    if (!runner->follows && runner->part->begin_ns != CW_NULL)
        return (anchor){runner->part->begin_ns, STEP_MARK};
    return (anchor){start_ns, NO_ANCHOR};
}

typedef struct {
    anchor main;
    const cw_node *ended;  /* The latest. */
    const cw_node *gather; /* Of those that ended since `main`, the most delayed. */
    int64_t busy_ns;       /* When the last call of the step before ended. */
} position;

static double lateness_of(const cw_node *node)
{
    return cw_node_length(node) - cw_slot_least_ns(node->slot);
}

static cw_symbol group_of(const cw_node *node)
{
    return node->meeting->channel->group;
}

static void measure(cw_node *node, position *at)
{
    if (at->busy_ns > at->main.time_ns && at->busy_ns <= node->start_ns)
        at->main = (anchor){at->busy_ns, EARLIER_STEP};
    anchor from = at->main;
    node->anchor = from.name;
    node->is_held = node->is_queued = false;
    node->gap_ns = (double)(node->start_ns - from.time_ns);
    if (at->ended && at->ended->end_ns > from.time_ns) {
        bool is_own = !node->is_message && group_of(at->ended) == group_of(node);
        node->after_ns = (double)(node->start_ns - at->ended->end_ns);
        node->is_held = node->after_ns <= (is_own ? QUEUED_WITHIN : HELD_WITHIN) * node->gap_ns;
        node->is_queued = node->is_held && is_own;
        /* What is gathered in the background is needed for the work to go on. If it came late, the
         * rank has waited for it somewhere in the gap. */
        node->is_held |= at->gather && at->gather->end_ns > from.time_ns &&
                         lateness_of(at->gather) > LATE_GATHER * node->gap_ns;
    }
    if (!node->slot->is_aside)
        at->main = (anchor){node->start_ns, node->slot->key};
}

/* Counts the node if it has the anchor that the slot had in the last step, as most do. */
static void tally(cw_slot *slot, const cw_node *node)
{
    slot->is_uneven |= node->bytes != slot->first_bytes;
    if (node->anchor != slot->anchor)
        return;
    slot->anchored++;
    if (node->is_held)
        return;
    slot->plain++;
    if (!slot->least || node->gap_ns < slot->least->gap_ns)
        slot->least = node;
}

static void clear_tally(cw_slot *slot)
{
    slot->anchored = slot->plain = 0;
    slot->least = NULL;
    slot->is_uneven = false;
    slot->first_bytes = slot->count ? slot->nodes[0]->bytes : CW_NULL;
}

void cw_begin_gaps(cw_graph *graph)
{
    CW_EACH (cw_slot, slot, &graph->slots)
        clear_tally(slot);
}

void cw_measure_gaps(const cw_graph *graph, cw_runner *runner)
{
    cw_rank_state *state = runner->state;
    position at = {first_anchor(runner), .busy_ns = runner->follows ? state->busy_ns : CW_NULL};
    int64_t began_ns = runner->follows ? state->resumed_ns : at.main.time_ns;
    bool has_length = runner->follows || at.main.name == STEP_MARK;
    for (size_t event = 0; event < 2 * runner->count; event++) {
        cw_node *node = cw_event_node(runner, event);
        if (!cw_event_is_end(runner, event)) {
            measure(node, &at);
            tally(node->slot, node);
            continue;
        }
        at.ended = node;
        if (node->known_type == CW_ALL_GATHER &&
            (!at.gather || at.gather->end_ns <= at.main.time_ns ||
             lateness_of(node) > lateness_of(at.gather)))
            at.gather = node;
        state->busy_ns = node->end_ns;
        if (node->slot->is_awaited)
            at.main = later(at.main, (anchor){node->end_ns, ~node->slot->key});
    }
    runner->length_ns = has_length ? (double)cw_minus(at.main.time_ns, began_ns) : NAN;
    state->resumed_ns = at.main.time_ns;
    state->resumed_at = at.main.name;
    state->step = graph->number;
}

/* The anchor of most of its nodes, if one has a majority. */
static uint64_t usual_anchor(const cw_slot *slot)
{
    uint64_t leader = NO_ANCHOR;
    for (size_t i = 0, lead = 0; i < slot->count; i++) {
        leader = lead ? leader : slot->nodes[i]->anchor;
        lead = slot->nodes[i]->anchor == leader ? lead + 1 : lead - 1;
    }
    return leader;
}

static bool is_comparable(const cw_node *node)
{
    return node->slot->is_visible && !node->is_held && node->anchor == node->slot->anchor;
}

static double sample_median(const cw_slot *slot, bool of_bytes, cw_array *values)
{
    size_t taken = slot->count < MOST_SAMPLED ? slot->count : MOST_SAMPLED;
    values->count = 0;
    for (size_t i = 0; i < taken; i++) {
        const cw_node *node = slot->nodes[(2 * i + 1) * slot->count / (2 * taken)];
        if (of_bytes ? node->bytes != CW_NULL : is_comparable(node))
            *CW_PUSH(values, double) = of_bytes ? (double)node->bytes : node->gap_ns;
    }
    return cw_select_median(values);
}

static bool hides_wait(const cw_graph *graph, const cw_slot *slot, double gap_ns)
{
    return gap_ns > HIDDEN_WAIT_RATIO * slot->least_gap_ns &&
           gap_ns > HIDDEN_WAIT_SHARE * graph->length_ns;
}

/* Whether the rank has a gap there that is far below the usual one. */
static bool is_far_quicker(const cw_slot *slot, int64_t rank)
{
    size_t first = 0;
    for (size_t end = slot->count; first < end;) {
        size_t middle = (first + end) / 2;
        if (slot->nodes[middle]->runner->state->rank < rank)
            first = middle + 1;
        else
            end = middle;
    }
    for (size_t i = first; i < slot->count && slot->nodes[i]->runner->state->rank == rank; i++) {
        const cw_node *node = slot->nodes[i];
        if (is_comparable(node) && HIDDEN_WAIT_RATIO * node->gap_ns < slot->gap_ns)
            return true;
    }
    return false;
}

/* A short gap shows that others hide a wait only if it is the same rank's each time. Otherwise it
 * is a light batch. Experts' shares differ by any amount. */
static void find_least_gap(cw_slot *slot)
{
    const cw_node *least = slot->least;
    if (!least || cw_gap_is_for_experts(least))
        return;
    bool is_steady = !slot->habit->quickest || is_far_quicker(slot, slot->habit->quickest - 1);
    slot->least_gap_ns = is_steady ? least->gap_ns : slot->gap_ns;
    slot->habit->quickest = least->runner->state->rank + 1;
}

static void find_usual(cw_graph *graph, cw_slot *slot)
{
    if (2 * slot->anchored <= slot->count) {
        slot->anchor = usual_anchor(slot);
        clear_tally(slot);
        for (size_t i = 0; i < slot->count; i++)
            tally(slot, slot->nodes[i]);
    }
    slot->least_gap_ns = INFINITY;
    slot->is_visible =
        slot->plain > 1 && 2 * slot->plain > slot->count && slot->anchor != NO_ANCHOR;
    slot->gap_ns = slot->is_visible ? sample_median(slot, false, &graph->values) : NAN;
    slot->bytes = slot->is_uneven ? sample_median(slot, true, &graph->values) : NAN;
    if (!isnan(slot->gap_ns))
        find_least_gap(slot);
    slot->is_visible = !isnan(slot->gap_ns) && !hides_wait(graph, slot, slot->gap_ns);
    if (slot->is_visible) {
        slot->habit->anchor = slot->anchor;
        slot->habit->gap_ns = slot->gap_ns;
    }
}

/* A replay must not keep waits as work, or they would hide what a repair gains. */
static double work_in(const cw_graph *graph, const cw_node *node)
{
    const cw_slot *slot = node->slot;
    const cw_runner *runner = node->runner;
    bool is_odd = node->anchor != slot->anchor || slot->count < 2;
    bool may_span_loss = is_odd && !(runner->is_intact && runner->state->was_intact);
    if (node->is_queued)
        return node->anchor == slot->habit->anchor ? cw_smaller(node->gap_ns, slot->habit->gap_ns)
                                                   : 0;
    if (node->is_held || (may_span_loss && runner->follows))
        return slot->is_visible ? cw_smaller(node->gap_ns, slot->gap_ns) : 0;
    return !is_odd && hides_wait(graph, slot, node->gap_ns) ? slot->least_gap_ns : node->gap_ns;
}

/* A later stage idles before its first message, all its ranks alike, and perhaps in a call that is
 * not recorded. Any work there is hidden behind the filling of the pipeline. */
static void drop_idle_time(const cw_runner *runner)
{
    cw_node *node = runner->nodes, *end = node + runner->count;
    while (node < end && !node->is_message)
        node++;
    if (runner->state->stage > 0 && node < end && node->known_type == CW_RECV)
        node->work_ns = node->is_comparable ? fmax(0, node->work_ns - node->slot->gap_ns) : 0;
}

void cw_find_usual_gaps(cw_graph *graph)
{
    graph->values.count = 0;
    CW_EACH (const cw_runner, runner, &graph->runners) {
        if (runner->length_ns > 0)
            *CW_PUSH(&graph->values, double) = runner->length_ns;
    }
    graph->length_ns = cw_select_median(&graph->values);
    CW_EACH (cw_slot, slot, &graph->slots)
        find_usual(graph, slot);
}

void cw_find_work(const cw_graph *graph, const cw_runner *runner)
{
    for (cw_node *node = runner->nodes; node < runner->nodes + runner->count; node++) {
        node->is_comparable = is_comparable(node);
        node->work_ns = work_in(graph, node);
    }
    drop_idle_time(runner);
    runner->state->was_intact = runner->is_intact;
}
