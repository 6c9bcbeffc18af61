/* Dumps have no times, so only their counts can show that the job moved between two of them. */
#include "aggregator/analysis/match.h"
#include "aggregator/analysis/stall/causes.h"
#include "aggregator/analysis/stall/posted.h"

/* The ranks that have an unnamed counter at this value, and those that have one at most a root's
 * lead below it. */
typedef struct {
    int64_t value;
    size_t at, near;
    const cw_party *last_at, *last_near; /* So that none counts twice. */
} holders;

typedef struct {
    cw_symbol group;
    int64_t position;
    bool may_lead; /* A member can finish it before another has entered. */
} listed_call;

typedef struct {
    cw_symbol group;
    int64_t completed;       /* The most of any member. */
    size_t members, leaders; /* Those with counters, and those of them that have got so far. */
} group_count;

static bool has_outdated_party(const cw_scene *scene)
{
    CW_EACH (const cw_party, party, &scene->parties.items) {
        if (party->presence == CW_OUTDATED)
            return true;
    }
    return false;
}

/* A collective that has timed out may be counted as completed, and is still listed as pending. */
static int64_t completed_in(const cw_scene *scene, const cw_sequence *sequence)
{
    int64_t completed = sequence->completed;
    while (completed > 0 && cw_find_posted(scene, sequence->key, completed))
        completed--;
    return completed;
}

static void note_listed(cw_map *listed, const cw_op *op)
{
    listed_call *call = cw_map_insert(listed, (int64_t[]){op->group, cw_position_of(op)}, NULL);
    call->may_lead |= !cw_op_proves_arrival(op) || !cw_is_numbered(op);
}

static void list_calls(const cw_scene *scene, cw_map *listed)
{
    CW_EACH (const cw_posted_op, posted, &scene->posted.items) {
        if (!cw_op_is_paired(posted->op))
            note_listed(listed, posted->op);
    }
    CW_EACH (const cw_sequence, sequence, &scene->tail->sequences.items) {
        CW_EACH (const cw_op, op, &sequence->recent) {
            if (!cw_op_is_paired(op))
                note_listed(listed, op);
        }
    }
}

static void count_groups(const cw_scene *scene, cw_map *counts)
{
    CW_EACH (const cw_sequence, sequence, &scene->tail->sequences.items) {
        int64_t completed = completed_in(scene, sequence);
        if (sequence->enqueued == CW_NULL)
            continue;
        group_count *count = cw_map_insert(counts, &sequence->key.group, NULL);
        count->members++;
        if (completed > count->completed)
            *count = (group_count){count->group, completed, count->members};
        count->leaders += completed == count->completed;
    }
}

/* A member has finished a collective that another has yet to enter. In a job that stands still
 * only a rooted one allows that. Where no dump has its type, that is believed of a rank that the
 * rest of the group has left behind with nothing pending. */
static bool has_impossible_lead(const cw_scene *scene)
{
    cw_map listed = CW_MAP(listed_call, 2), counts = CW_MAP(group_count, 1);
    list_calls(scene, &listed);
    count_groups(scene, &counts);
    bool found = false;
    CW_EACH (const cw_sequence, sequence, &scene->tail->sequences.items) {
        const group_count *count = cw_map_find(&counts, &sequence->key.group);
        int64_t entered = cw_max(sequence->entered, sequence->enqueued);
        if (sequence->enqueued == CW_NULL || entered >= count->completed)
            continue;
        const listed_call *next = cw_map_find(&listed, (int64_t[]){count->group, entered + 1});
        found |= next ? !next->may_lead
                      : cw_party_of(scene, sequence->key.rank)->oldest ||
                            2 * count->leaders < count->members;
    }
    cw_map_free(&listed);
    cw_map_free(&counts);
    return found;
}

static bool has_idle_world(const cw_scene *scene)
{
    cw_map busy = CW_MAP(cw_symbol, 1);
    CW_EACH (const cw_sequence, sequence, &scene->tail->sequences.items)
        cw_map_insert(&busy, &sequence->key.group, NULL);
    bool found = false;
    CW_EACH (const cw_group, group, &scene->tail->catalog->groups.items) {
        found |= group->members.count == scene->parties.items.count &&
                 !cw_map_find(&busy, &group->group);
    }
    cw_map_free(&busy);
    return found;
}

/* An unused group has no counter, and one rank that has them all shows that the world has. */
static bool world_has_counter(const cw_scene *scene)
{
    CW_EACH (const cw_party, party, &scene->parties.items) {
        if (party->seen && cw_has_flag(party->seen->beat.flags, CW_COUNTS_ALL_GROUPS))
            return true;
    }
    return false;
}

static void add_holder(cw_map *values, const cw_party *party, int64_t end)
{
    for (int64_t lead = 0; lead <= CW_ROOT_LEAD; lead++) {
        holders *of = cw_map_insert(values, &(int64_t){cw_sum(end, lead)}, NULL);
        of->near += of->last_near != party;
        of->last_near = party;
        if (!lead) {
            of->at += of->last_at != party;
            of->last_at = party;
        }
    }
}

/* Whether most ranks share some counts, and for each of them there is a rank that is past it. */
static bool lacks_common_count(const cw_scene *scene)
{
    cw_map values = CW_MAP(holders, 1);
    size_t ranks = 0;
    CW_EACH (const cw_party, party, &scene->parties.items) {
        if (party->presence != CW_PRESENT || !party->seen->unnamed_ends.count)
            continue;
        ranks++;
        CW_EACH (const int64_t, end, &party->seen->unnamed_ends)
            add_holder(&values, party, *end);
    }
    bool most_share = false, all_share = false;
    CW_EACH (const holders, of, &values.items) {
        most_share |= 2 * of->at > ranks;
        all_share |= 2 * of->at > ranks && of->near == ranks;
    }
    cw_map_free(&values);
    return most_share && !all_share;
}

/* Where no rank lists an operation of the world, all have finished the same number of them, and
 * that number is among each rank's unnamed counters. */
bool cw_dumps_show_motion(const cw_scene *scene)
{
    return has_outdated_party(scene) || has_impossible_lead(scene) ||
           (has_idle_world(scene) && world_has_counter(scene) && lacks_common_count(scene));
}
