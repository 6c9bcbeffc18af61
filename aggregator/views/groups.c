#include <string.h>

#include "aggregator/analysis/precedence.h"
#include "aggregator/analysis/routes.h"
#include "aggregator/views/compare/baseline.h"
#include "aggregator/views/filters.h"

static const cw_column columns[] = {
    {"group", CW_VALUE_TEXT, "", "the communicator's id, for --group"},
    {"role", CW_VALUE_TEXT, "", "tp, dp, pp or whatever the job declared"},
    {"ranks", CW_VALUE_LIST, "", "its known members' global ranks, in the group's order"},
    {"size", CW_VALUE_INT, "", "its members, known or not"},
    {"reporting", CW_VALUE_INT, "", "members that have reported an operation in it"},
    {"ops", CW_VALUE_INT, "", "completed operations, counted on each member"},
    {"name", CW_VALUE_TEXT, "", "the name that the job gave it"},
};

typedef struct {
    cw_symbol group;
    const char *id;
    int64_t ops;
    bool is_current;
} listed_group;

static cw_error *count_ops(cw_request *request, cw_summary *summary, void *groups)
{
    (void)request;
    CW_EACH (const cw_op_total, total, &summary->ops.items) {
        listed_group *listed = cw_map_find(groups, &total->group);
        if (listed)
            listed->ops = cw_sum(listed->ops, total->count);
    }
    return NULL;
}

static int by_id(const void *a, const void *b)
{
    return strverscmp(((const listed_group *)a)->id, ((const listed_group *)b)->id);
}

static cw_error *write_group(cw_request *request, const listed_group *listed)
{
    if (!listed->is_current && !listed->ops)
        return NULL;
    const cw_catalog *catalog = &request->data.catalog;
    const cw_group *group = cw_map_find(&catalog->groups, &listed->group);
    cw_array members = {0}, ranks = {0};
    cw_catalog_list_members(catalog, group, &members);
    int64_t reporting = 0;
    CW_EACH (const cw_membership, member, &members) {
        *CW_PUSH(&ranks, cw_value) = cw_int(member->rank);
        reporting += member->op_origin != CW_NULL;
    }
    cw_error *error =
        CW_ROW(request, columns, cw_text(listed->id), cw_request_text(request, group->role),
               cw_list(ranks.items, ranks.count), cw_int(group->size), cw_int(reporting),
               cw_int(listed->ops), cw_request_text(request, group->name));
    cw_array_free(&members);
    cw_array_free(&ranks);
    return error;
}

static cw_error *write_communicator(cw_request *request, cw_communicator *logged)
{
    cw_array ranks = {0};
    bool is_wanted = request->filter.rank == CW_NULL;
    cw_map_sort(&logged->seats);
    CW_EACH (const cw_seat, seat, &logged->seats.items) {
        if (seat->rank == CW_NULL)
            continue;
        *CW_PUSH(&ranks, cw_value) = cw_int(seat->rank);
        is_wanted |= seat->rank == request->filter.rank;
    }
    cw_error *error = is_wanted && ranks.count
                          ? CW_ROW(request, columns, cw_request_text(request, logged->id),
                                   cw_text(NULL), cw_list(ranks.items, ranks.count),
                                   cw_int(logged->size), cw_int(0), cw_int(0), cw_text(NULL))
                          : NULL;
    cw_array_free(&ranks);
    return error;
}

/* The communicators of a library's log that no group stands for. */
static cw_error *list_logged(cw_request *request)
{
    CW_TRY(cw_dataset_load_routes(&request->data));
    cw_places places;
    cw_routes routes;
    cw_places_init(&places, &request->data.catalog);
    cw_routes_init(&routes, &places);
    cw_routes_tie_all(&routes);
    cw_error *error = NULL;
    CW_EACH (cw_communicator, logged, &routes.communicators.items) {
        if (!error && logged->group == CW_NULL && cw_passes(request->filter.group, logged->id))
            error = write_communicator(request, logged);
    }
    cw_routes_free(&routes);
    cw_places_free(&places);
    return error;
}

static cw_error *list_groups(cw_request *request)
{
    const cw_catalog *catalog = &request->data.catalog;
    const cw_filter *filter = &request->filter;
    cw_map groups = CW_MAP(listed_group, 1);
    CW_EACH (const cw_membership, member, &catalog->memberships.items) {
        if (!cw_passes(filter->group, member->group) || !cw_passes(filter->rank, member->rank))
            continue;
        listed_group *listed = cw_map_insert(&groups, &member->group, NULL);
        listed->id = cw_request_text(request, member->group).text;
        listed->is_current |= !cw_is_renamed(catalog, member);
    }
    cw_error *error = cw_request_each_band(request, filter, CW_WANT_OPS, count_ops, &groups);
    cw_array_sort(&groups.items, sizeof(listed_group), by_id);
    for (size_t i = 0; i < groups.items.count && !error; i++)
        error = write_group(request, CW_AT(&groups.items, listed_group, i));
    cw_map_free(&groups);
    return error ? error : list_logged(request);
}

const cw_view cw_groups_view = {
    .name = "groups",
    .summary = "the communicators and their members",
    .example = "commwatch groups llama --rank 5",
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS, CW_BASELINE_PARAMETERS),
    CW_COLUMNS(columns),
    .run = list_groups,
    CW_VARIANTS(CW_BASELINE_VARIANTS(&cw_groups_baseline_view)),
};
