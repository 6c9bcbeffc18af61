/* A lane starts with all the groups of its rank that it could be of, and they are struck out: by
 * backend and size, by the order of the workers' threads, and by other members' traces. It is given
 * a group only if all that are left have the same members. */
#include "agent/importers/kineto/groups.h"

#include <stdlib.h>

#include "agent/importers/kineto/numbering.h"
#include "common/memory.h"

enum {
    MOST_ASKED = 16 /* Of a group's members, so that the work does not grow with its square. */
};

typedef struct {
    int64_t rank, round;
    const cw_trace_capture *capture;
} partner;

typedef struct {
    cw_group_table *groups;
    cw_map partners;
    cw_trace_capture *capture;
} inference;

typedef struct {
    size_t agree, disagree, absent;
} poll;

static cw_beat_relation best_relation(const cw_call_lane *lane, const cw_trace_capture *other)
{
    cw_beat_relation best = CW_BEATS_UNRELATED;
    CW_EACH (const cw_call_lane, theirs, &other->lanes) {
        if (lane->kind == CW_LANE_NAMED && theirs->group != lane->group)
            continue;
        cw_beat_relation relation = cw_compare_beats(&lane->beats, &theirs->beats);
        if (relation == CW_BEATS_AGREE)
            return relation;
        best = relation == CW_BEATS_CLASH ? relation : best;
    }
    return best;
}

/* Whether a member that shows none of the lane's calls cannot have made them. */
static bool would_show(const cw_trace_capture *ours, const cw_call_lane *lane,
                       const cw_trace_capture *other)
{
    if (cw_capture_is_damaged(ours) || cw_capture_is_damaged(other) || !ours->is_numbered ||
        lane->kind == CW_LANE_NAMED)
        return false;
    CW_EACH (const cw_call_lane, theirs, &other->lanes) {
        if (theirs->kind == CW_LANE_MIXED && theirs->has_collectives)
            return false;
    }
    return true;
}

/* What the group's other members say to the lane's calls being theirs too. */
static poll ask_members(const inference *self, const cw_call_lane *lane, cw_symbol id)
{
    const cw_array *ranks = &cw_group_find(self->groups, id)->ranks;
    poll answers = {0};
    size_t stride = (ranks->count / MOST_ASKED) | 1;
    for (size_t i = 0; i < ranks->count && lane->beats.count; i += stride) {
        int64_t key[] = {*CW_AT(ranks, int64_t, i), self->capture->round};
        const partner *other = cw_map_find(&self->partners, key);
        answers.absent += !other;
        if (!other || other->capture == self->capture)
            continue;
        cw_beat_relation relation = best_relation(lane, other->capture);
        answers.agree += relation == CW_BEATS_AGREE;
        answers.disagree +=
            relation == CW_BEATS_CLASH ||
            (relation == CW_BEATS_UNRELATED && would_show(self->capture, lane, other->capture));
    }
    return answers;
}

static int64_t size_of(const inference *self, cw_symbol id)
{
    return (int64_t)cw_group_find(self->groups, id)->ranks.count;
}

/* A group of one launches no kernel, but has workers. */
static bool could_be(const inference *self, const cw_call_lane *lane, const cw_listed_group *listed)
{
    int64_t size = size_of(self, listed->id);
    if (size && cw_or(lane->group_size, size) != size)
        return false;
    if (lane->carrier == CW_BY_HOST)
        return listed->runs_on_host;
    return size != 1 && (listed->runs_on_device || lane->carrier == CW_BY_KERNEL);
}

/* `open` has a flag for each listed group. */
static cw_symbol choose(const inference *self, const bool *open)
{
    const cw_array *listed = &self->capture->envelope.groups;
    const cw_trace_group *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < listed->count; i++) {
        if (!open[i])
            continue;
        const cw_trace_group *group =
            cw_group_find(self->groups, CW_AT(listed, cw_listed_group, i)->id);
        first = first ? first : group;
        if (count++ && (group->digest == CW_NULL || group->digest != first->digest))
            return CW_NULL;
    }
    return !first ? CW_NULL : count == 1 ? first->id : cw_group_like(self->groups, first->id);
}

/* Workers' lanes come first, in the order of their groups. So each is of a later group than the
 * earliest that is open to the lane before, and likewise from the other end. */
static void strike_by_order(bool *open, size_t lanes, size_t groups)
{
    for (size_t lane = 0, from = 0; lane < lanes; lane++, from++) {
        bool *row = open + lane * groups;
        memset(row, 0, from < groups ? from : groups);
        while (from < groups && !row[from])
            from++;
    }
    for (size_t lane = lanes, end = groups; lane--; end -= end > 0) {
        bool *row = open + lane * groups;
        memset(row + end, 0, groups - end);
        while (end && !row[end - 1])
            end--;
    }
}

static void strike_by_members(const inference *self, const cw_call_lane *lane, bool *open)
{
    const cw_array *listed = &self->capture->envelope.groups;
    for (size_t i = 0; i < listed->count; i++)
        open[i] =
            open[i] && !ask_members(self, lane, CW_AT(listed, cw_listed_group, i)->id).disagree;
}

static size_t count_timed_lanes(const cw_trace_capture *capture)
{
    size_t count = 0;
    CW_EACH (const cw_call_lane, lane, &capture->lanes)
        count += lane->is_timed;
    return count;
}

/* Ranks that use one group each, and all keep time with each other, have nothing else that could
 * tie them together. So it is not one of several smaller ones. */
static void strike_subgroups(const inference *self, const cw_call_lane *lane, bool *open)
{
    const cw_envelope *envelope = &self->capture->envelope;
    bool is_confirmed = false;
    for (size_t i = 0; i < envelope->groups.count && !is_confirmed; i++) {
        cw_symbol id = CW_AT(&envelope->groups, cw_listed_group, i)->id;
        if (open[i] && size_of(self, id) == envelope->world_size) {
            poll answers = ask_members(self, lane, id);
            is_confirmed = answers.agree && !answers.absent;
        }
    }
    for (size_t i = 0; i < envelope->groups.count && is_confirmed; i++)
        open[i] &=
            size_of(self, CW_AT(&envelope->groups, cw_listed_group, i)->id) == envelope->world_size;
}

/* What a trace settles by itself stands, so that it gives the same when it is imported alone. */
static void infer_from_list(const inference *self)
{
    const cw_array *listed = &self->capture->envelope.groups;
    cw_call_lane *lanes = self->capture->lanes.items;
    size_t count = self->capture->lanes.count, width = listed->count, workers = 0;
    bool *open = cw_alloc(count * width + 1);
    for (size_t i = 0; i < count; i++) {
        workers += lanes[i].kind == CW_LANE_WORKERS;
        for (size_t k = 0; k < width && lanes[i].kind != CW_LANE_NAMED; k++)
            open[i * width + k] = could_be(self, &lanes[i], CW_AT(listed, cw_listed_group, k));
    }
    for (int pass = 0; pass < 2; pass++) {
        strike_by_order(open, workers, width);
        for (size_t i = 0; i < count; i++) {
            if (lanes[i].group == CW_NULL)
                lanes[i].group = choose(self, open + i * width);
            if (pass || lanes[i].group != CW_NULL || lanes[i].kind == CW_LANE_MIXED)
                continue;
            strike_by_members(self, &lanes[i], open + i * width);
            if (count_timed_lanes(self->capture) == 1)
                strike_subgroups(self, &lanes[i], open + i * width);
        }
    }
    free(open);
}

/* A rank that uses just one group has nothing else to tie it to the rest of its job, so that group
 * is taken for the world unless another rank's trace says otherwise. Where the trace does not even
 * show that it is one group, all must confirm it. */
static bool is_of_world(const inference *self, const cw_call_lane *lane, size_t timed_lanes)
{
    int64_t world_size = self->capture->envelope.world_size;
    if (world_size <= 2 || lane->group_size != CW_NULL)
        return cw_or(lane->group_size, world_size) == world_size;
    if (timed_lanes != 1 || !lane->is_timed || lane->has_messages)
        return false;
    poll answers = ask_members(self, lane, cw_world_group(self->groups, world_size));
    return !answers.disagree && (lane->kind != CW_LANE_MIXED || (answers.agree && !answers.absent));
}

static void infer_without_list(const inference *self)
{
    cw_trace_capture *capture = self->capture;
    size_t timed_lanes = count_timed_lanes(capture);
    cw_symbol common = CW_NULL;
    CW_EACH (cw_call_lane, lane, &capture->lanes) {
        if (lane->group == CW_NULL && is_of_world(self, lane, timed_lanes))
            lane->group = common = cw_world_group(self->groups, capture->envelope.world_size);
    }
    /* Calls whose kernels the capture missed still hold their numbers. */
    CW_EACH (cw_call_lane, lane, &capture->lanes) {
        if (!lane->is_timed && timed_lanes == 1)
            lane->group = cw_or(lane->group, common);
    }
}

/* Without the profiler's steps, nothing says that two captures began at the same call. */
static bool is_astray(const inference *self)
{
    CW_EACH (const cw_call_lane, lane, &self->capture->lanes) {
        poll answers = lane->group == CW_NULL ? (poll){0} : ask_members(self, lane, lane->group);
        if (answers.disagree && answers.disagree >= answers.agree)
            return true;
    }
    return false;
}

void cw_infer_groups(cw_array *captures, cw_group_table *groups)
{
    inference self = {groups, CW_MAP(partner, 2), NULL};
    CW_EACH (const cw_trace_capture, capture, captures) {
        int64_t key[] = {capture->rank, capture->round};
        ((partner *)cw_map_insert(&self.partners, key, NULL))->capture = capture;
    }
    CW_EACH (cw_trace_capture, capture, captures) {
        self.capture = capture;
        if (capture->envelope.groups.count)
            infer_from_list(&self);
        else if (capture->envelope.world_size != CW_NULL)
            infer_without_list(&self);
        capture->is_astray = !capture->is_numbered && is_astray(&self);
    }
    cw_map_free(&self.partners);
}
