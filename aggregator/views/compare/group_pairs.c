/* The view groups with --baseline. */
#include <string.h>

#include "aggregator/views/compare/baseline.h"

static const cw_column columns[] = {
    {"group", CW_VALUE_TEXT, "", "its id in the job; null if only the baseline has it"},
    {"baseline_group", CW_VALUE_TEXT, "", "its id in the baseline; null if only the job has it"},
    {"role", CW_VALUE_TEXT, "", "as either side declared it"},
    {"ranks", CW_VALUE_LIST, "", "its known members' global ranks, in the group's order"},
    {"paired_by", CW_VALUE_TEXT, "", "role and members, members and types, or members and id"},
    {"ops", CW_VALUE_INT, "", "completed operations in the job, counted on each member"},
    {"baseline_ops", CW_VALUE_INT, "", "the same in the baseline"},
    {"diff_ops", CW_VALUE_INT, "", "the job's minus the baseline's"},
};

static cw_error *count_band(cw_request *request, cw_summary *summary, void *groups)
{
    (void)request;
    CW_EACH (const cw_op_total, total, &summary->ops.items) {
        cw_group_traits *group = cw_map_find(groups, &total->group);
        group->ops = cw_sum(group->ops, total->count);
    }
    return NULL;
}

/* Pairing went by the whole attempt. From here on the counts are the selection's. */
static cw_error *count_selected(cw_side *side)
{
    CW_EACH (cw_group_traits, group, &side->groups.items)
        group->ops = 0;
    return side->lacks_calls ? NULL
                             : cw_request_each_band(&side->request, &side->request.filter,
                                                    CW_WANT_OPS, count_band, &side->groups);
}

/* `group` is the job's, or one that only the baseline has. */
static cw_error *write_group(cw_sides *sides, const cw_side *side, const cw_group_traits *group)
{
    bool in_job = side == &sides->job;
    const cw_group_traits *job = in_job ? group : NULL;
    const cw_group_traits *baseline =
        in_job ? cw_map_find(&sides->baseline.groups, &group->partner) : group;
    cw_value role = cw_request_text(&side->request, group->role);
    if (!role.text && baseline)
        role = cw_request_text(&sides->baseline.request, baseline->role);
    const cw_catalog *catalog = &side->request.data.catalog;
    cw_array members = {0}, ranks = {0};
    cw_catalog_list_members(catalog, cw_map_find(&catalog->groups, &group->group), &members);
    CW_EACH (const cw_membership, member, &members)
        *CW_PUSH(&ranks, cw_value) = cw_int(member->rank);
    int64_t ops = job ? job->ops : CW_NULL, baseline_ops = baseline ? baseline->ops : CW_NULL;
    cw_error *error = CW_ROW(side->answer, columns, cw_text(job ? job->id : NULL),
                             cw_text(baseline ? baseline->id : NULL), role,
                             cw_list(ranks.items, ranks.count), cw_text(group->reason), cw_int(ops),
                             cw_int(baseline_ops), cw_int(cw_or(ops, 0) - cw_or(baseline_ops, 0)));
    cw_array_free(&members);
    cw_array_free(&ranks);
    return error;
}

static int by_id(const void *a, const void *b)
{
    return strverscmp(((const cw_group_traits *)a)->id, ((const cw_group_traits *)b)->id);
}

static cw_error *write_side(cw_sides *sides, cw_side *side)
{
    const cw_filter *filter = &side->request.filter;
    if (filter->group == CW_NULL && cw_query_argument(side->answer->query, "group"))
        return NULL;
    cw_array_sort(&side->groups.items, sizeof(cw_group_traits), by_id);
    cw_map_reindex(&side->groups);
    CW_EACH (const cw_group_traits, group, &side->groups.items) {
        if ((side == &sides->job || group->partner == CW_NULL) &&
            cw_passes(filter->group, group->group) &&
            (filter->rank == CW_NULL ||
             cw_catalog_find_membership(&side->request.data.catalog, group->group, filter->rank)))
            CW_TRY(write_group(sides, side, group));
    }
    return NULL;
}

static cw_error *write_pairs(cw_sides *sides, cw_request *request)
{
    CW_TRY(cw_sides_open(sides, request, (const char *const[]){NULL}));
    CW_TRY(count_selected(&sides->job));
    CW_TRY(count_selected(&sides->baseline));
    CW_TRY(write_side(sides, &sides->job));
    CW_TRY(write_side(sides, &sides->baseline));
    return cw_sides_note_gaps(sides);
}

static cw_error *list_pairs(cw_request *request)
{
    cw_sides sides;
    cw_error *error = write_pairs(&sides, request);
    cw_sides_close(&sides);
    return error;
}

const cw_view cw_groups_baseline_view = {
    .summary = "the groups of both sides, and which is paired with which",
    .opens_two_jobs = true,
    CW_COLUMNS(columns),
    .run = list_pairs,
};
