/* Dumps have no times, so only their counts can show that the job moved between two of them. */
#include "aggregator/analysis/stall/causes.h"

/* The ranks that have an unnamed counter at this value, and those that have one at most a root's
 * lead below it. */
typedef struct {
    int64_t value;
    size_t at, near;
    const cw_party *last_at, *last_near; /* So that none counts twice. */
} holders;

static bool has_outdated_party(const cw_scene *scene)
{
    CW_EACH (const cw_party, party, &scene->parties.items) {
        if (party->presence == CW_OUTDATED)
            return true;
    }
    return false;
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
    return has_outdated_party(scene) ||
           (has_idle_world(scene) && world_has_counter(scene) && lacks_common_count(scene));
}
