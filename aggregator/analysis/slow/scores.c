#include "aggregator/analysis/slow/scores.h"

#include <math.h>

#include "aggregator/analysis/median.h"
#include "aggregator/analysis/slow/centres.h"
#include "aggregator/analysis/slow/gaps.h"

#define PAST_STEPS 4
#define RECENT_STEPS 6
#define PARTLY 0.35
#define LEAST_COMPARED 0.05 /* Of a rank's gaps, by time. */
#define SMALL_GAP 0.02      /* Of the longest; the ratio of such gaps is mostly noise. */

static bool is_compared(const cw_node *node)
{
    return node->is_comparable && !cw_gap_is_for_experts(node);
}

/* How much more data than is usual the call moves. */
static double load_of(const cw_node *node)
{
    return node->slot->bytes > 0 ? cw_larger(1, (double)node->bytes / node->slot->bytes) : 1;
}

static double computing_ns(const cw_runner *runner)
{
    double total_ns = 0;
    int64_t covered_ns = CW_NULL;
    for (size_t i = 0; i < cw_queue_length(runner->queue, CW_FED_COMPUTE); i++) {
        const cw_interval *work = cw_queue_at(runner->queue, CW_FED_COMPUTE, i);
        if (work->start_ns > runner->part->extras_ns)
            break;
        total_ns += (double)cw_max(0, work->end_ns - cw_max(work->start_ns, covered_ns));
        covered_ns = cw_max(covered_ns, work->end_ns);
    }
    return total_ns;
}

/* How much slower the rank is at work that cannot be compared. Compute records tell; otherwise it
 * is the median over the rest, so that a stall in one place is not spread over all. */
static double slowness_of(const cw_runner *runner, cw_array *values)
{
    double longest_ns = 0;
    bool has_experts = false;
    for (const cw_node *node = runner->nodes; node < runner->nodes + runner->count; node++) {
        longest_ns = is_compared(node) ? cw_larger(longest_ns, node->usual_ns) : longest_ns;
        has_experts |= cw_gap_is_for_experts(node);
    }
    if (!has_experts && runner->computing_ns > 0 && runner->crew->computing_ns > 0)
        return runner->computing_ns / runner->crew->computing_ns;
    values->count = 0;
    for (const cw_node *node = runner->nodes; node < runner->nodes + runner->count; node++) {
        if (is_compared(node) && node->usual_ns > SMALL_GAP * longest_ns)
            *CW_PUSH(values, double) = node->gap_ns / node->usual_ns;
    }
    return values->count ? cw_larger(cw_select_median(values), 0.1) : 1;
}

static void score_runner(cw_runner *runner, cw_array *values)
{
    double compared_ns = 0, other_ns = 0, excused_ns = 0, usual_ns = 0;
    cw_node *nodes = runner->nodes, *end = nodes + runner->count;
    for (cw_node *node = nodes; node < end; node++) {
        node->usual_ns = node->work_ns;
        if (!is_compared(node)) {
            other_ns += node->is_held ? 0 : node->work_ns;
            continue;
        }
        double load = cw_larger(load_of(node), node > nodes ? load_of(node - 1) : 1);
        node->usual_ns =
            cw_larger(node->slot->gap_ns, cw_smaller(node->gap_ns, load * node->slot->gap_ns));
        excused_ns += node->usual_ns - node->slot->gap_ns;
        usual_ns += node->usual_ns;
        compared_ns += node->gap_ns;
    }
    runner->score = NAN;
    runner->excused_ns = excused_ns;
    runner->usual_ns = usual_ns;
    runner->work_ns = compared_ns + other_ns;
    if (runner->usual_ns <= 0 || compared_ns <= LEAST_COMPARED * runner->work_ns)
        return;
    double slowness = other_ns > 0 ? slowness_of(runner, values) : 1;
    for (cw_node *node = nodes; node < end && other_ns > 0; node++) {
        if (is_compared(node) || node->is_held)
            continue;
        node->usual_ns /= slowness;
        if (cw_gap_is_for_experts(node) && node->is_comparable)
            runner->excused_ns += node->usual_ns - node->slot->gap_ns;
    }
    runner->usual_ns += other_ns / slowness;
    runner->score = log(runner->work_ns / runner->usual_ns);
}

void cw_measure_compute(cw_graph *graph)
{
    cw_array *values = &graph->values;
    CW_EACH (cw_crew, crew, &graph->crews) {
        values->count = 0;
        for (size_t i = 0; i < crew->count; i++) {
            cw_runner *runner = crew->runners[i];
            runner->computing_ns = computing_ns(runner);
            if (runner->computing_ns > 0)
                *CW_PUSH(values, double) = runner->computing_ns;
        }
        crew->computing_ns = values->count > 1 ? cw_select_median(values) : 0;
    }
}

void cw_measure_work(cw_graph *graph, cw_runner *runner)
{
    score_runner(runner, &graph->values);
    runner->measures[CW_ALL_WORK] = runner->score;
    runner->rise = runner->state->scored > CW_WARM_UP_STEPS
                       ? log(runner->work_ns / runner->state->past_work_ns)
                       : NAN;
}

/* Steps of warming up are long, and so are those with a pause. */
static void note_past(const cw_runner *runner)
{
    cw_rank_state *rank = runner->state;
    if (isnan(runner->score))
        return;
    double reach = cw_larger(2 * fabs(rank->recent), 0.25);
    rank->recent +=
        (cw_larger(-reach, cw_smaller(runner->score, reach)) - rank->recent) / RECENT_STEPS;
    if (isnan(runner->rise))
        rank->past_work_ns = fmin(rank->past_work_ns, runner->work_ns);
    else if (runner->score < CW_RANK_FLOOR)
        rank->past_work_ns *= exp(cw_smaller(runner->rise, CW_RANK_FLOOR) / PAST_STEPS);
}

void cw_score_ranks(cw_graph *graph, const cw_slow_state *state)
{
    cw_find_centres(graph, state, CW_ALL_WORK);
    CW_EACH (cw_runner, runner, &graph->runners) {
        double centre = runner->crew->centres[CW_ALL_WORK];
        runner->score -= centre;
        runner->usual_ns = isnan(runner->score) ? runner->work_ns : runner->usual_ns * exp(centre);
        note_past(runner);
    }
}

static double excess_of(const cw_node *node)
{
    return is_compared(node) ? node->gap_ns - node->usual_ns : 0;
}

bool cw_excess_is_concentrated(const cw_runner *runner)
{
    const cw_node *worst = runner->nodes;
    for (const cw_node *node = runner->nodes; node < runner->nodes + runner->count; node++)
        worst = excess_of(node) > excess_of(worst) ? node : worst;
    return worst->gap_ns > 3 * worst->usual_ns &&
           excess_of(worst) > 0.7 * (runner->work_ns - runner->usual_ns);
}

/* The share of its work that took as long as usual, within a quarter of its score. */
static double normal_share(const cw_runner *runner)
{
    double centre = runner->crew->centres[CW_ALL_WORK], normal_ns = 0, all_ns = 0;
    double least = exp(centre - runner->score / 4), most = exp(centre + runner->score / 4);
    for (const cw_node *node = runner->nodes; node < runner->nodes + runner->count; node++) {
        if (!is_compared(node))
            continue;
        all_ns += node->usual_ns;
        if (node->gap_ns > least * node->usual_ns && node->gap_ns < most * node->usual_ns)
            normal_ns += node->usual_ns;
    }
    return normal_ns / all_ns;
}

static double queued_ns(const cw_node *node)
{
    return (double)cw_minus(node->call->start_ns, node->call->enqueue_ns);
}

/* Of the peer in the middle of its slot, or the next. */
static double peers_queued_ns(const cw_node *node)
{
    const cw_slot *slot = node->slot;
    const cw_node *peer = slot->nodes[slot->count / 2];
    peer = peer == node ? slot->nodes[(slot->count / 2 + 1) % slot->count] : peer;
    return peer->call->enqueue_ns == CW_NULL ? INFINITY : queued_ns(peer);
}

/* Excess that is not compute is the host's. Without compute records, a call that was enqueued late
 * in its gap, and then began no later than a peer's, was waiting for its host. */
static double share_on_host(const cw_runner *runner)
{
    double known_ns = 0, host_ns = 0;
    for (const cw_node *node = runner->nodes; node < runner->nodes + runner->count; node++) {
        double excess_ns = excess_of(node);
        if (excess_ns <= 0 || node->call->enqueue_ns == CW_NULL)
            continue;
        known_ns += excess_ns;
        if (queued_ns(node) < node->usual_ns &&
            queued_ns(node) < peers_queued_ns(node) + excess_ns / 20)
            host_ns += excess_ns;
    }
    double excess_ns = runner->work_ns - runner->usual_ns;
    if (runner->computing_ns > 0 && runner->crew->computing_ns > 0 && excess_ns > 0)
        return 1 - fmin(1, fmax(0, runner->computing_ns - runner->crew->computing_ns) / excess_ns);
    return known_ns > 0 ? host_ns / known_ns : NAN;
}

cw_signal cw_rank_signal(const cw_runner *runner)
{
    bool is_high = runner->score >= CW_RANK_FLOOR;
    bool is_concentrated = is_high && cw_excess_is_concentrated(runner);
    return (cw_signal){{CW_SLOW_RANK, runner->state->rank},
                       runner->score,
                       runner->work_ns,
                       (int64_t)runner->crew->count - 1,
                       CW_NULL,
                       CW_NULL,
                       is_high ? share_on_host(runner) : NAN,
                       is_concentrated,
                       is_high && !is_concentrated && normal_share(runner) > PARTLY,
                       .runs_on_cpu = runner->runs_on_cpu,
                       .is_untimed = runner->is_untimed};
}
