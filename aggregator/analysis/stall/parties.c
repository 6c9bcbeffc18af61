/* What can be said of each rank: whether it lives, and whether what is known of it is current. */
#include <math.h>

#include "aggregator/analysis/match.h"
#include "aggregator/analysis/median.h"
#include "aggregator/analysis/stall/scene.h"
#include "proto/op_types.h"

/* How far apart two clocks may be when no shared operation ties them together. */
#define CLOCK_SPREAD_NS (60 * CW_SECOND)
#define SILENT_AFTER_NS (15 * CW_SECOND)
#define CEASED_AFTER_NS (10 * CW_SECOND)
#define ASSUMED_BEAT_NS (10 * CW_SECOND)

enum {
    MISSED_BEATS = 3,
    DOUBT_RESIDUALS = 3,
};

typedef struct {
    cw_symbol group;
    cw_symbol type;
    int64_t position;
    const cw_op *op; /* The lowest rank's record that shows it; NULL if only counters do. */
} frontier;

/* The rank that was heard last among those that share a clock. */
typedef struct {
    int64_t clock;
    const cw_party *party;
} last_voice;

static bool is_dumped(const cw_last_seen *seen)
{
    return cw_has_flag(seen->beat.flags, CW_DUMPED);
}

static void list_parties(cw_scene *scene)
{
    CW_EACH (const cw_last_seen, seen, &scene->tail->ranks.items) {
        if (seen->heard_ns != CW_NULL)
            ((cw_party *)cw_map_insert(&scene->parties, &seen->rank, NULL))->seen = seen;
        scene->is_dump |= is_dumped(seen);
    }
    CW_EACH (const cw_membership, member, &scene->tail->catalog->memberships.items)
        cw_map_insert(&scene->parties, &member->rank, NULL);
    CW_EACH (const cw_op, op, &scene->tail->pending) {
        if (op->peer != CW_NULL && cw_op_is_paired(op))
            cw_map_insert(&scene->parties, &op->peer, NULL);
    }
    cw_map_sort(&scene->parties);
}

/* A drift that was fitted to a few seconds must not be carried through a long stall, so each clock
 * keeps the offset that it had when its rank last moved. */
static void set_clocks(cw_scene *scene)
{
    cw_map clocks;
    cw_clocks_estimate(&scene->tail->samples, &clocks);
    CW_EACH (cw_party, party, &scene->parties.items) {
        cw_clock clock = cw_clock_of(&clocks, party->rank);
        party->clock = clock.reference;
        party->host = party->seen && party->seen->beat.moved_ns != CW_NULL
                          ? cw_catalog_process(scene->tail->catalog, party->rank).host
                          : CW_NULL;
        if (!party->seen)
            continue;
        const cw_last_seen *seen = party->seen;
        int64_t moved_ns = cw_or(seen->moved_ns, seen->heard_ns);
        party->offset_ns = cw_minus(cw_clock_line_at(&clock.line, moved_ns), moved_ns);
        party->doubt_ns = (int64_t)fmin(DOUBT_RESIDUALS * clock.residual_ns, CLOCK_SPREAD_NS);
        party->quiet_ns = cw_minus(seen->heard_ns, seen->moved_ns);
    }
    cw_map_free(&clocks);
}

static void note_losses(cw_scene *scene)
{
    CW_EACH (cw_party, party, &scene->parties.items)
        party->lost_until_ns = CW_NULL;
    CW_EACH (const cw_lost, lost, &scene->tail->catalog->losses.items) {
        cw_party *party = cw_party_of(scene, lost->rank);
        if (lost->count > 0 && party && party->seen && (!party->seen->has_state || scene->is_dump))
            party->lost_until_ns = cw_max(party->lost_until_ns, cw_or(lost->by_ns, INT64_MAX));
    }
}

static bool was_heard_after(const cw_party *party, const cw_party *other)
{
    return !other || cw_sum(party->seen->heard_ns, party->offset_ns) >
                         cw_sum(other->seen->heard_ns, other->offset_ns);
}

static int64_t heard_between(const cw_party *earlier, const cw_party *later)
{
    return cw_time_between(earlier, earlier->seen->heard_ns, later, later->seen->heard_ns);
}

static void measure_silence(cw_scene *scene)
{
    cw_map voices = CW_MAP(last_voice, 1);
    const cw_party *last = NULL;
    int64_t longest_quiet_ns = 0;
    CW_EACH (const cw_party, party, &scene->parties.items) {
        if (!party->seen)
            continue;
        last_voice *voice = cw_map_insert(&voices, &party->clock, NULL);
        voice->party = was_heard_after(party, voice->party) ? party : voice->party;
        last = was_heard_after(party, last) ? party : last;
        longest_quiet_ns = cw_max(longest_quiet_ns, party->quiet_ns);
    }
    CW_EACH (cw_party, party, &scene->parties.items) {
        if (!party->seen || !last)
            continue;
        const last_voice *voice = cw_map_find(&voices, &party->clock);
        /* Clocks that nothing ties may not even share an epoch, so durations must agree. */
        int64_t by_far_clock_ns =
            cw_min(heard_between(party, last), cw_minus(longest_quiet_ns, party->quiet_ns));
        party->silent_ns = cw_max(0, cw_max(heard_between(party, voice->party), by_far_clock_ns));
        party->silent_ns -= party->silent_ns % CW_SECOND; /* Finer would be the noise of the fit. */
    }
    cw_map_free(&voices);
}

static void advance(cw_scene *scene, const cw_sequence *sequence, int64_t position, const cw_op *op)
{
    bool added;
    frontier *front = cw_map_insert(&scene->frontiers, &sequence->key.group, &added);
    if (added || position > front->position ||
        (position == front->position && op && (!front->op || op->rank < front->op->rank))) {
        front->position = position;
        front->op = op;
    }
}

static void find_frontiers(cw_scene *scene)
{
    CW_EACH (const cw_sequence, sequence, &scene->tail->sequences.items) {
        CW_EACH (const cw_op, op, &sequence->recent) {
            /* One that may have ended in failure proves only that its rank got that far. */
            if (cw_op_type_synchronises(cw_op_type_of(op->type)) &&
                !cw_has_flag(op->flags, CW_UNNUMBERED))
                advance(scene, sequence, cw_position_of(op) - !cw_op_proves_arrival(op), op);
        }
        if (scene->is_dump && sequence->completed > CW_ROOT_LEAD)
            advance(scene, sequence, sequence->completed - CW_ROOT_LEAD, NULL);
    }
}

static bool has_ceased(const cw_party *party)
{
    if (party->seen->earlier_beat_ns == CW_NULL && party->silent_ns < party->quiet_ns)
        return false; /* A lone heartbeat that came well into the stall. */
    return party->silent_ns >= CEASED_AFTER_NS &&
           party->silent_ns / MISSED_BEATS >= cw_beat_interval(party);
}

static cw_presence presence_of(const cw_scene *scene, const cw_party *party)
{
    if (!party->seen)
        return CW_UNRECORDED;
    if (scene->is_dump)
        return is_dumped(party->seen) ? CW_PRESENT : CW_UNRECORDED;
    int64_t liveness = party->seen->beat.liveness;
    if (liveness == CW_EXITED || liveness == CW_DIED)
        return liveness == CW_EXITED ? CW_LEFT : CW_DEAD;
    if (liveness == CW_NULL)
        return has_ceased(party) ? CW_CEASED : CW_PRESENT;
    if (party->silent_ns >= SILENT_AFTER_NS)
        return CW_SILENT;
    return liveness == CW_STOPPED ? CW_HELD : CW_PRESENT;
}

/* If so its records have a hole in this sequence, and do not end there. */
static bool has_moved_past_frontier(const cw_scene *scene, const cw_party *party,
                                    cw_sequence_key key)
{
    const frontier *front = cw_map_find(&scene->frontiers, &key.group);
    return !scene->is_dump && front->op &&
           cw_time_between(cw_party_of(scene, front->op->rank), front->op->end_ns, party,
                           party->seen->moved_ns) > 0;
}

/* A live rank's operations may still be on their way, but its state is current. One operation that
 * is missing from a file is a lost line, or was never flushed, and does not date the others. */
static void find_outdated(cw_scene *scene)
{
    CW_EACH (const cw_sequence, sequence, &scene->tail->sequences.items) {
        cw_party *party = cw_party_of(scene, sequence->key.rank);
        if (!party || cw_party_is_unknown(party) || party->presence == CW_DEAD ||
            (party->seen->has_state && !scene->is_dump))
            continue;
        int64_t entered =
            scene->is_dump ? cw_max(sequence->entered, sequence->enqueued) : sequence->entered;
        int64_t lag = cw_minus(cw_scene_frontier(scene, sequence->key), entered);
        if (lag > !scene->is_dump && !has_moved_past_frontier(scene, party, sequence->key))
            party->presence = CW_OUTDATED;
    }
}

/* Where a dump has counters and no entry of a group, its count there is one of the unnamed. */
static void find_outdated_dumps(cw_scene *scene)
{
    CW_EACH (const cw_membership, member, &scene->tail->catalog->memberships.items) {
        cw_party *party = cw_party_of(scene, member->rank);
        if (party->presence != CW_PRESENT || !party->seen->has_state ||
            member->op_origin != CW_NULL)
            continue;
        int64_t most = 0;
        CW_EACH (const int64_t, end, &party->seen->unnamed_ends)
            most = cw_max(most, *end);
        if (cw_scene_frontier(
                scene, (cw_sequence_key){member->rank, member->group, CW_NULL, CW_NULL}) > most)
            party->presence = CW_OUTDATED;
    }
}

static int64_t typical_step(const cw_tail *tail)
{
    cw_array lengths = {0};
    CW_EACH (const cw_last_seen, seen, &tail->ranks.items) {
        if (seen->mark.end_ns != CW_NULL)
            *CW_PUSH(&lengths, double) = (double)(seen->mark.end_ns - seen->mark.start_ns);
    }
    double median = cw_lower_median(&lengths);
    cw_array_free(&lengths);
    return isnan(median) ? CW_NULL : (int64_t)fmin(median, (double)CW_MAX_TIME_NS);
}

void cw_scene_add_parties(cw_scene *scene, const cw_tail *tail)
{
    *scene = (cw_scene){.tail = tail,
                        .parties = CW_MAP(cw_party, 1),
                        .frontiers = CW_MAP(frontier, 2),
                        .step_ns = typical_step(tail),
                        .stalled_ns = CW_NULL};
    list_parties(scene);
    set_clocks(scene);
    note_losses(scene);
    measure_silence(scene);
    CW_EACH (cw_party, party, &scene->parties.items)
        party->presence = presence_of(scene, party);
    find_frontiers(scene);
    find_outdated(scene);
    if (scene->is_dump)
        find_outdated_dumps(scene);
}

bool cw_scene_has_ended(const cw_scene *scene)
{
    CW_EACH (const cw_party, party, &scene->parties.items) {
        if (party->presence == CW_PRESENT || party->presence == CW_HELD)
            return false;
    }
    return true;
}

int64_t cw_time_between(const cw_party *earlier, int64_t earlier_ns, const cw_party *later,
                        int64_t later_ns)
{
    if (earlier->clock != later->clock && earlier->host != CW_NULL && earlier->host == later->host)
        return cw_minus(later_ns, earlier_ns);
    int64_t doubt_ns = earlier == later                 ? 0
                       : earlier->clock == later->clock ? earlier->doubt_ns + later->doubt_ns
                                                        : CLOCK_SPREAD_NS;
    int64_t from_ns = cw_sum(cw_sum(earlier_ns, earlier->offset_ns), doubt_ns);
    return cw_minus(cw_sum(later_ns, later->offset_ns), from_ns);
}

int64_t cw_beat_interval(const cw_party *party)
{
    return cw_or(cw_minus(party->seen->beat.start_ns, party->seen->earlier_beat_ns),
                 ASSUMED_BEAT_NS);
}

bool cw_op_proves_arrival(const cw_op *op)
{
    return cw_op_type_synchronises(cw_op_type_of(op->type)) &&
           !cw_has_flag(op->flags, CW_NOT_SYNCHRONISING);
}

int64_t cw_scene_frontier(const cw_scene *scene, cw_sequence_key key)
{
    const frontier *front = cw_map_find(&scene->frontiers, &key.group);
    return front ? front->position : CW_NULL;
}
