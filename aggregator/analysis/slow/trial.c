#include "aggregator/analysis/slow/trial.h"

#include <math.h>
#include <stdlib.h>

#include "common/memory.h"

enum {
    MOST_TRIED = 12
};

#define COSTLY 0.02 /* Of the step. */

typedef enum {
    AS_IT_IS,
    REPAIRED,
} treatment;

/* Takes out the share of its time that its level stands for, from where it exceeds its crew. What
 * this step's data adds or saves is left in. */
static void set_rank(const cw_timing *timing, const cw_track *track, bool repairs)
{
    cw_runner *runner = cw_graph_runner(timing->graph, track->latest.subject.a);
    const cw_node *nodes = runner->nodes;
    double excess_ns = 0, total_ns = 0;
    for (size_t i = 0; i < runner->count; i++) {
        double gap_ns = nodes[i].is_comparable ? nodes[i].gap_ns : nodes[i].work_ns;
        *cw_timing_gap(timing, &nodes[i]) = gap_ns;
        excess_ns += fmax(0, gap_ns - nodes[i].usual_ns);
        total_ns += gap_ns;
    }
    /* A pause in the step, such as a checkpoint, does not shrink with the rest. */
    double saved_ns =
        fmin(runner->work_ns * -expm1(-track->level), 1.5 * runner->usual_ns * expm1(track->level));
    double share = saved_ns < excess_ns ? saved_ns / excess_ns : 1;
    double scale = saved_ns > excess_ns && total_ns > saved_ns
                       ? (total_ns - saved_ns) / (total_ns - excess_ns)
                       : 1;
    for (size_t i = 0; i < runner->count && repairs; i++) {
        double *gap_ns = cw_timing_gap(timing, &nodes[i]);
        *gap_ns = scale * (*gap_ns - share * fmax(0, *gap_ns - nodes[i].usual_ns));
    }
}

static void scale_runner(const cw_timing *timing, const cw_runner *runner, double scale)
{
    for (size_t i = 0; i < runner->count; i++)
        *cw_timing_gap(timing, &runner->nodes[i]) *= scale;
}

static double compared_work(const cw_timing *timing, const cw_runner *runner)
{
    double work_ns = 0;
    for (size_t i = 0; i < runner->count; i++)
        work_ns += runner->nodes[i].is_comparable ? *cw_timing_gap(timing, &runner->nodes[i]) : 0;
    return work_ns;
}

static void even_out_slots(const cw_timing *timing)
{
    CW_EACH (const cw_slot, slot, &timing->graph->slots) {
        double total_ns = 0, count = 0;
        for (size_t i = 0; i < slot->count; i++) {
            total_ns += slot->nodes[i]->is_comparable ? *cw_timing_gap(timing, slot->nodes[i]) : 0;
            count += slot->nodes[i]->is_comparable;
        }
        for (size_t i = 0; i < slot->count; i++) {
            if (slot->nodes[i]->is_comparable)
                *cw_timing_gap(timing, slot->nodes[i]) = total_ns / count;
        }
    }
}

/* Gaps that cannot be compared shrink as the rank's others do. */
static void share_data_evenly(const cw_timing *timing)
{
    const cw_graph *graph = timing->graph;
    const cw_runner *runners = graph->runners.items;
    double *before_ns = cw_alloc(graph->runners.count * sizeof *before_ns);
    for (size_t i = 0; i < graph->runners.count; i++)
        before_ns[i] = compared_work(timing, &runners[i]);
    even_out_slots(timing);
    for (size_t i = 0; i < graph->runners.count; i++) {
        double scale = fmin(1, compared_work(timing, &runners[i]) / before_ns[i]);
        for (cw_node *node = runners[i].nodes; node < runners[i].nodes + runners[i].count; node++)
            *cw_timing_gap(timing, node) *= node->is_comparable ? 1 : scale;
    }
    free(before_ns);
}

static void repair_other(const cw_timing *timing, const cw_track *track)
{
    const cw_subject *subject = &track->latest.subject;
    double scale = exp(-track->level);
    if (subject->kind == CW_SLOW_TRANSFER) {
        const cw_channel *channel = cw_map_find(&timing->graph->channels, &subject->a);
        for (size_t i = 0; i < channel->meetings; i++)
            *CW_AT(&timing->transfers_ns, double, channel->first_meeting + i) *= scale;
    } else if (subject->kind == CW_STAGE_IMBALANCE) {
        CW_EACH (const cw_runner, runner, &timing->graph->runners)
            scale_runner(timing, runner, runner->state->stage == subject->a ? scale : 1);
    } else if (subject->kind == CW_DATA_IMBALANCE) {
        share_data_evenly(timing);
    }
}

typedef struct {
    int64_t src, dst;
    double scale;
} link_repair;

static void repair_links(const cw_trial *trial, const cw_timing *timing, const cw_map *repairs)
{
    CW_EACH (cw_link_use, use, &trial->uses->items) {
        const link_repair *repair = cw_map_find(repairs, &use->src);
        use->trial_ns = use->time_ns * (repair ? repair->scale : 1);
    }
    cw_apply_link_trials(timing->graph, trial->uses, timing->transfers_ns.items);
}

/* `treatments` has one for each suspect. Ranks come first, for the other repairs build on them. */
static void set_trial(const cw_trial *trial, size_t which, const treatment *treatments)
{
    cw_track *const *suspects = trial->suspects.items;
    cw_map links = CW_MAP(link_repair, 2);
    const cw_timing *timing = cw_replay_reset(trial->replay, which);
    for (size_t i = 0; i < trial->suspects.count; i++) {
        const cw_subject *subject = &suspects[i]->latest.subject;
        if (subject->kind == CW_SLOW_RANK)
            set_rank(timing, suspects[i], treatments[i] == REPAIRED);
        else if (subject->kind == CW_SLOW_LINK && treatments[i] == REPAIRED)
            ((link_repair *)cw_map_insert(&links, &subject->a, NULL))->scale =
                exp(-suspects[i]->level);
    }
    if (links.items.count)
        repair_links(trial, timing, &links);
    cw_map_free(&links);
    for (size_t i = 0; i < trial->suspects.count; i++) {
        if (treatments[i] == REPAIRED)
            repair_other(timing, suspects[i]);
    }
}

/* Which others are repaired for a suspect's trial. */
typedef enum {
    /* Its excess may be an unrecorded wait for a slow rank, and would look costly without that. */
    AMONG_CONCENTRATED,
    AMONG_HARDWARE,
    AMONG_ALL,
    BENCHES,
} bench;

static bench bench_of(const cw_track *track)
{
    if (!cw_incident_kind_blames(track->latest.subject.kind))
        return AMONG_ALL;
    return track->latest.is_concentrated ? AMONG_CONCENTRATED : AMONG_HARDWARE;
}

static void prepare(const cw_trial *trial, bench among, treatment *treatments)
{
    for (size_t i = 0; i < trial->suspects.count; i++)
        treatments[i] =
            bench_of(*CW_AT(&trial->suspects, cw_track *, i)) <= among ? REPAIRED : AS_IT_IS;
}

static double excess_of(const cw_track *track)
{
    return track->latest.took_ns * -expm1(-track->level);
}

/* However many suspects cost nothing, they must not keep a costly one from its next trial. */
static int by_urgency(const void *left, const void *right)
{
    const cw_track *a = *(cw_track *const *)left, *b = *(cw_track *const *)right;
    if (a->was_costly != b->was_costly)
        return a->was_costly ? -1 : 1;
    if (a->last_tried != b->last_tried)
        return cw_compare(a->last_tried, b->last_tried);
    return excess_of(a) != excess_of(b) ? (excess_of(a) > excess_of(b) ? -1 : 1)
                                        : (a > b) - (a < b);
}

/* Replays are asked for one by one, and run as soon as there are enough. */
typedef struct {
    cw_trial *trial;
    treatment *treatments;
    size_t asked; /* So far. The first is that of the step as it is. */
    double lengths_ns[1 + BENCHES + MOST_TRIED + CW_TRIALS];
    size_t of_bench[BENCHES]; /* The replay with each repaired; 0 until it is asked for. */
} hearing;

/* Returns the place in `lengths_ns` for the present treatments. */
static size_t ask(hearing *h)
{
    set_trial(h->trial, h->asked % CW_TRIALS, h->treatments);
    if (++h->asked % CW_TRIALS == 0)
        cw_replay_run(h->trial->replay, &h->lengths_ns[h->asked - CW_TRIALS]);
    return h->asked - 1;
}

typedef struct {
    const cw_track *track;
    size_t slow, repaired; /* Its replays. */
} charge;

static charge try_suspect(hearing *h, const cw_track *track, int64_t now)
{
    cw_track *const *suspects = h->trial->suspects.items;
    size_t repaired = 0;
    bench among = bench_of(track);
    prepare(h->trial, among, h->treatments);
    if (!h->of_bench[among])
        h->of_bench[among] = ask(h);
    for (size_t i = 0; i < h->trial->suspects.count; i++) {
        if (cw_tracks_go_together(track, suspects[i])) {
            h->treatments[i] = AS_IT_IS;
            suspects[i]->last_tried = now;
        }
        repaired += h->treatments[i] == REPAIRED;
    }
    return (charge){track, repaired ? ask(h) : 0, h->of_bench[among]};
}

static void note_gain(const hearing *h, charge tried, int64_t now)
{
    const cw_trial *trial = h->trial;
    double slow_ns = h->lengths_ns[tried.slow];
    double gain_ns = fmax(0, slow_ns - h->lengths_ns[tried.repaired]);
    double length_ns = trial->graph->length_ns * (slow_ns > 0 ? slow_ns / trial->as_is_ns : 1);
    CW_EACH (cw_track *const, each, &trial->suspects) {
        if (!cw_tracks_go_together(tried.track, *each))
            continue;
        (*each)->gains_ns[now % CW_TRACK_STEPS] = (float)gain_ns;
        (*each)->steps_ns[now % CW_TRACK_STEPS] = (float)length_ns;
        (*each)->was_costly = gain_ns > COSTLY * length_ns;
    }
}

void cw_try_suspects(cw_trial *trial, int64_t now)
{
    trial->as_is_ns = NAN;
    if (!trial->suspects.count)
        return;
    cw_replay_prepare(trial->replay, trial->graph);
    cw_array_sort(&trial->suspects, sizeof(cw_track *), by_urgency);
    hearing h = {trial, cw_alloc(trial->suspects.count * sizeof(treatment))};
    ask(&h);
    charge tried[MOST_TRIED];
    size_t count = 0;
    CW_EACH (cw_track *const, track, &trial->suspects) {
        if ((*track)->last_tried != now && count < MOST_TRIED)
            tried[count++] = try_suspect(&h, *track, now);
    }
    while (h.asked % CW_TRIALS)
        ask(&h);
    trial->as_is_ns = h.lengths_ns[0];
    for (size_t i = 0; i < count; i++)
        note_gain(&h, tried[i], now);
    free(h.treatments);
}

/* The ranks at which its delay begins. */
static void list_sources(const cw_graph *graph, const cw_subject *subject, cw_array *sources)
{
    if (subject->kind == CW_SLOW_RANK || subject->kind == CW_SLOW_LINK)
        *CW_PUSH(sources, int64_t) = subject->a;
    if (subject->kind == CW_SLOW_TRANSFER) {
        const cw_channel *channel = cw_map_find(&graph->channels, &subject->a);
        CW_EACH (const int64_t, rank, &channel->known->members)
            *CW_PUSH(sources, int64_t) = *rank;
    }
    for (size_t i = 0; i < graph->runners.count && subject->kind == CW_STAGE_IMBALANCE; i++) {
        const cw_rank_state *rank = CW_AT(&graph->runners, cw_runner, i)->state;
        if (rank->stage == subject->a)
            *CW_PUSH(sources, int64_t) = rank->rank;
    }
}

void cw_trace_suspects(cw_trial *trial, const cw_catalog *catalog, cw_incident *incident)
{
    size_t count = trial->suspects.count;
    cw_track *const *suspects = trial->suspects.items;
    treatment *treatments = cw_alloc((count + 1) * sizeof *treatments);
    prepare(trial, cw_incident_kind_blames(incident->facts.kind) ? AMONG_HARDWARE : AMONG_ALL,
            treatments);
    set_trial(trial, 1, treatments);
    cw_array sources = {0};
    for (size_t i = 0; i < count; i++) {
        if (suspects[i]->incident == incident->facts.id) {
            treatments[i] = AS_IT_IS;
            list_sources(trial->graph, &suspects[i]->latest.subject, &sources);
        }
    }
    set_trial(trial, 0, treatments);
    cw_replay_trace(trial->replay, &sources, catalog, incident);
    cw_array_free(&sources);
    free(treatments);
}
