/* Which pending operations count, and where every other member of each one is. */
#include <stdlib.h>

#include "aggregator/analysis/match.h"
#include "aggregator/analysis/stall/scene.h"
#include "common/memory.h"
#include "proto/op_types.h"

/* Without step marks: how long a rank goes on past an operation before it is taken not to need it.
 */
#define ASSUMED_STEP_NS (30 * CW_SECOND)

/* The first ones of a group are what blocks it. The limit keeps the graph linear in the ranks even
 * if each is at another position. */
enum {
    MOST_MEETINGS_OF_A_GROUP = 64
};

typedef struct {
    cw_track_key track;
    int64_t position;
    const cw_op *op;
} posted_op;

typedef struct {
    cw_track_key track;
    int64_t count;
} track_count;

static cw_party *party_of(const cw_scene *scene, int64_t rank)
{
    return cw_map_find(&scene->parties, &rank);
}

static int64_t issued_ns(const cw_op *op)
{
    return cw_or(op->enqueue_ns, op->start_ns);
}

static int by_issue(const void *left, const void *right)
{
    const cw_op *a = *(const cw_op *const *)left, *b = *(const cw_op *const *)right;
    if (issued_ns(a) != issued_ns(b))
        return cw_compare(issued_ns(a), issued_ns(b));
    return cw_row_compare(cw_kind_schema(CW_OP), a, b, 0);
}

static bool is_overtaken(const cw_party *party, const cw_op *op)
{
    return party->seen->finished_start_ns > op->start_ns;
}

/* Such as a receive that is kept posted for a rare message. */
static bool is_standing(const cw_scene *scene, const cw_party *party, const cw_op *op)
{
    int64_t went_on_ns = cw_minus(party->seen->finished_start_ns, op->start_ns);
    return went_on_ns > cw_or(scene->step_ns, ASSUMED_STEP_NS);
}

/* The rank has said that it finished, or went on from something that the others have finished. */
static bool is_over(const cw_scene *scene, const cw_party *party, const cw_op *op)
{
    cw_track_key key = cw_track_key_of(op);
    int64_t position = cw_position_of(op);
    return cw_track_find(cw_map_find(&scene->tail->tracks, &key), position) ||
           (is_overtaken(party, op) && position <= cw_scene_frontier(scene, key));
}

static bool is_numbered(const cw_op *op)
{
    return !cw_has_flag(op->flags, CW_UNNUMBERED) && cw_op_type_of(op->type) != CW_BATCH_SEND_RECV;
}

/* Messages that have no common number are paired in the order in which they are pending. */
static void post(cw_scene *scene, const cw_op *op, cw_map *unnumbered)
{
    cw_party *party = party_of(scene, op->rank);
    if (cw_party_is_unknown(party) || party->presence == CW_LEFT || is_over(scene, party, op))
        return;
    posted_op posted = {cw_track_key_of(op), cw_position_of(op), op};
    if (!is_numbered(op))
        posted.position = ((track_count *)cw_map_insert(unnumbered, &posted.track, NULL))->count++;
    *(posted_op *)cw_map_insert(&scene->posted, &posted, NULL) = posted;
    if (is_standing(scene, party, op))
        return;
    party->oldest = party->oldest ? party->oldest : op;
    party->newest = op;
}

static void post_pending(cw_scene *scene)
{
    cw_array ops = {0};
    CW_EACH (const cw_op, op, &scene->tail->pending)
        *CW_PUSH(&ops, const cw_op *) = op;
    cw_array_sort(&ops, sizeof(const cw_op *), by_issue);
    cw_map unnumbered = CW_MAP(track_count, 4);
    CW_EACH (const cw_op *, op, &ops)
        post(scene, *op, &unnumbered);
    cw_map_free(&unnumbered);
    cw_array_free(&ops);
}

static void find_lossy(cw_scene *scene)
{
    CW_EACH (const cw_lost, lost, &scene->tail->catalog->losses.items) {
        cw_party *party = party_of(scene, lost->rank);
        if (lost->count <= 0 || !party || !party->seen ||
            (party->seen->has_state && !scene->is_dump))
            continue;
        party->may_lack_ops = true;
        if (!party->oldest && (party->presence == CW_PRESENT || party->presence == CW_CEASED))
            party->presence = CW_LOSSY;
    }
}

static bool may_wait_in(const cw_scene *scene, const cw_party *party, const cw_op *op)
{
    return !cw_party_was_stopped_early(party) &&
           !(cw_party_is_outside(party) && op->outside_ns != CW_NULL) &&
           !is_standing(scene, party, op);
}

static cw_symbol type_symbol(cw_op_type type)
{
    return cw_symbol_of(cw_op_type_name(type));
}

static cw_meeting meeting_of(const cw_op *op, int64_t position)
{
    cw_meeting meeting = {op->group, cw_track_key_of(op).type, CW_NULL, CW_NULL, position, op};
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
    cw_meeting wanted = meeting_of(op, position);
    bool added;
    cw_meeting *meeting = cw_map_insert(&scene->meetings, &wanted, &added);
    if (added || op->rank < meeting->op->rank)
        *meeting = wanted;
}

/* A dump may show as finished a collective that failed because its members disagreed. */
static void call_last_meetings(cw_scene *scene)
{
    CW_EACH (const cw_track, track, &scene->tail->tracks.items) {
        const cw_op *last = cw_track_find(track, track->entered);
        if (last && !cw_op_is_paired(last) && !cw_party_is_unknown(party_of(scene, last->rank)))
            call_meeting(scene, last, track->entered);
    }
}

static void keep_first_meetings(cw_map *meetings)
{
    cw_map_sort(meetings);
    size_t kept = 0, run = 0;
    cw_symbol group = CW_NULL;
    CW_EACH (const cw_meeting, meeting, &meetings->items) {
        run = meeting->group == group ? run : 0;
        group = meeting->group;
        if (cw_op_is_paired(meeting->op) || run++ < MOST_MEETINGS_OF_A_GROUP)
            *CW_AT(&meetings->items, cw_meeting, kept++) = *meeting;
    }
    meetings->items.count = kept;
    cw_map_reindex(meetings);
}

static void call_meetings(cw_scene *scene)
{
    CW_EACH (const posted_op, posted, &scene->posted.items) {
        cw_party *party = party_of(scene, posted->op->rank);
        if (!may_wait_in(scene, party, posted->op))
            continue;
        party->waits++;
        party->firm_waits += !is_overtaken(party, posted->op);
        call_meeting(scene, posted->op, posted->position);
    }
    if (scene->is_dump)
        call_last_meetings(scene);
    keep_first_meetings(&scene->meetings);
}

static const cw_op *find_posted(const cw_scene *scene, cw_track_key track, int64_t position)
{
    const posted_op *posted = cw_map_find(&scene->posted, &(posted_op){track, position});
    return posted ? posted->op : NULL;
}

/* A dump of pending operations alone cannot name the groups in which its rank has none. The rank
 * is past the meeting if it has a count that fits there, and none that stops just short. */
static bool has_unnamed_end(const cw_scene *scene, const cw_party *party, const cw_meeting *meeting)
{
    cw_track_key key = cw_track_key_of(meeting->op);
    int64_t furthest = ((const cw_track *)cw_map_find(&scene->tail->tracks, &key))->entered;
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
                                         cw_track_key key)
{
    const cw_meeting *meeting = seat->meeting;
    if (!is_numbered(meeting->op))
        return CW_SEAT_ABSENT;
    const cw_track *track = cw_map_find(&scene->tail->tracks, &key);
    int64_t before = scene->is_dump ? meeting->position - 1 : meeting->op->order;
    if (track) {
        bool counted = before != CW_NULL && track->enqueued > before;
        return counted || track->entered >= meeting->position ? CW_SEAT_FINISHED : CW_SEAT_ABSENT;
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

static cw_seat_state state_in_message(const cw_scene *scene, const cw_seat *seat, cw_track_key key)
{
    const cw_track *track = cw_map_find(&scene->tail->tracks, &key);
    if (track && is_numbered(seat->meeting->op) && track->entered >= seat->meeting->position)
        return CW_SEAT_FINISHED;
    int64_t covers = cw_catalog_process(scene->tail->catalog, key.rank).covers;
    return covers == CW_NULL || covers & CW_COVERS_P2P ? CW_SEAT_ABSENT : CW_SEAT_UNKNOWN;
}

static void add_seat(cw_scene *scene, cw_meeting *meeting, cw_track_key key)
{
    cw_party *party = party_of(scene, key.rank);
    cw_seat *seat = &meeting->seats[meeting->seat_count++];
    *seat = (cw_seat){party, meeting, CW_SEAT_UNKNOWN, .next = party->seats};
    party->seats = seat;
    if (!cw_party_is_unknown(party)) {
        seat->op = find_posted(scene, key, meeting->position);
        seat->state = seat->op                       ? CW_SEAT_PENDING
                      : cw_op_is_paired(meeting->op) ? state_in_message(scene, seat, key)
                                                     : state_in_collective(scene, seat, key);
    }
    if (seat->state == CW_SEAT_FINISHED)
        seat->op = cw_track_find(cw_map_find(&scene->tail->tracks, &key), meeting->position);
    if (seat->op && seat->state == CW_SEAT_PENDING) {
        seat->waits = may_wait_in(scene, party, seat->op);
        seat->is_overtaken = is_overtaken(party, seat->op);
        meeting->started += !cw_has_flag(seat->op->flags, CW_NOT_STARTED);
    }
    meeting->in_state[seat->state]++;
    meeting->waiting += seat->waits;
    meeting->firmly_waiting += seat->waits && !seat->is_overtaken;
}

static void seat_pair(cw_scene *scene, cw_meeting *meeting)
{
    bool is_send = cw_op_type_of(meeting->type) == CW_SEND;
    cw_track_key ends[] = {{meeting->sender, meeting->group, meeting->type, meeting->receiver},
                           {meeting->receiver, meeting->group,
                            is_send ? type_symbol(CW_RECV) : meeting->type, meeting->sender}};
    for (size_t i = 0; i < CW_COUNT(ends); i++) {
        if (ends[i].rank == CW_NULL)
            meeting->in_state[CW_SEAT_UNKNOWN]++;
        else
            add_seat(scene, meeting, ends[i]);
    }
}

static const cw_group *group_of(const cw_scene *scene, const cw_meeting *meeting)
{
    static const cw_group undeclared = {0};
    const cw_group *group = cw_map_find(&scene->tail->catalog->groups, &meeting->group);
    return group ? group : &undeclared;
}

static void seat_group(cw_scene *scene, cw_meeting *meeting)
{
    const cw_group *group = group_of(scene, meeting);
    cw_array ranks = {0};
    CW_EACH (const int64_t, rank, &group->members)
        *CW_PUSH(&ranks, int64_t) = *rank;
    cw_array_sort(&ranks, sizeof(int64_t), cw_by_integer);
    CW_EACH (const int64_t, rank, &ranks)
        add_seat(scene, meeting, (cw_track_key){*rank, meeting->group, meeting->type, CW_NULL});
    meeting->in_state[CW_SEAT_UNKNOWN] += (size_t)cw_max(0, group->size - (int64_t)ranks.count);
    cw_array_free(&ranks);
}

static void seat_everybody(cw_scene *scene)
{
    size_t count = 1;
    CW_EACH (const cw_meeting, meeting, &scene->meetings.items)
        count += cw_op_is_paired(meeting->op) ? 2 : group_of(scene, meeting)->members.count;
    cw_seat *next = scene->seats = cw_resize(NULL, count, sizeof(cw_seat));
    CW_EACH (cw_meeting, meeting, &scene->meetings.items) {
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
    if (newest->start_ns <= op->start_ns || cw_has_flag(newest->flags, CW_NOT_STARTED))
        return false;
    return op->outside_ns != CW_NULL || party->may_lack_ops;
}

static void release_finished(cw_meeting *meeting)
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

/* Only time in which a rank was *seen* waiting counts, so no outage of ours makes a stall. */
static void measure_stall(cw_scene *scene)
{
    int64_t waited_ns = CW_NULL, still_ns = CW_NULL;
    CW_EACH (const cw_party, party, &scene->parties.items) {
        if (party->waits)
            waited_ns = cw_max(waited_ns, party->quiet_ns);
        if (party->seen && party->quiet_ns != CW_NULL && party->presence != CW_OUTDATED)
            still_ns = cw_min(still_ns, cw_sum(party->quiet_ns, party->silent_ns));
    }
    scene->still_ns = still_ns;
    if (waited_ns != CW_NULL && !scene->is_dump)
        scene->stalled_ns = cw_min(waited_ns, still_ns);
}

void cw_scene_add_waits(cw_scene *scene)
{
    scene->posted = CW_MAP(posted_op, 5);
    scene->meetings = CW_MAP(cw_meeting, 5);
    post_pending(scene);
    find_lossy(scene);
    call_meetings(scene);
    seat_everybody(scene);
    CW_EACH (cw_meeting, meeting, &scene->meetings.items)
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
