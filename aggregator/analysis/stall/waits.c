/* The meetings that ranks wait in, and where every other member of each one is. */
#include <stdlib.h>

#include "aggregator/analysis/match.h"
#include "aggregator/analysis/stall/posted.h"
#include "common/memory.h"
#include "proto/op_types.h"

/* The first ones of a group are what blocks it. The limit keeps the graph linear in the ranks even
 * if each is at another position. */
enum {
    MOST_MEETINGS_OF_A_GROUP = 64
};

static cw_symbol type_symbol(cw_op_type type)
{
    return cw_symbol_of(cw_op_type_name(type));
}

static cw_open_meeting meeting_of(const cw_op *op, int64_t position)
{
    cw_open_meeting meeting = {op->group, cw_sequence_key_of(op).type, CW_NULL, CW_NULL, position,
                               op};
    if (!cw_op_is_paired(op))
        return meeting;
    cw_op_type type = cw_op_type_of(op->type);
    bool receives = type == CW_RECV || (type != CW_SEND && op->peer < op->rank);
    meeting.type = type == CW_RECV ? type_symbol(CW_SEND) : op->type;
    meeting.sender = receives ? op->peer : op->rank;
    meeting.receiver = receives ? op->rank : op->peer;
    return meeting;
}

static void call_meeting(cw_scene *scene, const cw_op *op, int64_t position)
{
    cw_open_meeting wanted = meeting_of(op, position);
    bool added;
    cw_open_meeting *meeting = cw_map_insert(&scene->meetings, &wanted, &added);
    if (added || op->rank < meeting->op->rank)
        *meeting = wanted;
}

/* A dump may show as finished a collective that failed because its members disagreed. */
static void call_last_meetings(cw_scene *scene)
{
    CW_EACH (const cw_sequence, sequence, &scene->tail->sequences.items) {
        const cw_op *last = cw_sequence_find(sequence, sequence->entered);
        if (last && !cw_op_is_paired(last) && !cw_party_is_unknown(cw_party_of(scene, last->rank)))
            call_meeting(scene, last, sequence->entered);
    }
}

static void keep_first_meetings(cw_map *meetings)
{
    cw_map_sort(meetings);
    size_t kept = 0, run = 0;
    cw_symbol group = CW_NULL;
    CW_EACH (const cw_open_meeting, meeting, &meetings->items) {
        run = meeting->group == group ? run : 0;
        group = meeting->group;
        if (cw_op_is_paired(meeting->op) || run++ < MOST_MEETINGS_OF_A_GROUP)
            *CW_AT(&meetings->items, cw_open_meeting, kept++) = *meeting;
    }
    meetings->items.count = kept;
    cw_map_reindex(meetings);
}

static void call_meetings(cw_scene *scene)
{
    CW_EACH (const cw_posted_op, posted, &scene->posted.items) {
        cw_party *party = cw_party_of(scene, posted->op->rank);
        if (!cw_may_wait_in(scene, party, posted->op))
            continue;
        party->waits++;
        party->firm_waits += !cw_is_overtaken(party, posted->op);
        call_meeting(scene, posted->op, posted->position);
    }
    if (scene->is_dump)
        call_last_meetings(scene);
    keep_first_meetings(&scene->meetings);
}

/* A dump of pending operations alone cannot name the groups in which its rank has none. The rank
 * is past the meeting if it has a count that fits there, and none that stops just short. */
static bool has_unnamed_end(const cw_scene *scene, const cw_party *party,
                            const cw_open_meeting *meeting)
{
    cw_sequence_key key = cw_sequence_key_of(meeting->op);
    int64_t furthest = ((const cw_sequence *)cw_map_find(&scene->tail->sequences, &key))->entered;
    bool fits = false;
    CW_EACH (const int64_t, end, &party->seen->unnamed_ends) {
        if (*end == meeting->position - 1)
            return false;
        fits |= *end >= meeting->position && *end <= furthest;
    }
    /* Small counts are shared by many groups, so a first collective proves nothing. */
    return fits && meeting->position > 1;
}

static cw_seat_state state_in_collective(const cw_scene *scene, const cw_seat *seat,
                                         cw_sequence_key key)
{
    const cw_open_meeting *meeting = seat->meeting;
    if (!cw_is_numbered(meeting->op))
        return CW_SEAT_ABSENT;
    const cw_sequence *sequence = cw_map_find(&scene->tail->sequences, &key);
    int64_t before = scene->is_dump ? meeting->position - 1 : meeting->op->order;
    if (sequence) {
        bool counted = before != CW_NULL && sequence->enqueued > before;
        if (!counted && sequence->entered < meeting->position)
            return CW_SEAT_ABSENT;
        /* The list of what is pending may be too short for all of it. */
        bool is_unlisted = counted && sequence->completed <= before &&
                           !cw_sequence_find(sequence, meeting->position);
        return is_unlisted ? CW_SEAT_PENDING : CW_SEAT_FINISHED;
    }
    if (scene->is_dump)
        return has_unnamed_end(scene, seat->party, meeting) ? CW_SEAT_FINISHED : CW_SEAT_ABSENT;
    /* It took part in the group's earlier collectives, so this group is not recorded on it. */
    const cw_membership *member =
        cw_catalog_find_membership(scene->tail->catalog, key.group, key.rank);
    bool is_unwatched = !seat->party->seen->has_state && member && member->op_origin == CW_NULL &&
                        cw_scene_frontier(scene, key) != CW_NULL;
    return is_unwatched ? CW_SEAT_UNKNOWN : CW_SEAT_ABSENT;
}

static cw_seat_state state_in_message(const cw_scene *scene, const cw_seat *seat,
                                      cw_sequence_key key)
{
    const cw_sequence *sequence = cw_map_find(&scene->tail->sequences, &key);
    if (sequence && cw_is_numbered(seat->meeting->op) &&
        sequence->entered >= seat->meeting->position)
        return CW_SEAT_FINISHED;
    int64_t covers = cw_catalog_process(scene->tail->catalog, key.rank).covers;
    return covers == CW_NULL || covers & CW_COVERS_P2P ? CW_SEAT_ABSENT : CW_SEAT_UNKNOWN;
}

static bool has_lost_since_last(const cw_scene *scene, const cw_party *party, cw_sequence_key key)
{
    if (party->lost_until_ns == CW_NULL)
        return false;
    const cw_sequence *sequence = cw_map_find(&scene->tail->sequences, &key);
    const cw_op *last = sequence ? cw_sequence_find(sequence, sequence->entered) : NULL;
    return !last || last->start_ns <= party->lost_until_ns;
}

static void add_seat(cw_scene *scene, cw_open_meeting *meeting, cw_sequence_key key)
{
    cw_party *party = cw_party_of(scene, key.rank);
    cw_seat *seat = &meeting->seats[meeting->seat_count++];
    *seat = (cw_seat){party, meeting, CW_SEAT_UNKNOWN, .next = party->seats};
    party->seats = seat;
    if (!cw_party_is_unknown(party)) {
        seat->op = cw_find_posted(scene, key, meeting->position);
        seat->state = seat->op                       ? CW_SEAT_PENDING
                      : cw_op_is_paired(meeting->op) ? state_in_message(scene, seat, key)
                                                     : state_in_collective(scene, seat, key);
    }
    seat->may_be_lost = seat->state == CW_SEAT_ABSENT && has_lost_since_last(scene, party, key);
    if (seat->state == CW_SEAT_FINISHED) {
        seat->op = cw_sequence_find(cw_map_find(&scene->tail->sequences, &key), meeting->position);
        meeting->may_have_failed |= seat->op && !cw_op_proves_arrival(seat->op);
    }
    if (seat->op && seat->state == CW_SEAT_PENDING) {
        seat->waits = cw_may_wait_in(scene, party, seat->op);
        seat->is_overtaken = cw_is_overtaken(party, seat->op);
        meeting->is_held |= cw_party_was_stopped_early(party);
        meeting->started += !cw_has_flag(seat->op->flags, CW_NOT_STARTED);
    }
    meeting->in_state[seat->state]++;
    meeting->waiting += seat->waits;
    meeting->firmly_waiting += seat->waits && !seat->is_overtaken;
}

static void seat_pair(cw_scene *scene, cw_open_meeting *meeting)
{
    bool is_send = cw_op_type_of(meeting->type) == CW_SEND;
    cw_sequence_key ends[] = {{meeting->sender, meeting->group, meeting->type, meeting->receiver},
                              {meeting->receiver, meeting->group,
                               is_send ? type_symbol(CW_RECV) : meeting->type, meeting->sender}};
    for (size_t i = 0; i < CW_COUNT(ends); i++) {
        if (ends[i].rank == CW_NULL)
            meeting->in_state[CW_SEAT_UNKNOWN]++;
        else
            add_seat(scene, meeting, ends[i]);
    }
}

static const cw_group *group_of(const cw_scene *scene, const cw_open_meeting *meeting)
{
    static const cw_group undeclared = {0};
    const cw_group *group = cw_map_find(&scene->tail->catalog->groups, &meeting->group);
    return group ? group : &undeclared;
}

static void seat_group(cw_scene *scene, cw_open_meeting *meeting)
{
    const cw_group *group = group_of(scene, meeting);
    cw_array ranks = {0};
    CW_EACH (const int64_t, rank, &group->members)
        *CW_PUSH(&ranks, int64_t) = *rank;
    cw_array_sort(&ranks, sizeof(int64_t), cw_by_integer);
    CW_EACH (const int64_t, rank, &ranks)
        add_seat(scene, meeting, (cw_sequence_key){*rank, meeting->group, meeting->type, CW_NULL});
    meeting->in_state[CW_SEAT_UNKNOWN] += (size_t)cw_max(0, group->size - (int64_t)ranks.count);
    cw_array_free(&ranks);
}

static void seat_everybody(cw_scene *scene)
{
    size_t count = 1;
    CW_EACH (const cw_open_meeting, meeting, &scene->meetings.items)
        count += cw_op_is_paired(meeting->op) ? 2 : group_of(scene, meeting)->members.count;
    cw_seat *next = scene->seats = cw_resize(NULL, count, sizeof(cw_seat));
    CW_EACH (cw_open_meeting, meeting, &scene->meetings.items) {
        meeting->seats = next;
        (cw_op_is_paired(meeting->op) ? seat_pair : seat_group)(scene, meeting);
        next += meeting->seat_count;
    }
}

/* Some libraries learn that an operation has ended only when they are asked, and a file may have
 * lost the record that says so. Either way the rank went on if it has begun another since. */
static bool went_on_from(const cw_seat *seat)
{
    const cw_party *party = seat->party;
    const cw_op *op = seat->op, *newest = party->newest;
    if (seat->is_overtaken)
        return true;
    /* Its source may have lost its end, and no other member is left in it. */
    if (cw_has_flag(op->flags, CW_END_UNOBSERVED) && seat->meeting->in_state[CW_SEAT_PENDING] == 1)
        return true;
    if (newest->start_ns <= op->start_ns || cw_has_flag(newest->flags, CW_NOT_STARTED))
        return false;
    return op->outside_ns != CW_NULL || party->lost_until_ns >= op->start_ns;
}

static void release_finished(cw_open_meeting *meeting)
{
    if (!meeting->in_state[CW_SEAT_FINISHED] || meeting->in_state[CW_SEAT_ABSENT])
        return;
    for (cw_seat *seat = meeting->seats; seat < meeting->seats + meeting->seat_count; seat++) {
        if (!seat->waits || !went_on_from(seat))
            continue;
        seat->party->waits--;
        seat->party->firm_waits -= !seat->is_overtaken;
        seat->waits = false;
        seat->state = CW_SEAT_FINISHED;
        meeting->waiting--;
        meeting->firmly_waiting -= !seat->is_overtaken;
        meeting->in_state[CW_SEAT_PENDING]--;
        meeting->in_state[CW_SEAT_FINISHED]++;
    }
}

/* A file may lack the ends of a rank's last calls. A device that is stuck in them soon keeps
 * another rank waiting. */
static bool may_only_lack_ends(const cw_party *party)
{
    for (const cw_seat *seat = party->seats; seat; seat = seat->next) {
        const size_t *count = seat->meeting->in_state;
        if (seat->waits && (!count[CW_SEAT_FINISHED] || count[CW_SEAT_ABSENT]))
            return false;
    }
    return !party->seen->has_state;
}

/* Messages that a rank posted and went on from may never be meant to arrive. */
static bool shows_a_stall(const cw_party *party)
{
    return party->waits && !may_only_lack_ends(party) &&
           (party->firm_waits || !cw_op_is_paired(party->newest) ||
            cw_has_flag(party->seen->beat.flags, CW_INSIDE_LIBRARY));
}

/* If so, the movement of a rank that has no seat cannot end any wait. */
static bool knows_who_is_awaited(const cw_scene *scene)
{
    CW_EACH (const cw_open_meeting, meeting, &scene->meetings.items) {
        if (meeting->waiting && !meeting->in_state[CW_SEAT_ABSENT])
            return false;
    }
    return true;
}

/* Only time in which a rank was *seen* waiting counts, so no outage of ours makes a stall. */
static void measure_stall(cw_scene *scene)
{
    bool only_seated = knows_who_is_awaited(scene);
    int64_t waited_ns = CW_NULL, still_ns = CW_NULL;
    CW_EACH (const cw_party, party, &scene->parties.items) {
        if (shows_a_stall(party))
            waited_ns = cw_max(waited_ns, party->quiet_ns);
        if (party->seen && party->quiet_ns != CW_NULL && party->presence != CW_OUTDATED &&
            (party->seats || !only_seated))
            still_ns = cw_min(still_ns, cw_sum(party->quiet_ns, party->silent_ns));
    }
    if (waited_ns != CW_NULL && !scene->is_dump)
        scene->stalled_ns = cw_min(waited_ns, still_ns);
}

void cw_scene_add_waits(cw_scene *scene)
{
    scene->meetings = CW_MAP(cw_open_meeting, 5);
    cw_scene_post(scene);
    call_meetings(scene);
    seat_everybody(scene);
    CW_EACH (cw_open_meeting, meeting, &scene->meetings.items)
        release_finished(meeting);
    measure_stall(scene);
}

void cw_scene_free(cw_scene *scene)
{
    cw_map_free(&scene->parties);
    cw_map_free(&scene->meetings);
    cw_map_free(&scene->posted);
    cw_map_free(&scene->frontiers);
    free(scene->seats);
}
