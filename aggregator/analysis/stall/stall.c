#include "aggregator/analysis/stall/stall.h"

#include "aggregator/analysis/stall/words.h"

/* With what is in flight draining and the news travelling, an operator knows within two minutes. */
#define LONGEST_THRESHOLD_NS (100 * CW_SECOND)
/* For a job that is known to pause for nearly that long, or longer. */
#define UTMOST_THRESHOLD_NS (115 * CW_SECOND)
#define SHORTEST_THRESHOLD_NS (30 * CW_SECOND)
/* A shorter wait is no checkpoint, and so says nothing of how long one would take. */
#define CHECKPOINT_NS (10 * CW_SECOND)

enum {
    PATIENT_STEPS = 10,
    PATIENT_PAUSES = 3,
    MOST_HOPS = 32,
};

void cw_stall_find(cw_stall *stall, const cw_tail *tail, int64_t shortest_ns)
{
    cw_scene_add_parties(&stall->scene, tail);
    cw_scene_add_waits(&stall->scene);
    stall->verdict = cw_find_cause(&stall->scene, shortest_ns);
}

void cw_stall_free(cw_stall *stall)
{
    cw_scene_free(&stall->scene);
}

/* The victim that has waited longest in the blocked operation, or else any of its members. */
static const cw_seat *witness_seat(const cw_stall *stall)
{
    const cw_open_meeting *meeting = stall->verdict.blocked;
    const cw_seat *best = NULL;
    for (size_t i = 0; meeting && i < meeting->seat_count; i++) {
        const cw_seat *seat = &meeting->seats[i];
        if (!seat->op)
            continue;
        int order = !best ? 1
                          : cw_compare(seat->waits && !seat->party->fault,
                                       best->waits && !best->party->fault);
        if (order > 0 || (order == 0 && cw_seat_waited(seat) > cw_seat_waited(best)))
            best = seat;
    }
    return best;
}

/* A failure can end the job before anybody has come to wait. */
static const cw_party *witness_party(const cw_stall *stall, const cw_seat *seat)
{
    if (seat)
        return seat->party;
    CW_EACH (const cw_party, party, &stall->scene.parties.items) {
        if (party->fault == CW_DIED_FIRST && stall->verdict.cause == CW_CAUSE_DEATH)
            return party;
    }
    return NULL;
}

int64_t cw_stall_witness(const cw_stall *stall)
{
    const cw_party *party = witness_party(stall, witness_seat(stall));
    return party ? party->rank : CW_NULL;
}

bool cw_stall_moved_after(const cw_stall *stall, int64_t rank, int64_t time_ns)
{
    const cw_party *owner = cw_party_of(&stall->scene, rank);
    CW_EACH (const cw_party, party, &stall->scene.parties.items) {
        if (owner && party->seen && party->seen->moved_ns != CW_NULL &&
            cw_time_between(owner, time_ns, party, party->seen->moved_ns) > 0)
            return true;
    }
    return false;
}

static bool has_fault(const cw_scene *scene, cw_fault fault)
{
    CW_EACH (const cw_party, party, &scene->parties.items) {
        if (party->fault == fault)
            return true;
    }
    return false;
}

static bool has_fallen_over(const cw_scene *scene)
{
    CW_EACH (const cw_party, party, &scene->parties.items) {
        if (party->presence == CW_DEAD)
            return true;
    }
    return false;
}

/* A rank that writes a checkpoint looks just like one that will never come. */
static bool looks_like_a_pause(const cw_stall *stall)
{
    const cw_verdict *verdict = &stall->verdict;
    return !verdict->gave_up && !(verdict->cause == CW_CAUSE_MISMATCH && verdict->accuses) &&
           !has_fault(&stall->scene, CW_IS_STOPPED) && !has_fault(&stall->scene, CW_DEVICE_STUCK);
}

static int64_t times(int64_t factor, int64_t ns)
{
    return factor * cw_min(cw_or(ns, 0), LONGEST_THRESHOLD_NS);
}

int64_t cw_stall_threshold(const cw_stall *stall, cw_patience patience)
{
    cw_cause cause = stall->verdict.cause;
    if (stall->scene.is_dump || cause == CW_CAUSE_DEATH || stall->verdict.cannot_end ||
        (cause == CW_CAUSE_MISMATCH && has_fallen_over(&stall->scene)))
        return 0;
    if (patience.hang_after_ns)
        return patience.hang_after_ns;
    int64_t threshold_ns =
        cw_max(SHORTEST_THRESHOLD_NS, times(PATIENT_STEPS, stall->scene.step_ns));
    if (looks_like_a_pause(stall) && patience.pause_ns < CHECKPOINT_NS)
        return LONGEST_THRESHOLD_NS;
    if (looks_like_a_pause(stall) || stall->verdict.gave_up)
        threshold_ns = cw_max(threshold_ns, times(PATIENT_PAUSES, patience.pause_ns));
    if (looks_like_a_pause(stall) && patience.pause_ns > LONGEST_THRESHOLD_NS - CHECKPOINT_NS)
        return UTMOST_THRESHOLD_NS;
    return cw_min(threshold_ns, LONGEST_THRESHOLD_NS);
}

static cw_incident_kind kind_of(cw_cause cause)
{
    return cause == CW_CAUSE_MISMATCH ? CW_MISMATCH
           : cause == CW_CAUSE_DEATH  ? CW_DEAD_RANK
           : cause == CW_CAUSE_CYCLE  ? CW_DEADLOCK
                                      : CW_HANG;
}

static int64_t side_of(const cw_stall *stall)
{
    if (stall->verdict.cause == CW_CAUSE_TRANSFER)
        return CW_SIDE_NETWORK;
    if (!stall->verdict.accuses || stall->verdict.cause == CW_CAUSE_DEATH)
        return CW_NULL;
    return has_fault(&stall->scene, CW_DEVICE_STUCK) ? CW_SIDE_DEVICE : CW_SIDE_HOST;
}

static bool was_killed(const cw_stall *stall, const cw_party *party)
{
    return stall->verdict.cause == CW_CAUSE_DEATH && party->presence == CW_DEAD;
}

static void add_ranks(const cw_stall *stall, cw_incident *incident)
{
    const cw_scene *scene = &stall->scene;
    CW_EACH (const cw_party, party, &scene->parties.items) {
        if (party->fault && stall->verdict.accuses)
            cw_incident_blame_rank(incident, scene->tail->catalog, party->rank);
        else if ((party->waits || was_killed(stall, party)) && party->fault != CW_DIED_FIRST)
            cw_incident_add_victim(incident, party->rank);
    }
    incident->facts.job_ranks = (int64_t)scene->parties.items.count;
}

static void add_chain(const cw_scene *scene, const cw_array *hops, cw_incident *incident)
{
    const cw_seat *const *seats = hops->items;
    size_t first = hops->count / 2 > MOST_HOPS ? hops->count - 2 * (size_t)MOST_HOPS : 0;
    for (size_t i = first; i < hops->count; i += 2) {
        const cw_op *op = seats[i]->op;
        *CW_PUSH(&incident->chain, cw_wait_hop) =
            (cw_wait_hop){op->rank,  seats[i + 1]->party->rank,
                          op->group, op->type,
                          op->seq,   scene->is_dump ? CW_NULL : cw_seat_waited(seats[i])};
        cw_symbols_copy(&incident->symbols, &scene->tail->symbols, op->group);
        cw_symbols_copy(&incident->symbols, &scene->tail->symbols, op->type);
    }
}

/* A step's mark is written when it ends, so the one that hangs usually has none. */
static int64_t step_of(const cw_last_seen *seen, const cw_op *op)
{
    if (op->step != CW_NULL || seen->mark.step == CW_NULL)
        return cw_or(op->step, seen->beat.step);
    return op->start_ns >= seen->mark.end_ns ? cw_sum(seen->mark.step, 1) : seen->mark.step;
}

/* All are on the clock of one rank that waits. */
static void add_times(const cw_stall *stall, const cw_seat *witness, int64_t threshold_ns,
                      cw_incident_facts *facts)
{
    const cw_last_seen *seen = witness->party->seen;
    int64_t stalled_ns = stall->scene.stalled_ns;
    facts->seen_ns = seen->heard_ns;
    facts->onset_ns = cw_max(witness->op->start_ns, seen->moved_ns);
    if (stall->scene.is_dump)
        facts->onset_ns = witness->op->start_ns;
    facts->opened_ns = cw_min(cw_sum(facts->onset_ns, threshold_ns), facts->seen_ns);
    facts->onset_step = facts->opened_step = facts->seen_step = step_of(seen, witness->op);
    facts->affected_ns = facts->recoverable_ns = stalled_ns;
}

static void add_blocked(const cw_stall *stall, const cw_seat *witness, cw_incident *incident)
{
    incident->facts.group = witness->op->group;
    cw_symbols_copy(&incident->symbols, &stall->scene.tail->symbols, witness->op->group);
    cw_array hops = {0};
    if (stall->verdict.cause == CW_CAUSE_CYCLE)
        cw_trace_cycle(witness->meeting, &hops);
    else
        cw_trace_chain(&stall->scene, &hops);
    add_chain(&stall->scene, &hops, incident);
    cw_array_free(&hops);
}

static void add_time_of_death(const cw_last_seen *seen, cw_incident_facts *facts)
{
    facts->onset_ns = facts->opened_ns = facts->seen_ns = seen->heard_ns;
    facts->onset_step = facts->opened_step = facts->seen_step = seen->beat.step;
}

bool cw_stall_incident(const cw_stall *stall, cw_patience patience, cw_incident *incident)
{
    const cw_seat *witness = witness_seat(stall);
    const cw_party *party = witness_party(stall, witness);
    int64_t threshold_ns = cw_stall_threshold(stall, patience);
    if (!party || (threshold_ns && stall->scene.stalled_ns < threshold_ns))
        return false;
    cw_incident_init(incident, kind_of(stall->verdict.cause));
    incident->facts.confidence = stall->verdict.confidence;
    incident->facts.side = side_of(stall);
    add_ranks(stall, incident);
    if (witness) {
        add_times(stall, witness, threshold_ns, &incident->facts);
        add_blocked(stall, witness, incident);
    } else {
        add_time_of_death(party->seen, &incident->facts);
    }
    cw_word_stall(stall, witness, patience, incident);
    return true;
}
