#include "aggregator/analysis/slow/spells.h"

#include <math.h>

#include "aggregator/analysis/slow/centres.h"

#define NOISY 0.04        /* Below this noise, a rank's whole work shows enough. */
#define STEADY 0.33       /* Of that noise: how far a steady gap moves from step to step. */
#define LEAST_STEADY 0.02 /* Of a rank's work. */
#define LEAST_SCATTER 0.005

/* In standard errors: for the steady gaps above a natural difference, */
#define SUSPICIOUS 2.5
#define CERTAIN 5
/* and for the rest of the work. A rank that was always so may have a small extra duty. */
#define AGREES_AFTER_CHANGE 2
#define AGREES_FROM_START 3.5
#define DISAGREES 2.5

enum {
    LEAST_MOVES = 3,
    MOVES_KEPT = 16,
    CALM_STEPS = 3,
    LEAST_STEPS = 3,
    LEAST_PROVEN_STEPS = 8,
};

/* Follows one rank's gap in each slot. A pause must not count as much as uneven data does. */
static void note_moves(const cw_graph *graph, double noise)
{
    CW_EACH (const cw_slot, slot, &graph->slots) {
        cw_habit *habit = slot->habit;
        const cw_node *node = slot->count ? slot->nodes[0] : NULL;
        if (!node || !node->is_comparable || node->gap_ns <= 0)
            continue;
        int64_t rank = node->runner->state->rank;
        if (habit->followed_ns > 0 && habit->followed == rank) {
            double move = fmin(fabs(log(node->gap_ns / habit->followed_ns)), fmax(noise, NOISY));
            habit->moves = fmin(habit->moves + 1, MOVES_KEPT);
            habit->move += (move - habit->move) / habit->moves;
        }
        habit->followed = rank;
        habit->followed_ns = node->gap_ns;
    }
}

static void measure_steady_gaps(cw_runner *runner, double noise)
{
    double took_ns = 0, usual_ns = 0, moved_ns = 0;
    for (const cw_node *node = runner->nodes; node < runner->nodes + runner->count; node++) {
        const cw_habit *habit = node->slot->habit;
        if (!node->is_comparable || habit->moves < LEAST_MOVES || habit->move > STEADY * noise)
            continue;
        took_ns += node->gap_ns;
        usual_ns += node->slot->gap_ns;
        moved_ns += habit->move * node->slot->gap_ns;
    }
    bool is_enough =
        !isnan(runner->score) && took_ns > 0 && usual_ns > LEAST_STEADY * runner->usual_ns;
    runner->measures[CW_STEADY_WORK] = is_enough ? log(took_ns / usual_ns) : NAN;
    runner->steady_share = usual_ns / runner->usual_ns;
    runner->steady_scatter = fmax(LEAST_SCATTER, moved_ns / usual_ns);
}

/* A median of few ranks is off to one side, which adds up over a spell. So this is the mean of the
 * ranks that have none, with pauses cut short. */
static double mean_of_calm(const cw_crew *crew, double reach)
{
    double sum = 0, count = 0;
    for (size_t i = 0; i < crew->count; i++) {
        const cw_runner *runner = crew->runners[i];
        if (runner->state->spell.steps == 0 && !isnan(runner->score)) {
            sum += fmax(-reach, fmin(runner->score, reach));
            count++;
        }
    }
    return sum / count;
}

/* Whether the step belongs to the rank's spell, which it may begin or end. */
static bool goes_on(cw_spell *spell, double steady, int64_t now)
{
    bool is_young = spell->steps < LEAST_STEPS;
    double mean = spell->steady / spell->steps;
    /* Far above a young one, a spell of its own begins. */
    if (is_young && steady > 2 * mean)
        *spell = (cw_spell){0};
    if (steady >= (is_young ? CW_RANK_FLOOR : fmax(CW_RANK_FLOOR, mean) / 2)) {
        spell->onset = spell->steps > 0 ? spell->onset : now;
        spell->calm = 0;
        spell->steps++;
        return true;
    }
    if (is_young || ++spell->calm >= CALM_STEPS)
        *spell = (cw_spell){0};
    return false;
}

static void follow_crew(const cw_crew *crew, const cw_job_state *job)
{
    bool has_spells = false;
    for (size_t i = 0; i < crew->count; i++) {
        cw_runner *runner = crew->runners[i];
        double *steady = &runner->measures[CW_STEADY_WORK];
        *steady -= crew->centres[CW_STEADY_WORK];
        if (!isnan(*steady) && !goes_on(&runner->state->spell, *steady, job->judged))
            *steady = NAN;
        has_spells |= !isnan(*steady);
    }
    double reach = 2 * job->noise, calm = has_spells ? mean_of_calm(crew, reach) : NAN;
    for (size_t i = 0; i < crew->count && has_spells; i++) {
        const cw_runner *runner = crew->runners[i];
        cw_spell *spell = &runner->state->spell;
        double steady = runner->measures[CW_STEADY_WORK];
        if (isnan(steady))
            continue;
        /* Capped, or a pause would count for many steps. */
        if (spell->steps > 1)
            steady = fmin(steady, 2 * spell->steady / (spell->steps - 1));
        double whole = isnan(calm) ? 0 : fmin(runner->score - calm, steady + reach);
        spell->steady += steady;
        spell->scatter += runner->steady_scatter;
        spell->shown += log1p(runner->steady_share * expm1(steady));
        spell->whole += whole;
        spell->whole_squared += whole * whole;
        spell->noise += job->noise;
    }
}

void cw_follow_spells(cw_graph *graph, const cw_slow_state *state)
{
    const cw_job_state *job = &state->job;
    note_moves(graph, job->noise);
    CW_EACH (cw_runner, runner, &graph->runners) {
        /* Its host times its calls, so its neighbours' load shows in every gap. */
        if (job->noise < NOISY || runner->runs_on_cpu) {
            runner->state->spell = (cw_spell){0};
            runner->measures[CW_STEADY_WORK] = NAN;
        } else {
            measure_steady_gaps(runner, job->noise);
        }
    }
    if (job->noise < NOISY)
        return;
    cw_find_centres(graph, state, CW_STEADY_WORK);
    CW_EACH (const cw_crew, crew, &graph->crews)
        follow_crew(crew, job);
}

/* Either all its work is as slow as its steady gaps, or it loses only what those show. */
bool cw_spell_weigh(const cw_spell *spell, cw_spell_finding *finding)
{
    double steps = spell->steps, root = sqrt(steps);
    double steady = spell->steady / steps, shown = spell->shown / steps;
    double whole = spell->whole / steps;
    double certainty = (steady - CW_RANK_FLOOR) * root / (spell->scatter / steps);
    if (steps < LEAST_STEPS || spell->calm || certainty < SUSPICIOUS)
        return false;
    double variance = (spell->whole_squared - steps * whole * whole) / (steps - 1);
    double error = fmax(sqrt(fmax(0, variance)), spell->noise / steps / 2) / root;
    bool is_shown = shown >= CW_RANK_FLOOR, is_nearer = whole > (steady + shown) / 2;
    bool is_all = is_shown ? is_nearer : whole > steady - DISAGREES * error;
    /* One that loses more than that stands out by itself. */
    if ((!is_all && !is_shown) || whole > steady + DISAGREES * error)
        return false;
    double needed = spell->onset > CW_SPELLS_FROM ? AGREES_AFTER_CHANGE : AGREES_FROM_START;
    bool agrees =
        is_shown ? whole > shown - DISAGREES * error : is_nearer && whole - shown >= needed * error;
    *finding = (cw_spell_finding){is_all ? steady : shown, spell->onset,
                                  steps >= LEAST_PROVEN_STEPS && certainty >= CERTAIN && agrees};
    return true;
}
