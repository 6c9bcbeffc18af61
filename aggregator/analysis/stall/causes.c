/* The order of the rules, and those that need no more than a look at each rank's seats. */
#include "aggregator/analysis/stall/causes.h"

#include "aggregator/analysis/match.h"

static bool is_awaited(const cw_party *party, bool firmly, bool even_if_pending)
{
    for (const cw_seat *seat = party->seats; seat; seat = seat->next) {
        bool is_missed =
            seat->state == CW_SEAT_PENDING ? even_if_pending : seat->state != CW_SEAT_FINISHED;
        size_t waiters = firmly ? seat->meeting->firmly_waiting : seat->meeting->waiting;
        if (is_missed && !(firmly && seat->may_be_lost) &&
            waiters > (seat->waits && !(firmly && seat->is_overtaken)))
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
           !seat->meeting->is_held && !count[CW_SEAT_ABSENT] &&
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
 * recorded, those whose call may be among their lost records, and those awaited only by ranks that
 * have gone on since. */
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
    bool has_started;      /* One that is only queued has been so for longer, but waits behind. */
    const cw_seat *first;  /* The first to wait; NULL if it does not stand for it at all. */
} standing;

/* Ranks are last heard at different moments, so the lengths of their waits are only a fallback. */
static bool waited_first(const cw_seat *a, const cw_seat *b)
{
    if (a->party->clock != b->party->clock)
        return cw_seat_waited(a) > cw_seat_waited(b);
    return cw_sum(a->op->start_ns, a->party->offset_ns) <
           cw_sum(b->op->start_ns, b->party->offset_ns);
}

static standing standing_of(const cw_open_meeting *meeting, bool needs_fault)
{
    standing found = {meeting->firmly_waiting > 0, true, meeting->started > 0, NULL};
    bool has_fault = false;
    for (size_t i = 0; i < meeting->seat_count; i++) {
        const cw_seat *seat = &meeting->seats[i];
        has_fault |= seat->party->fault && seat->state != CW_SEAT_FINISHED;
        found.misses_no_victim &= seat->party->fault || seat->state != CW_SEAT_ABSENT;
        if (seat->waits && (!found.first || waited_first(seat, found.first)))
            found.first = seat;
    }
    if (needs_fault ? !has_fault : !found.misses_no_victim)
        found.first = NULL;
    return found;
}

static bool stands_better(standing a, standing b)
{
    if (!a.first || !b.first)
        return a.first != NULL;
    if (a.is_firm != b.is_firm)
        return a.is_firm;
    if (a.misses_no_victim != b.misses_no_victim)
        return a.misses_no_victim;
    return a.has_started != b.has_started ? a.has_started : waited_first(a.first, b.first);
}

/* Of those that wait for a rank with a fault, or else for nobody. */
static const cw_open_meeting *first_blocked(const cw_scene *scene, bool needs_fault)
{
    const cw_open_meeting *first = NULL;
    standing best = {0};
    CW_EACH (const cw_open_meeting, meeting, &scene->meetings.items) {
        standing each = standing_of(meeting, needs_fault);
        if (stands_better(each, best)) {
            first = meeting;
            best = each;
        }
    }
    return first;
}

/* Where a group does not state its size, one that never came may have left no trace in it. */
static bool has_all_members(const cw_scene *scene, const cw_open_meeting *meeting)
{
    if (meeting->in_state[CW_SEAT_UNKNOWN])
        return false;
    const cw_group *group = cw_map_find(&scene->tail->catalog->groups, &meeting->group);
    return cw_op_is_paired(meeting->op) || (group && group->states_size) ||
           (meeting->seat_count > 1 && !scene->is_dump);
}

static void find_stuck_transfer(const cw_scene *scene, cw_verdict *verdict)
{
    verdict->blocked = first_blocked(scene, false);
    if (!verdict->blocked)
        return;
    bool is_complete = has_all_members(scene, verdict->blocked);
    verdict->cause = is_complete ? CW_CAUSE_TRANSFER : CW_CAUSE_UNSEEN;
    verdict->confidence = is_complete ? CW_MEDIUM_CONFIDENCE : CW_LOW_CONFIDENCE;
}

static bool waits_for_absentee(const cw_party *party)
{
    for (const cw_seat *seat = party->seats; seat; seat = seat->next) {
        if (seat->waits && seat->meeting->in_state[CW_SEAT_ABSENT])
            return true;
    }
    return false;
}

/* Beside other culprits, a rank that fell silent is one too, unless it was their victim then or has
 * no heartbeats to miss. */
static void add_ceased(cw_scene *scene, cw_verdict *verdict)
{
    cw_verdict death = {0};
    if (!cw_find_death(scene, true, &death))
        return;
    CW_EACH (cw_party, party, &scene->parties.items) {
        if (party->fault != CW_DIED_FIRST)
            continue;
        if (!death.accuses || party->seen->beat.start_ns == CW_NULL || waits_for_absentee(party))
            party->fault = CW_NO_FAULT;
        else
            verdict->confidence = CW_MEDIUM_CONFIDENCE;
    }
}

static void find_cause_of_stall(cw_scene *scene, cw_verdict *verdict)
{
    if (find_hold_up(scene, true, verdict)) {
        add_ceased(scene, verdict);
        return;
    }
    if (cw_find_death(scene, true, verdict) || cw_find_mismatch(scene, true, verdict) ||
        find_hold_up(scene, false, verdict) || cw_find_cycle(scene, verdict) ||
        find_missing(scene, verdict) || find_left_alone(scene, verdict))
        return;
    find_stuck_transfer(scene, verdict);
}

cw_verdict cw_find_cause(cw_scene *scene, int64_t shortest_ns)
{
    cw_verdict verdict = {.confidence = CW_HIGH_CONFIDENCE, .outlived_ns = CW_NULL};
    bool stands_still =
        scene->is_dump ? !cw_dumps_show_motion(scene) : scene->stalled_ns >= shortest_ns;
    if (!cw_find_mismatch(scene, false, &verdict) && !cw_find_death(scene, false, &verdict) &&
        stands_still)
        find_cause_of_stall(scene, &verdict);
    if (verdict.cause && !verdict.blocked)
        verdict.blocked = first_blocked(scene, true);
    return verdict;
}
