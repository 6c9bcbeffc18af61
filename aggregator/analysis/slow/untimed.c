#include "aggregator/analysis/slow/untimed.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "aggregator/analysis/median.h"
#include "common/memory.h"

/* A rank has waited if one interval makes up this share of its lead. One that falls back little by
 * little is just slower there. */
#define CAUGHT_UP 0.5
#define LIKE_WAIT 0.33 /* Of the longest. */
/* A delay in a stretch that is so many times shorter than that of the waits may be a wait itself.
 */
#define SUSPICIOUSLY_SHORT 1.5
#define AS_GOOD 0.75 /* Of the best reading's merit. */

enum {
    MOST_TIES = 32
};

/* The step, if all ranks reached their call number `tie` at the same moment. */
typedef struct {
    cw_graph *graph;
    double *intervals_ns; /* The median, after each of a rank's calls. */
    size_t tie;
    const cw_node **last;          /* To arrive, for each meeting. */
    double *waits_ns;              /* For each node. */
    const cw_runner *late, *early; /* Those that waited least and most, */
    double spread_ns, usual_ns;    /* and how much longer the second and the median rank did. */
} reading;

static double arrival_ns(const reading *self, const cw_node *node)
{
    return (double)cw_minus(node->start_ns, node->runner->nodes[self->tie].start_ns);
}

/* Until the rank's next call, which may be the next step's. 0 if there is none. */
static double interval_ns(const cw_node *node)
{
    const cw_runner *runner = node->runner;
    size_t next = runner->part->skipped + (size_t)(node - runner->nodes) + 1;
    if (next >= cw_queue_length(runner->queue, CW_FED_CALLS))
        return 0;
    const cw_call *call = cw_queue_at(runner->queue, CW_FED_CALLS, next);
    return (double)cw_minus(call->start_ns, node->start_ns);
}

static const cw_node **last_at(const reading *self, const cw_node *node)
{
    return &self->last[node->meeting - (const cw_meeting *)self->graph->meetings.items];
}

static double *wait_at(const reading *self, const cw_node *node)
{
    return &self->waits_ns[node - (const cw_node *)self->graph->nodes.items];
}

static double lead_of(const reading *self, const cw_node *node)
{
    return arrival_ns(self, *last_at(self, node)) - arrival_ns(self, node);
}

static void find_last_arrivals(const reading *self)
{
    CW_EACH (const cw_node, node, &self->graph->nodes)
        *last_at(self, node) = node;
    CW_EACH (const cw_node, node, &self->graph->nodes) {
        if (arrival_ns(self, node) > arrival_ns(self, *last_at(self, node)))
            *last_at(self, node) = node;
    }
}

/* Returns their sum. A rank that runs on past a call, as with a gradient bucket, keeps its lead. */
static double find_waits(const reading *self, const cw_runner *runner)
{
    double total_ns = 0, greatest_lead_ns = 0;
    for (size_t i = 1; i <= runner->count; i++) {
        const cw_node *node = &runner->nodes[(self->tie + i) % runner->count];
        /* The last to arrive has not waited, but may be slow here too. */
        double work_ns =
            fmin(interval_ns(*last_at(self, node)), self->intervals_ns[node - runner->nodes]);
        double lead_ns = lead_of(self, node);
        double lost_ns = work_ns > 0 ? interval_ns(node) - work_ns : 0;
        greatest_lead_ns = fmax(greatest_lead_ns, lead_ns);
        bool has_waited = lost_ns >= CAUGHT_UP * greatest_lead_ns;
        total_ns += *wait_at(self, node) = has_waited ? fmin(lead_ns, lost_ns) : 0;
        greatest_lead_ns = has_waited ? 0 : greatest_lead_ns;
    }
    return total_ns;
}

static void read_step(reading *self, size_t tie)
{
    cw_array *waits = &self->graph->values;
    double least_ns = INFINITY, most_ns = -INFINITY;
    self->tie = tie;
    self->late = self->early = self->graph->runners.items;
    waits->count = 0;
    find_last_arrivals(self);
    CW_EACH (const cw_runner, runner, &self->graph->runners) {
        double total_ns = *CW_PUSH(waits, double) = find_waits(self, runner);
        self->late = total_ns < least_ns ? runner : self->late;
        self->early = total_ns > most_ns ? runner : self->early;
        least_ns = fmin(least_ns, total_ns);
        most_ns = fmax(most_ns, total_ns);
    }
    assert(self->late && self->early); /* There are two ranks at least. */
    self->spread_ns = most_ns - least_ns;
    self->usual_ns = cw_select_median(waits) - least_ns;
}

/* The time that it explains as waiting. Ranks run the same code, so waits at a call count for less
 * if another rank is as early there and runs on. */
static double merit_of(const reading *self)
{
    double merit_ns = 0;
    for (size_t i = 0; i < self->late->count; i++) {
        double waits_ns = 0, lead_ns = 1, kept_ns = 0;
        CW_EACH (const cw_runner, runner, &self->graph->runners) {
            const cw_node *node = &runner->nodes[i];
            waits_ns += *wait_at(self, node);
            lead_ns = fmax(lead_ns, lead_of(self, node));
            kept_ns = fmax(kept_ns, lead_of(self, node) - *wait_at(self, node));
        }
        merit_ns += waits_ns * (1 - kept_ns / lead_ns / 2);
    }
    return merit_ns;
}

/* The interval of `quicker` at the place where that of `slower` exceeds it most. */
static double shorter_interval_ns(const cw_runner *slower, const cw_runner *quicker)
{
    double most_ns = -INFINITY, shorter_ns = 0;
    for (size_t i = 0; i < slower->count; i++) {
        double excess_ns = interval_ns(&slower->nodes[i]) - interval_ns(&quicker->nodes[i]);
        shorter_ns = excess_ns > most_ns ? interval_ns(&quicker->nodes[i]) : shorter_ns;
        most_ns = fmax(most_ns, excess_ns);
    }
    return shorter_ns;
}

/* By the clocks, how much later the first of the two reached the tie. */
static double behind_ns(const reading *self, const cw_runner *runner, const cw_runner *other)
{
    return (double)cw_minus(runner->nodes[self->tie].start_ns, other->nodes[self->tie].start_ns);
}

/* Clocks accuse nobody, as an offset looks just like lateness. But they can bear a reading out. */
static bool do_clocks_agree(const reading *self)
{
    bool all = true;
    CW_EACH (const cw_runner, runner, &self->graph->runners)
        all &= fabs(behind_ns(self, runner, self->late)) < self->spread_ns / 2;
    return all;
}

/* Without that, most ranks must have waited, and clocks that are near each other must not show that
 * the late one was itself waiting at the tie. */
static bool stands_alone(const reading *self, double step_ns)
{
    const cw_runner *late = self->late, *early = self->early;
    double ahead_ns = behind_ns(self, early, late);
    return (ahead_ns < self->spread_ns / 2 || ahead_ns > step_ns) &&
           self->usual_ns >= LIKE_WAIT * self->spread_ns &&
           SUSPICIOUSLY_SHORT * shorter_interval_ns(late, early) >=
               shorter_interval_ns(early, late);
}

/* Returns their sum. */
static double find_usual_intervals(const reading *self, size_t count)
{
    cw_array *values = &self->graph->values;
    double step_ns = 0;
    for (size_t i = 0; i < count; i++) {
        values->count = 0;
        CW_EACH (const cw_runner, runner, &self->graph->runners)
            *CW_PUSH(values, double) = interval_ns(&runner->nodes[i]);
        step_ns += self->intervals_ns[i] = cw_select_median(values);
    }
    return step_ns;
}

/* The longest of the ranks' intervals after their calls with that number. */
static double longest_interval_ns(const cw_graph *graph, size_t index)
{
    double longest_ns = 0;
    CW_EACH (const cw_runner, runner, &graph->runners)
        longest_ns = fmax(longest_ns, interval_ns(&runner->nodes[index]));
    return longest_ns;
}

typedef struct {
    size_t tie;
    double merit_ns;
} candidate;

/* Ranks come together by waiting, so only calls after a long interval are tried. Leaves `self` with
 * the best reading, and returns whether that can be believed. */
static bool choose_reading(reading *self)
{
    const cw_runner *first = self->graph->runners.items;
    double step_ns = find_usual_intervals(self, first->count);
    candidate best = {0}, borne_out = {0};
    for (size_t i = 0, tried = 0; i < first->count && tried < MOST_TIES; i++) {
        if (longest_interval_ns(self->graph, i) < step_ns / MOST_TIES)
            continue;
        tried++;
        read_step(self, (i + 1) % first->count);
        candidate each = {self->tie, merit_of(self)};
        best = each.merit_ns > best.merit_ns ? each : best;
        borne_out = each.merit_ns > borne_out.merit_ns && do_clocks_agree(self) ? each : borne_out;
    }
    bool is_borne_out = borne_out.merit_ns > AS_GOOD * best.merit_ns;
    read_step(self, is_borne_out ? borne_out.tie : best.tie);
    return is_borne_out || stands_alone(self, step_ns);
}

/* Ranks with other calls may differ for good reasons. One that meets fewer members than the rest
 * may be waiting for a rank that left no dump. */
static bool are_alike(const cw_graph *graph)
{
    const cw_runner *first = graph->runners.items;
    bool all = graph->crews.count == 1 && graph->runners.count > 1;
    CW_EACH (const cw_runner, runner, &graph->runners) {
        all &= runner->count == first->count;
        for (size_t i = 0; all && i < first->count; i++)
            all = runner->nodes[i].meeting->members == first->nodes[i].meeting->members;
    }
    return all;
}

static double waited_ns(const reading *self, const cw_runner *runner)
{
    double total_ns = 0;
    for (size_t i = 0; i < runner->count; i++)
        total_ns += *wait_at(self, &runner->nodes[i]);
    return total_ns;
}

/* A culprit that is slow in all its work is late to the tie too, so leads over it come out short.
 * What is left of such a wait must not pass for the work of a rank that is plainly a victim. */
static void lengthen_calls(const reading *self)
{
    double least_ns = waited_ns(self, self->late);
    CW_EACH (cw_runner, runner, &self->graph->runners) {
        bool is_victim = waited_ns(self, runner) - least_ns >= LIKE_WAIT * self->spread_ns;
        for (size_t i = 0; i < runner->count; i++) {
            cw_node *node = &runner->nodes[i];
            double wait_ns = *wait_at(self, node);
            if (is_victim && wait_ns > 0)
                wait_ns = fmax(wait_ns, interval_ns(node) - self->intervals_ns[i]);
            node->end_ns = cw_max(node->end_ns, node->start_ns + (int64_t)wait_ns);
        }
    }
}

void cw_infer_waits(cw_graph *graph)
{
    CW_EACH (cw_slot, slot, &graph->slots) {
        slot->is_awaited = true;
        slot->is_aside = false;
    }
    if (!are_alike(graph))
        return;
    reading self = {graph, cw_alloc(graph->nodes.count * sizeof(double)),
                    .last = cw_alloc(graph->meetings.count * sizeof(cw_node *)),
                    .waits_ns = cw_alloc(graph->nodes.count * sizeof(double))};
    if (choose_reading(&self))
        lengthen_calls(&self);
    free(self.intervals_ns);
    free(self.last);
    free(self.waits_ns);
}
