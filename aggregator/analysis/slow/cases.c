#include "aggregator/analysis/slow/cases.h"

#include <math.h>
#include <stdlib.h>

#include "aggregator/analysis/slow/conviction.h"
#include "aggregator/analysis/slow/groups.h"
#include "aggregator/analysis/slow/words.h"
#include "common/memory.h"

enum {
    JOINING_STEPS = 4,    /* For how long a new incident takes in further links. */
    ABSORBING_STEPS = 16, /* For how long a rank's incident may turn out to be its host's. */
    MOST_BRIDGED = 2,
};

static cw_incident *incident_of(const cw_slow_state *state, const cw_open_case *open)
{
    return CW_AT(&state->open, cw_incident, open - (const cw_open_case *)state->cases.items.items);
}

/* A step or two in which it did not show, between others in which it did, were affected too. */
static void add_step(cw_open_case *open, cw_incident *incident, const cw_slow_state *state,
                     const cw_track *track, int64_t count)
{
    const cw_step_note *step = cw_step_note_at(state, count);
    int64_t first = open->steps > 0 && count - open->last_step <= MOST_BRIDGED + 1
                        ? open->last_step + 1
                        : count;
    for (int64_t each = first; each <= count; each++) {
        open->steps_affected++;
        open->affected_ns += cw_step_note_at(state, each)->length_ns;
    }
    open->last_step = count;
    double gain_ns = track->gains_ns[count % CW_TRACK_STEPS];
    open->steps++;
    open->steps_lacking += step->lacks_records;
    open->noise += isnan(step->noise) ? 0 : step->noise;
    open->score += track->scores[count % CW_TRACK_STEPS];
    incident->facts.seen_step = step->number;
    incident->facts.seen_ns = step->end_ns;
    /* A checkpoint's pause throws a replay off. */
    if (isnan(gain_ns) ||
        (count > 0 && step->length_ns > 2 * cw_step_note_at(state, count - 1)->length_ns))
        return;
    open->steps_tried++;
    open->tried_ns += step->length_ns;
    open->mended_ns += fmin(track->steps_ns[count % CW_TRACK_STEPS], step->length_ns);
    open->gain_ns += fmin(gain_ns, step->length_ns);
    open->misfit_ns += isnan(step->replayed_ns) ? 0 : fabs(step->replayed_ns - step->length_ns);
}

static bool was_high(const cw_track *track, int64_t count)
{
    double score = track->scores[count % CW_TRACK_STEPS];
    return count <= track->last_spell ? !isnan(score) : score >= track->level / 2;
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
    cw_symbol host = cw_host_of(court->state, rank);
    CW_EACH (cw_track *const, each, &court->trial->suspects) {
        const cw_track *other = *each;
        if (other != track && other->latest.subject.kind == CW_SLOW_RANK &&
            other->onset == track->onset &&
            fabs(other->level - track->level) < 0.1 * track->level && host != CW_NULL &&
            host == cw_host_of(court->state, other->latest.subject.a) &&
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
    const cw_step_note *step = cw_step_note_at(state, state->job.judged);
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
    open->correction = 1;
    open->opened = state->job.judged;
    open->shared_host = subject.kind == CW_SLOW_TRANSFER
                            ? cw_host_of_slow_groups(court->trial->graph, &court->trial->suspects)
                            : CW_NULL;
    cw_symbols_copy(&incident->symbols, &court->catalog->symbols, open->shared_host);
    open->has_twin = subject.kind == CW_SLOW_RANK && has_twin(court, track);
    for (int64_t count = cw_oldest_kept(state, track); count < state->job.judged; count++) {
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
        if (court->state->job.judged - open->opened > JOINING_STEPS)
            continue;
        CW_EACH (const cw_blamed_link, link, &incident->links) {
            if (share_an_end(court, link, &track->latest.subject))
                return incident;
        }
    }
    return NULL;
}

static bool same_subject(const cw_subject *a, const cw_subject *b)
{
    return a->kind == b->kind && a->a == b->a && a->b == b->b;
}

static int64_t size_of_party(const cw_slow_state *state, int64_t party)
{
    int64_t size = 0;
    CW_EACH (const cw_rank_state, rank, &state->ranks.items)
        size += rank->party == party;
    return size;
}

/* Some of its members may have been convicted a step or two before the rest. */
static void convict_party(const cw_court *court, const cw_track *track)
{
    const cw_slow_state *state = court->state;
    bool is_host = cw_host_of(state, track->latest.subject.a) != CW_NULL;
    cw_subject subject = {is_host ? CW_SLOW_HOST : CW_SLOW_RANK, track->party,
                          size_of_party(state, track->party)};
    cw_incident *incident = start_case(court, track, subject);
    CW_EACH (const cw_rank_state, rank, &state->ranks.items) {
        if (rank->party == subject.a)
            cw_incident_blame_rank(incident, court->catalog, rank->rank);
    }
    CW_EACH (cw_track, member, &state->tracks.items) {
        if (member->party != subject.a)
            continue;
        cw_open_case *earlier = cw_map_find(&state->cases, &member->incident);
        if (earlier && !same_subject(&earlier->subject, &subject))
            earlier->is_absorbed = state->job.judged - earlier->opened <= ABSORBING_STEPS ||
                                   llabs(member->onset - track->onset) <= JOINING_STEPS;
        member->incident = incident->facts.id;
    }
}

static void convict(const cw_court *court, cw_track *track)
{
    cw_subject subject = track->latest.subject;
    cw_incident *incident = subject.kind == CW_SLOW_LINK ? find_link_case(court, track) : NULL;
    if (!incident)
        incident = start_case(court, track, subject);
    track->incident = incident->facts.id;
    if (subject.kind == CW_SLOW_RANK)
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
        if (track->last_high == now && (was_high(track, now) || open->opened == now) &&
            (!each->leading || each->leading->last_tried != now ||
             gain_ns > each->leading->gains_ns[now % CW_TRACK_STEPS]))
            each->leading = track;
    }
}

static void close_case(const cw_court *court, const cw_open_case *open, cw_incident *incident)
{
    if (open->is_absorbed) { /* It is withdrawn, with its id. */
        ((cw_offences *)cw_map_find(&court->state->offences, &open->subject))->count--;
        cw_incident_free(incident);
        return;
    }
    const cw_step_note *step = cw_step_note_at(court->state, court->state->job.judged);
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
            open->correction = leading->correction;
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

static bool began_with_party(const cw_slow_state *state, const cw_track *track)
{
    int64_t votes = 0;
    CW_EACH (const cw_track, other, &state->tracks.items) {
        if (other != track && other->party == track->party)
            votes += llabs(other->onset - track->onset) <= JOINING_STEPS ? 1 : -1;
    }
    return votes > 0;
}

/* Whether it was convicted lately, with fewer ranks than have since proved as slow. */
static bool has_outgrown(const cw_slow_state *state, const cw_track *track)
{
    const cw_open_case *open = cw_map_find(&state->cases, &track->incident);
    return open && track->party != CW_NULL && track->last_tried == state->job.judged &&
           state->job.judged - open->opened <= ABSORBING_STEPS &&
           open->subject.b < size_of_party(state, track->party) && began_with_party(state, track);
}

void cw_hear_cases(const cw_court *court)
{
    CW_EACH (cw_track, track, &court->state->tracks.items) {
        if (!cw_is_convicted(court->state, court->catalog, track) &&
            !has_outgrown(court->state, track))
            continue;
        if (track->party == CW_NULL)
            convict(court, track);
        else
            convict_party(court, track);
    }
    if (court->state->open.count)
        update_cases(court);
}
