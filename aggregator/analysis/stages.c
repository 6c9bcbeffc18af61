#include "aggregator/analysis/stages.h"

#include "proto/op_types.h"

typedef struct {
    int64_t rank;
    uint64_t stage;
} rank_stage;

typedef struct {
    cw_symbol group;
    bool has_collectives;
} group_use;

static bool is_pipeline(const cw_catalog *catalog, const cw_group *group, const group_use *use)
{
    if (group->role != CW_NULL)
        return group->role == cw_symbol_of("pp");
    return use && !use->has_collectives && group->members.count < catalog->ranks.items.count;
}

void cw_find_stages(const cw_catalog *catalog, const cw_summary *summary, cw_map *stages)
{
    *stages = CW_MAP(rank_stage, 1);
    cw_map uses = CW_MAP(group_use, 1);
    CW_EACH (const cw_op_total, total, &summary->ops.items) {
        group_use *use = cw_map_insert(&uses, &total->group, NULL);
        use->has_collectives |= !cw_op_type_is_p2p(cw_op_type_of(total->type));
    }
    cw_array members = {0};
    CW_EACH (const cw_group, group, &catalog->groups.items) {
        if (!is_pipeline(catalog, group, cw_map_find(&uses, &group->group)))
            continue;
        members.count = 0;
        cw_catalog_list_members(catalog, group, &members);
        for (size_t i = 0; i < members.count; i++) {
            const cw_membership *member = CW_AT(&members, cw_membership, i);
            /* A pipeline may be one group for each pair of neighbours, so places add up. */
            uint64_t place = (uint64_t)cw_or(member->local_rank, (int64_t)i) + 1;
            ((rank_stage *)cw_map_insert(stages, &member->rank, NULL))->stage +=
                place * place * place;
        }
    }
    cw_array_free(&members);
    cw_map_free(&uses);
}

uint64_t cw_stage_of(const cw_map *stages, int64_t rank)
{
    const rank_stage *found = cw_map_find(stages, &rank);
    return found ? found->stage : 0;
}
