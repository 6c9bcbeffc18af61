#include "aggregator/analysis/slow/suspects.h"

#include <math.h>

#include "aggregator/analysis/median.h"
#include "aggregator/analysis/slow/parties.h"
#include "aggregator/analysis/slow/spells.h"
#include "common/memory.h"

/* The surprise that convicts one subject. Hardware gets a chance of about one in a million for each
 * step, shared among all that is tested. */
#define SURPRISE_TO_BLAME 14
#define SURPRISE_OTHERWISE 9
#define EXPLAINED_SHARE 0.33 /* Of a slowdown. Replays tend to fall short. */
#define GROWS_ALONG 0.6    /* An old cost grows with a slowdown, and so far does not explain it. */
#define WORTH_A_TRIAL 0.35 /* Of the evidence that convicts. */

/* Cards differ a little by nature. A rank must be this many times as far out as the median one. */
#define NATURAL_SPREADS 5
#define CLEAR_SCATTERS 1.25

enum {
    PATCHY_STEPS = 4,
    ECHO_STEPS = 4,       /* How long after its cause an echo may begin. */
    LEAST_FOR_SPREAD = 4, /* Ranks. */
    FORGOTTEN_AFTER = 8,  /* Steps without being high. */
};

static double rank_floor(cw_graph *graph)
{
    graph->values.count = 0;
    CW_EACH (const cw_runner, runner, &graph->runners) {
        cw_rank_state *rank = runner->state;
        if (!isfinite(runner->score))
            continue;
        rank->scored = cw_smaller(rank->scored + 1, CW_TRACK_STEPS);
        /* A pause says nothing of how cards differ. */
        rank->level +=
            (cw_larger(-0.1, cw_smaller(runner->score, 0.1)) - rank->level) / rank->scored;
        if (rank->level <= 0) /* The faster ones, so that culprits do not widen it. */
            *CW_PUSH(&graph->values, double) = -rank->level;
    }
    if (graph->values.count < LEAST_FOR_SPREAD)
        return CW_RANK_FLOOR;
    return fmax(CW_RANK_FLOOR, NATURAL_SPREADS * cw_select_median(&graph->values));
}

static void set_bars(cw_job_state *job, cw_graph *graph, const cw_array *signals, cw_bar *bars)
{
    double tested[CW_INCIDENT_KINDS] = {0};
    CW_EACH (const cw_signal, signal, signals)
        tested[signal->subject.kind]++;
    static const cw_incident_kind blaming[] = {CW_SLOW_RANK, CW_SLOW_LINK, CW_SLOW_TRANSFER};
    for (size_t i = 0; i < CW_COUNT(blaming); i++)
        bars[blaming[i]] = (cw_bar){CW_TRANSFER_FLOOR, &job->pools[blaming[i]], 0,
                                    SURPRISE_TO_BLAME + log(fmax(1, tested[blaming[i]]))};
    bars[CW_SLOW_RANK].floor = rank_floor(graph);
    bars[CW_SLOW_RANK].clear = CLEAR_SCATTERS * job->noise;
    bars[CW_STAGE_IMBALANCE] = (cw_bar){CW_STAGE_FLOOR};
    bars[CW_DATA_IMBALANCE] = (cw_bar){CW_DATA_FLOOR};
    bars[CW_JOB_SLOWDOWN] =
        (cw_bar){job->slower_from, &job->pools[CW_JOB_SLOWDOWN], 0, SURPRISE_OTHERWISE};
}

/* A score counts as chance only if the one before was low. For chance that makes no difference, and
 * a culprit then enters the pool once. A group with no others like it would be alone there with its
 * own spell, so that counts when it is over. */
static void note_chance(cw_job_state *job, const cw_track *track, const cw_signal *signal,
                        double floor)
{
    cw_pool *pool = &job->pools[signal->subject.kind];
    double previous = track ? cw_track_previous(track, job->judged) : 0;
    if (signal->subject.kind == CW_SLOW_TRANSFER && !signal->peers) {
        if (signal->score < floor)
            cw_pool_add(pool, previous >= floor ? previous : signal->score);
    } else if (job->judged > 0 && previous < floor &&
               !(track && track->last_high == job->judged - 1)) {
        cw_pool_add(pool, signal->score);
    }
}

static bool find_spell(const cw_slow_state *state, const cw_subject *subject,
                       cw_spell_finding *finding)
{
    const cw_rank_state *rank =
        subject->kind == CW_SLOW_RANK ? cw_map_find(&state->ranks, &subject->a) : NULL;
    return rank && cw_spell_weigh(&rank->spell, finding);
}

static cw_bar bar_for(const cw_bar *bars, const cw_signal *signal, double length_ns)
{
    cw_bar bar = bars[signal->subject.kind];
    if (signal->subject.kind == CW_SLOW_LINK || signal->subject.kind == CW_SLOW_TRANSFER)
        bar.floor = cw_transfer_floor(signal->took_ns, length_ns);
    return bar;
}

static void observe(cw_slow_state *state, const cw_signal *signal, const cw_bar *bar)
{
    int64_t now = state->job.judged;
    cw_track *track = cw_map_find(&state->tracks, &signal->subject);
    note_chance(&state->job, track, signal, bar->floor);
    if (!track && signal->score < bar->floor)
        return;
    if (!track)
        cw_track_start(track = cw_map_insert(&state->tracks, &signal->subject, NULL), now);
    track->scores[now % CW_TRACK_STEPS] = (float)signal->score;
    track->floor = bar->floor;
    cw_spell_finding spell;
    if (find_spell(state, &signal->subject, &spell))
        track->last_high = track->last_spell = now;
    if (signal->score < bar->floor)
        return;
    track->patchy +=
        (signal->is_patchy - track->patchy) / (track->latest.took_ns > 0 ? PATCHY_STEPS : 1);
    track->latest = *signal;
    track->last_high = now;
    if (!isnan(signal->on_host)) {
        track->on_host += signal->on_host;
        track->sided++;
    }
}

/* Its onset may move until the evidence is enough. */
static void weigh(cw_slow_state *state, cw_track *track, const cw_bar *bar)
{
    int64_t now = state->job.judged;
    bool was_steady = track->is_steady || track->incident != CW_NULL;
    double level = track->level;
    cw_track_weigh(track, now, bar);
    /* Or the noise after a recovery would become its level, and it would never close. */
    if (track->incident != CW_NULL && !track->is_steady)
        track->level = level;
    cw_spell_finding spell;
    bool has_spell = find_spell(state, &track->latest.subject, &spell);
    if (has_spell) {
        track->level = spell.level;
        track->is_steady |= spell.is_proven;
    }
    if (was_steady)
        return;
    if (has_spell)
        track->onset = cw_max(spell.onset, now - CW_TRACK_STEPS + 1);
    else
        track->onset = track->evidence >= WORTH_A_TRIAL ? cw_track_find_onset(track, now) : CW_NULL;
    if (track->onset != CW_NULL) {
        const cw_step_note *step = cw_step_note_at(state, track->onset);
        track->onset_step = step->number;
        track->onset_ns = step->start_ns;
    }
}

static void advance_tracks(cw_slow_state *state)
{
    size_t kept = 0;
    CW_EACH (cw_track, track, &state->tracks.items) {
        cw_track_advance(track, state->job.judged);
        if (track->incident != CW_NULL || state->job.judged - track->last_high <= FORGOTTEN_AFTER)
            *CW_AT(&state->tracks.items, cw_track, kept++) = *track;
    }
    if (kept == state->tracks.items.count)
        return;
    state->tracks.items.count = kept;
    cw_map_reindex(&state->tracks);
}

/* Where it is not clear which calls a rank waits for, the delay from a culprit can pass for work in
 * a few gaps of other ranks. A slow card is slow in all its gaps. */
static void drop_echoes(const cw_slow_state *state, cw_array *suspects)
{
    cw_map causes = CW_MAP(int64_t, 1); /* Their onsets. */
    CW_EACH (const cw_track, track, &state->tracks.items) {
        if (track->patchy < 0.5 && (track->was_costly || track->incident != CW_NULL) &&
            cw_incident_kind_blames(track->latest.subject.kind) &&
            cw_track_is_suspected(track, state->job.judged))
            cw_map_insert(&causes, &track->onset, NULL);
    }
    size_t kept = 0;
    CW_EACH (cw_track *const, each, suspects) {
        cw_track *track = *each;
        track->is_echo = false;
        for (int64_t lag = -1;
             lag <= ECHO_STEPS && track->patchy >= 0.5 && track->incident == CW_NULL; lag++)
            track->is_echo |= cw_map_find(&causes, &(int64_t){track->onset - lag}) != NULL;
        if (!track->is_echo)
            *CW_AT(suspects, cw_track *, kept++) = track;
    }
    suspects->count = kept;
    cw_map_free(&causes);
}

void cw_find_suspects(cw_slow_state *state, cw_graph *graph, const cw_array *signals,
                      cw_array *suspects)
{
    int64_t now = state->job.judged;
    cw_bar bars[CW_INCIDENT_KINDS];
    bool is_settled[CW_INCIDENT_KINDS] = {false};
    set_bars(&state->job, graph, signals, bars);
    advance_tracks(state);
    CW_EACH (const cw_signal, signal, signals) {
        cw_bar bar = bar_for(bars, signal, graph->length_ns);
        if (isfinite(signal->score))
            observe(state, signal, &bar);
    }
    CW_EACH (cw_track, track, &state->tracks.items) {
        int64_t kind = track->latest.subject.kind;
        if (track->last_high != now)
            continue;
        if (!is_settled[kind])
            cw_pool_settle(&state->job.pools[kind]);
        is_settled[kind] = true;
        cw_bar bar = bar_for(bars, &track->latest, graph->length_ns);
        weigh(state, track, &bar);
        if (track->onset == CW_NULL)
            continue;
        if (kind != CW_JOB_SLOWDOWN) {
            *CW_PUSH(suspects, cw_track *) = track;
            continue;
        }
        /* What the job has lost needs no replay. */
        track->gains_ns[now % CW_TRACK_STEPS] =
            (float)(graph->length_ns * exp(-track->latest.score) *
                    expm1(fmin(track->latest.score, 1.5 * track->level)));
        track->steps_ns[now % CW_TRACK_STEPS] = (float)graph->length_ns;
        track->last_tried = now;
    }
    drop_echoes(state, suspects);
    cw_find_parties(state);
}

/* The first replay of one that was there from the start also stands for the steps before. */
static void note_usual_gain(const cw_job_state *job, cw_track *track, double gain_ns)
{
    bool is_first = track->usual_gain_ns == 0 && track->onset <= CW_WARM_UP_STEPS;
    track->usual_gain_ns += (gain_ns - track->usual_gain_ns) /
                            (double)(is_first ? 1 : cw_min(job->usual_count, CW_USUAL_STEPS));
}

void cw_discount_slowdown(cw_slow_state *state, const cw_array *suspects)
{
    int64_t now = state->job.judged;
    size_t place = (size_t)now % CW_TRACK_STEPS;
    cw_track *job = cw_map_find(&state->tracks, &(cw_subject){CW_JOB_SLOWDOWN});
    bool is_slower = job && job->last_high == now;
    double growth = is_slower ? 1 + GROWS_ALONG * expm1(job->latest.score) : 1, explained_ns = 0;
    CW_EACH (cw_track *const, suspect, suspects) {
        double gain_ns = (*suspect)->gains_ns[place];
        explained_ns = fmax(explained_ns, gain_ns - growth * (*suspect)->usual_gain_ns);
        if (state->job.usual_until == now && !isnan(gain_ns))
            note_usual_gain(&state->job, *suspect, gain_ns);
    }
    if (!is_slower)
        return;
    double lost_ns = job->latest.took_ns * -expm1(-job->latest.score);
    if (explained_ns < EXPLAINED_SHARE * lost_ns)
        return;
    job->scores[place] = 0;
    job->gains_ns[place] = NAN;
    job->is_steady = false;
}
