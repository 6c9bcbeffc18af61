#include "aggregator/analysis/slow/cases.h"

#include <math.h>
#include <stdlib.h>

#include "aggregator/analysis/slow/words.h"
#include "common/clock.h"
#include "common/memory.h"

/* Of the step. Smaller gains are within what a replay gets wrong. */
#define LEAST_GAIN 0.035
/* A card that has always been less than a tenth slower may be so by nature, and must cost more. */
#define NATURAL_LEVEL 0.095
#define LEAST_NATURAL_GAIN 0.05
/* A host's scheduler can hold one process back for tens of milliseconds. On a crowded host, which
 * shows as noise, it can do so for seconds. */
#define LEAST_SPAN_NS (100 * CW_MILLISECOND)
#define NOISY_SPAN_NS (5 * CW_SECOND)
#define CLEAR_OF_NOISE 3 /* Times the noise. */

enum {
    SAME_ONSET = 4, /* Steps. */
    MOST_BRIDGED = 2,
};

static const cw_step_note *note_at(const cw_slow_state *state, int64_t count)
{
    return &state->job.steps[count % CW_TRACK_STEPS];
}

static int64_t oldest_kept(const cw_slow_state *state, const cw_track *track)
{
    return cw_max(track->onset, state->job.judged - CW_TRACK_STEPS + 1);
}

/* The share of a step that its repair saves. The best step is left out, as it may be a pause. */
static double gain_of(const cw_slow_state *state, const cw_track *track)
{
    double sum = 0, best = 0, tried = 0;
    for (int64_t count = oldest_kept(state, track); count <= state->job.judged; count++) {
        double share = track->gains_ns[count % CW_TRACK_STEPS] / note_at(state, count)->length_ns;
        if (!isnan(share)) {
            sum += share;
            best = fmax(best, share);
            tried++;
        }
    }
    return tried > 1 ? (sum - best) / (tried - 1) : 0;
}

static cw_symbol host_of(const cw_slow_state *state, int64_t rank)
{
    return ((const cw_rank_state *)cw_map_find(&state->ranks, &rank))->host;
}

/* A slow rank also slows the transfers that it takes part in, and on CPUs its neighbours. */
static bool is_explained_by(const cw_court *court, const cw_track *track, const cw_track *other)
{
    const cw_subject *subject = &track->latest.subject, *cause = &other->latest.subject;
    if (other == track || !cw_track_is_suspected(other, court->state->job.judged) ||
        llabs(other->onset - track->onset) > SAME_ONSET)
        return false;

    if (cause->kind != CW_SLOW_RANK || gain_of(court->state, other) < gain_of(court->state, track))
        return false;
    if (subject->kind == CW_SLOW_RANK)
        return track->latest.runs_on_cpu && 2 * track->level < other->level &&
               host_of(court->state, subject->a) == host_of(court->state, cause->a);
    if (llabs(other->onset - track->onset) > 1 ||
        gain_of(court->state, other) < 2 * gain_of(court->state, track))
        return false;
    if (subject->kind == CW_SLOW_LINK)
        return cause->a == subject->a || cause->a == subject->b;
    return subject->kind == CW_SLOW_TRANSFER &&
           cw_catalog_find_membership(court->catalog, subject->a, cause->a);
}

static bool outlasts_noise(const cw_slow_state *state, const cw_track *track)
{
    int64_t span_ns = cw_minus(note_at(state, state->job.judged)->end_ns, track->onset_ns);
    if (!track->latest.runs_on_cpu || track->level >= CLEAR_OF_NOISE * state->job.noise)
        return span_ns >= LEAST_SPAN_NS;
    return span_ns >= NOISY_SPAN_NS && track->level >= CLEAR_OF_NOISE / 2.0 * state->job.noise;
}

static bool is_convicted(const cw_court *court, const cw_track *track)
{
    const cw_slow_state *state = court->state;
    bool is_natural = track->latest.subject.kind == CW_SLOW_RANK &&
                      track->onset <= CW_WARM_UP_STEPS && track->level < NATURAL_LEVEL;
    if (track->incident != CW_NULL || !track->is_steady || track->last_tried != state->job.judged ||
        !outlasts_noise(state, track) ||
        gain_of(state, track) < (is_natural ? LEAST_NATURAL_GAIN : LEAST_GAIN))
        return false;
    CW_EACH (const cw_track, other, &state->tracks.items) {
        if (is_explained_by(court, track, other))
            return false;
    }
    return true;
}

static cw_track *rank_track(const cw_slow_state *state, int64_t rank)
{
    return cw_map_find(&state->tracks, &(cw_subject){CW_SLOW_RANK, rank});
}

static cw_incident *incident_of(const cw_slow_state *state, const cw_open_case *open)
{
    return CW_AT(&state->open, cw_incident, open - (const cw_open_case *)state->cases.items.items);
}

static void add_affected(cw_open_case *open, cw_incident *incident, const cw_step_note *step)
{
    open->steps_affected++;
    incident->facts.affected_ns = cw_sum(incident->facts.affected_ns, (int64_t)step->length_ns);
}

/* A step or two in which it did not show, between others in which it did, were affected too. */
static void add_step(cw_open_case *open, cw_incident *incident, const cw_slow_state *state,
                     const cw_track *track, int64_t count)
{
    const cw_step_note *step = note_at(state, count);
    int64_t first = open->steps > 0 && count - open->last_step <= MOST_BRIDGED + 1
                        ? open->last_step + 1
                        : count;
    for (int64_t each = first; each <= count; each++)
        add_affected(open, incident, note_at(state, each));
    open->last_step = count;
    double gain_ns = track->gains_ns[count % CW_TRACK_STEPS];
    open->steps++;
    open->steps_lacking += step->lacks_records;
    open->noise += isnan(step->noise) ? 0 : step->noise;
    open->score += track->scores[count % CW_TRACK_STEPS];
    incident->facts.seen_step = step->number;
    incident->facts.seen_ns = step->end_ns;
    /* A checkpoint's pause throws a replay off. */
    if (isnan(gain_ns) || (count > 0 && step->length_ns > 2 * note_at(state, count - 1)->length_ns))
        return;
    open->steps_tried++;
    open->tried_ns += step->length_ns;
    open->gain_ns += fmin(gain_ns, step->length_ns);
    open->misfit_ns += isnan(step->replayed_ns) ? 0 : fabs(step->replayed_ns - step->length_ns);
}

static bool was_high(const cw_track *track, int64_t count)
{
    return track->scores[count % CW_TRACK_STEPS] >= track->level / 2;
}

static bool share_a_small_group(const cw_court *court, int64_t rank, int64_t other)
{
    const cw_graph *graph = court->trial->graph;
    const cw_runner *runner = cw_graph_runner(graph, rank);
    for (size_t i = 0; i < runner->ports; i++) {
        const cw_channel *channel = CW_AT(&graph->ports, cw_port, runner->first_port + i)->channel;
        if (channel->known->size < (int64_t)graph->runners.count &&
            cw_catalog_find_membership(court->catalog, channel->group, other))
            return true;
    }
    return false;
}

/* Whether a neighbour became as slow at the same time. If their tensor group is not recorded, one
 * of them only waits for the other. */
static bool has_twin(const cw_court *court, const cw_track *track)
{
    int64_t rank = track->latest.subject.a;
    cw_symbol host = host_of(court->state, rank);
    CW_EACH (cw_track *const, each, &court->trial->suspects) {
        const cw_track *other = *each;
        if (other != track && other->latest.subject.kind == CW_SLOW_RANK &&
            other->onset == track->onset &&
            fabs(other->level - track->level) < 0.1 * track->level && host != CW_NULL &&
            host == host_of(court->state, other->latest.subject.a) &&
            !share_a_small_group(court, rank, other->latest.subject.a))
            return true;
    }
    return false;
}

static cw_incident *start_case(const cw_court *court, const cw_track *track, cw_subject subject)
{
    cw_slow_state *state = court->state;
    cw_offences *offences = cw_map_insert(&state->offences, &subject, NULL);
    offences->count++;
    int64_t id = cw_case_id(court->attempt_key, offences);
    cw_open_case *open = cw_map_insert(&state->cases, &id, NULL);
    cw_incident *incident = CW_PUSH(&state->open, cw_incident);
    cw_incident_init(incident, subject.kind);
    const cw_step_note *step = note_at(state, state->job.judged);
    cw_incident_facts *facts = &incident->facts;
    facts->id = id;
    facts->onset_step = track->onset_step;
    facts->onset_ns = track->onset_ns;
    facts->opened_step = step->number;
    facts->opened_ns = step->end_ns;
    facts->job_ranks = (int64_t)state->ranks.items.count;
    facts->group = track->latest.group;
    cw_symbols_copy(&incident->symbols, &court->catalog->symbols, facts->group);
    open->subject = subject;
    open->opened = state->job.judged;
    open->shared_host =
        subject.kind == CW_SLOW_TRANSFER ? cw_host_of_slow_groups(court->trial) : CW_NULL;
    cw_symbols_copy(&incident->symbols, &court->catalog->symbols, open->shared_host);
    open->has_twin = subject.kind == CW_SLOW_RANK && has_twin(court, track);
    for (int64_t count = oldest_kept(state, track); count < state->job.judged; count++) {
        if (was_high(track, count))
            add_step(open, incident, state, track, count);
    }
    return incident;
}

static bool share_an_end(const cw_court *court, const cw_blamed_link *link, const cw_subject *other)
{
    cw_symbol src = cw_catalog_process(court->catalog, other->a).host;
    cw_symbol dst = cw_catalog_process(court->catalog, other->b).host;
    if (src != dst && link->src_host != link->dst_host)
        return src == link->src_host || src == link->dst_host || dst == link->src_host ||
               dst == link->dst_host;
    return other->a == link->src || other->a == link->dst || other->b == link->src ||
           other->b == link->dst;
}

/* Links that fail together at one card or one host's network are one incident. */
static cw_incident *find_link_case(const cw_court *court, const cw_track *track)
{
    CW_EACH (const cw_open_case, open, &court->state->cases.items) {
        cw_incident *incident = incident_of(court->state, open);
        if (court->state->job.judged - open->opened > SAME_ONSET)
            continue;
        CW_EACH (const cw_blamed_link, link, &incident->links) {
            if (share_an_end(court, link, &track->latest.subject))
                return incident;
        }
    }
    return NULL;
}

static cw_incident *open_for_host(const cw_court *court, const cw_track *track, cw_symbol host)
{
    cw_incident *incident = start_case(court, track, (cw_subject){CW_SLOW_HOST, host});
    CW_EACH (const cw_rank_state, rank, &court->state->ranks.items) {
        if (rank->host != host)
            continue;
        rank_track(court->state, rank->rank)->incident = incident->facts.id;
        cw_incident_blame_rank(incident, court->catalog, rank->rank);
    }
    return incident;
}

static void convict(const cw_court *court, cw_track *track)
{
    cw_subject subject = track->latest.subject;
    cw_incident *incident = subject.kind == CW_SLOW_LINK ? find_link_case(court, track) : NULL;
    if (track->slow_host != CW_NULL)
        incident = open_for_host(court, track, track->slow_host);
    else if (!incident)
        incident = start_case(court, track, subject);
    track->incident = incident->facts.id;
    if (incident->facts.kind == CW_SLOW_RANK)
        cw_incident_blame_rank(incident, court->catalog, subject.a);
    else if (subject.kind == CW_SLOW_LINK)
        cw_incident_blame_link(incident, court->catalog, subject.a, subject.b,
                               cw_symbols_text(court->links, track->latest.link));
    else if (subject.kind == CW_STAGE_IMBALANCE)
        incident->facts.stage = subject.a;
}

/* Of an incident's tracks, the one that costs most stands for it in each step. */
typedef struct {
    const cw_track *leading;
    bool is_held; /* One has not recovered. */
} standing;

static void poll_tracks(const cw_slow_state *state, standing *standings)
{
    int64_t now = state->job.judged;
    CW_EACH (const cw_track, track, &state->tracks.items) {
        const cw_open_case *open = cw_map_find(&state->cases, &track->incident);
        if (!open)
            continue;
        standing *each = &standings[open - (const cw_open_case *)state->cases.items.items];
        each->is_held |= !cw_track_has_recovered(track, now);
        float gain_ns = track->gains_ns[now % CW_TRACK_STEPS];
        if (track->last_high == now && was_high(track, now) &&
            (!each->leading || each->leading->last_tried != now ||
             gain_ns > each->leading->gains_ns[now % CW_TRACK_STEPS]))
            each->leading = track;
    }
}

static void close_case(const cw_court *court, const cw_open_case *open, cw_incident *incident)
{
    const cw_step_note *step = note_at(court->state, court->state->job.judged);
    incident->facts.closed_step = step->number;
    incident->facts.closed_ns = step->end_ns;
    cw_word_case(court->state, open, incident);
    *CW_PUSH(court->closed, cw_incident) = *incident;
    CW_EACH (cw_track, track, &court->state->tracks.items) {
        if (track->incident == open->id)
            cw_track_start(track, court->state->job.judged);
    }
}

/* A step in which it happens to cost little shows few of its victims, or none. */
static void trace_once(const cw_court *court, const cw_track *leading, cw_open_case *open)
{
    const cw_slow_state *state = court->state;
    int64_t now = state->job.judged;
    if (open->is_traced || open->subject.kind == CW_JOB_SLOWDOWN || leading->last_tried != now)
        return;
    cw_incident *incident = incident_of(state, open);
    incident->victims.count = incident->chain.count = 0;
    cw_trace_suspects(court->trial, court->catalog, incident);
    open->is_traced =
        2 * leading->gains_ns[now % CW_TRACK_STEPS] * open->steps_tried >= open->gain_ns;
}

static void update_cases(const cw_court *court)
{
    cw_slow_state *state = court->state;
    int64_t now = state->job.judged;
    size_t count = state->cases.items.count, kept = 0;
    standing *standings = cw_alloc(count * sizeof *standings);
    poll_tracks(state, standings);
    for (size_t i = 0; i < count; i++) {
        cw_open_case *open = CW_AT(&state->cases.items, cw_open_case, i);
        cw_incident *incident = CW_AT(&state->open, cw_incident, i);
        const cw_track *leading = standings[i].leading;
        if (leading) {
            add_step(open, incident, state, leading, now);
            trace_once(court, leading, open);
            open->latest = leading->latest;
            open->on_host = leading->sided > 0 ? leading->on_host / leading->sided : NAN;
            open->has_company |= court->trial->suspects.count > 1 && count > 1;
        }
        if (!standings[i].is_held) {
            close_case(court, open, incident);
            continue;
        }
        *CW_AT(&state->cases.items, cw_open_case, kept) = *open;
        *CW_AT(&state->open, cw_incident, kept++) = *incident;
    }
    free(standings);
    state->cases.items.count = state->open.count = kept;
    cw_map_reindex(&state->cases);
}

void cw_hear_cases(const cw_court *court)
{
    CW_EACH (cw_track, track, &court->state->tracks.items) {
        if (is_convicted(court, track))
            convict(court, track);
    }
    if (court->state->open.count)
        update_cases(court);
}
