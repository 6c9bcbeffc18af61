/* The order of the rules, and those that need no more than a look at each rank's seats. */
#include "aggregator/analysis/stall/causes.h"

#include "aggregator/analysis/match.h"

static bool is_awaited(const cw_party *party, bool firmly, bool even_if_pending)
{
    for (const cw_seat *seat = party->seats; seat; seat = seat->next) {
        bool is_missed =
            seat->state == CW_SEAT_PENDING ? even_if_pending : seat->state != CW_SEAT_FINISHED;
        size_t waiters = firmly ? seat->meeting->firmly_waiting : seat->meeting->waiting;
        if (is_missed && waiters > (seat->waits && !(firmly && seat->is_overtaken)))
            return true;
    }
    return false;
}

/* No member can finish before all have done their part, so its own device has yet to notice. One
 * broken transfer can also leave most members behind, and then they are not to blame. */
static bool others_have_finished(const cw_seat *seat)
{
    const size_t *count = seat->meeting->in_state;
    return cw_op_proves_arrival(seat->op) && !seat->meeting->may_have_failed &&
           !count[CW_SEAT_ABSENT] &&
           count[CW_SEAT_FINISHED] >= count[CW_SEAT_PENDING] + 2 * count[CW_SEAT_UNKNOWN];
}

/* Nothing of the library's is ahead of it, so the device is stuck in other work. */
static bool never_started(const cw_seat *seat)
{
    return seat->op == seat->party->oldest && cw_has_flag(seat->op->flags, CW_NOT_STARTED) &&
           seat->meeting->started;
}

/* The earliest that shows its device to be stuck, or NULL. */
static const cw_seat *stuck_seat(const cw_party *party)
{
    const cw_seat *first = NULL;
    for (const cw_seat *seat = party->seats; seat; seat = seat->next) {
        if (seat->waits && (others_have_finished(seat) || never_started(seat)) &&
            (!first || seat->op->start_ns < first->op->start_ns))
            first = seat;
    }
    return first;
}

static cw_fault fault_of(const cw_party *party, bool firmly)
{
    if (cw_party_is_unknown(party) || party->presence == CW_LEFT)
        return CW_NO_FAULT;
    if (party->presence == CW_HELD && (!firmly || cw_party_was_stopped_early(party)))
        return is_awaited(party, false, true) ? CW_IS_STOPPED : CW_NO_FAULT;
    /* One that went early in the stall is for the rule of deaths to name, or for none. */
    if ((party->presence == CW_DEAD || party->presence == CW_CEASED) &&
        party->silent_ns > party->quiet_ns)
        return CW_NO_FAULT;
    if (party->waits)
        return stuck_seat(party) ? CW_DEVICE_STUCK : CW_NO_FAULT;
    if (cw_has_flag(party->seen->beat.flags, CW_INSIDE_LIBRARY))
        return !firmly && is_awaited(party, false, false) ? CW_IN_OTHER_CALL : CW_NO_FAULT;
    if (is_awaited(party, firmly, false))
        return CW_NEVER_CAME;
    return cw_party_is_outside(party) && is_awaited(party, firmly, true) ? CW_NEVER_WAITED
                                                                         : CW_NO_FAULT;
}

/* `firmly` leaves out ranks that may be victims: those stopped late, those in a call that is not
 * recorded, and those awaited only by ranks that have gone on since. */
static bool find_hold_up(cw_scene *scene, bool firmly, cw_verdict *verdict)
{
    CW_EACH (cw_party, party, &scene->parties.items) {
        party->fault = fault_of(party, firmly);
        if (party->fault) {
            verdict->cause = CW_CAUSE_HOLD_UP;
            verdict->accuses = true;
        }
        if (party->fault == CW_DEVICE_STUCK && !verdict->blocked)
            verdict->blocked = stuck_seat(party)->meeting;
    }
    if (verdict->cause && !firmly)
        verdict->confidence = CW_MEDIUM_CONFIDENCE;
    return verdict->cause != CW_NO_CAUSE;
}

static bool mark_awaited(cw_scene *scene, cw_fault fault)
{
    bool found = false;
    CW_EACH (cw_party, party, &scene->parties.items) {
        bool fits =
            fault == CW_LEFT_EARLY ? party->presence == CW_LEFT : cw_party_is_unknown(party);
        if (fits && is_awaited(party, false, false)) {
            party->fault = fault;
            found = true;
        }
    }
    return found;
}

static bool find_missing(cw_scene *scene, cw_verdict *verdict)
{
    if (mark_awaited(scene, CW_LEFT_EARLY)) {
        verdict->cause = CW_CAUSE_EXIT;
    } else if (mark_awaited(scene, CW_IS_UNKNOWN)) {
        verdict->cause = CW_CAUSE_UNSEEN;
        verdict->confidence = CW_LOW_CONFIDENCE;
    }
    return verdict->cause != CW_NO_CAUSE;
}

/* A root or a sender can finish early, so this counts only where nothing else explains a stall. */
static bool is_left_alone(const cw_party *party)
{
    for (const cw_seat *seat = party->seats; seat; seat = seat->next) {
        const size_t *count = seat->meeting->in_state;
        if (seat->waits && seat->op == party->oldest)
            return seat->op->outside_ns == CW_NULL && count[CW_SEAT_PENDING] == 1 &&
                   count[CW_SEAT_FINISHED] && !count[CW_SEAT_ABSENT] && !count[CW_SEAT_UNKNOWN];
    }
    return false;
}

static bool find_left_alone(cw_scene *scene, cw_verdict *verdict)
{
    CW_EACH (cw_party, party, &scene->parties.items) {
        if (is_left_alone(party) && is_awaited(party, true, true)) {
            party->fault = CW_DEVICE_STUCK;
            verdict->cause = CW_CAUSE_HOLD_UP;
            verdict->accuses = true;
            verdict->confidence = CW_LOW_CONFIDENCE;
        }
    }
    return verdict->cause != CW_NO_CAUSE;
}

/* How well a meeting stands for the stall, from the weightiest figure on. */
typedef struct {
    bool is_firm;
    bool misses_no_victim; /* So it is where the trouble began, and not where it spread to. */
    int64_t wait_ns;       /* CW_NULL if it does not stand for it at all. */
} standing;

static standing standing_of(const cw_open_meeting *meeting, bool needs_fault)
{
    standing found = {meeting->firmly_waiting > 0, true, CW_NULL};
    bool has_fault = false;
    for (size_t i = 0; i < meeting->seat_count; i++) {
        const cw_seat *seat = &meeting->seats[i];
        has_fault |= seat->party->fault && seat->state != CW_SEAT_FINISHED;
        found.misses_no_victim &= seat->party->fault || seat->state != CW_SEAT_ABSENT;
        if (seat->waits)
            found.wait_ns = cw_max(found.wait_ns, cw_seat_waited(seat));
    }
    if (needs_fault ? !has_fault : !found.misses_no_victim)
        found.wait_ns = CW_NULL;
    return found;
}

static bool stands_better(standing a, standing b)
{
    if (a.wait_ns == CW_NULL || b.wait_ns == CW_NULL)
        return a.wait_ns != CW_NULL;
    if (a.is_firm != b.is_firm)
        return a.is_firm;
    return a.misses_no_victim != b.misses_no_victim ? a.misses_no_victim : a.wait_ns > b.wait_ns;
}

/* Of those that wait for a rank with a fault, or else for nobody. */
static const cw_open_meeting *first_blocked(const cw_scene *scene, bool needs_fault)
{
    const cw_open_meeting *first = NULL;
    standing best = {.wait_ns = CW_NULL};
    CW_EACH (const cw_open_meeting, meeting, &scene->meetings.items) {
        standing each = standing_of(meeting, needs_fault);
        if (stands_better(each, best)) {
            first = meeting;
            best = each;
        }
    }
    return first;
}

static void find_stuck_transfer(const cw_scene *scene, cw_verdict *verdict)
{
    verdict->blocked = first_blocked(scene, false);
    if (!verdict->blocked)
        return;
    bool is_complete = !verdict->blocked->in_state[CW_SEAT_UNKNOWN];
    verdict->cause = is_complete ? CW_CAUSE_TRANSFER : CW_CAUSE_UNSEEN;
    verdict->confidence = is_complete ? CW_MEDIUM_CONFIDENCE : CW_LOW_CONFIDENCE;
}

static bool has_outdated_party(const cw_scene *scene)
{
    CW_EACH (const cw_party, party, &scene->parties.items) {
        if (party->presence == CW_OUTDATED)
            return true;
    }
    return false;
}

static void find_cause_of_stall(cw_scene *scene, cw_verdict *verdict)
{
    if (find_hold_up(scene, true, verdict) || cw_find_death(scene, true, verdict) ||
        cw_find_mismatch(scene, true, verdict) || find_hold_up(scene, false, verdict) ||
        cw_find_cycle(scene, verdict) || find_missing(scene, verdict) ||
        find_left_alone(scene, verdict))
        return;
    find_stuck_transfer(scene, verdict);
}

cw_verdict cw_find_cause(cw_scene *scene, int64_t shortest_ns)
{
    cw_verdict verdict = {.confidence = CW_HIGH_CONFIDENCE, .outlived_ns = CW_NULL};
    /* Dumps of different moments show a job that was moving. */
    bool stands_still =
        scene->is_dump ? !has_outdated_party(scene) : scene->stalled_ns >= shortest_ns;
    if (!cw_find_mismatch(scene, false, &verdict) && !cw_find_death(scene, false, &verdict) &&
        stands_still)
        find_cause_of_stall(scene, &verdict);
    if (verdict.cause && !verdict.blocked)
        verdict.blocked = first_blocked(scene, true);
    return verdict;
}
