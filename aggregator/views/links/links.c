/* The view of what a library's log says of the ways between ranks. */
#include "aggregator/analysis/routes.h"
#include "aggregator/views/filters.h"

static const cw_column columns[] = {
    {"group", CW_VALUE_TEXT, "", "the communicator; null where the log does not tell which"},
    {"src", CW_VALUE_INT, "", "the sending rank"},
    {"dst", CW_VALUE_INT, "", "the receiving rank"},
    {"transport", CW_VALUE_TEXT, "", "the kind of link, as in the matrix"},
    {"via", CW_VALUE_TEXT, "", "the same in the library's own words"},
    {"relay", CW_VALUE_INT, "", "the rank whose network card it borrows (PXN)"},
    {"channels", CW_VALUE_LIST, "", "the channels that are connected in this way"},
    {"ring_channels", CW_VALUE_LIST, "", "those in whose ring dst follows src"},
    {"tree_channels", CW_VALUE_LIST, "", "those in whose tree dst is src's parent or child", true},
    {"src_local_rank", CW_VALUE_INT, "", "the sender's rank in the communicator", true},
    {"dst_local_rank", CW_VALUE_INT, "", "the receiver's", true},
    {"communicator", CW_VALUE_TEXT, "", "its id in the log", true},
};

/* The routes from one member to another, in which connections come last. */
typedef struct {
    const cw_route *const *routes;
    size_t count;
} pair;

static int64_t teller_if_loose(const cw_route *route)
{
    return route->group == CW_NULL ? route->rank : 0;
}

static int compare_pairs(const cw_route *a, const cw_route *b)
{
    int orders[] = {cw_compare(a->group, b->group),
                    cw_compare(teller_if_loose(a), teller_if_loose(b)),
                    cw_compare(a->local_rank, b->local_rank), cw_compare(a->peer, b->peer)};
    return cw_first_order(orders, CW_COUNT(orders));
}

static int compare_ways(const cw_route *a, const cw_route *b)
{
    int orders[] = {cw_compare(a->part, b->part), cw_compare(a->link, b->link),
                    cw_compare(a->transport, b->transport), cw_compare(a->relay, b->relay)};
    return cw_first_order(orders, CW_COUNT(orders));
}

static int in_listing_order(const void *left, const void *right)
{
    const cw_route *a = *(const cw_route *const *)left, *b = *(const cw_route *const *)right;
    int order = compare_pairs(a, b);
    return order ? order : compare_ways(a, b);
}

static void mark_channels(const cw_route *route, bool marks[CW_MAX_CHANNELS])
{
    for (int64_t bit = 0; bit < CW_MASK_CHANNELS; bit++)
        marks[cw_or(route->first_channel, 0) + bit] |= cw_or(route->channel_mask, 0) >> bit & 1;
}

/* Appends the channels that are connected as `way` is, then those of the rings and of the trees. */
static void list_channels(pair both, const cw_route *way, cw_array lists[3])
{
    bool connected[CW_MAX_CHANNELS] = {0}, otherwise[CW_MAX_CHANNELS] = {0};
    bool rings[CW_MAX_CHANNELS] = {0}, trees[CW_MAX_CHANNELS] = {0};
    for (size_t i = 0; i < both.count; i++) {
        const cw_route *route = both.routes[i];
        if (route->part == CW_ROUTE_CONNECTION)
            mark_channels(route, compare_ways(route, way) ? otherwise : connected);
        else
            mark_channels(route, route->part == CW_ROUTE_RING ? rings : trees);
    }
    const bool *marks[] = {connected, rings, trees};
    for (size_t list = 0; list < CW_COUNT(marks); list++) {
        for (int64_t channel = 0; channel < CW_MAX_CHANNELS; channel++) {
            if (marks[list][channel] && (connected[channel] || !otherwise[channel]))
                *CW_PUSH(&lists[list], cw_value) = cw_int(channel);
        }
    }
}

static int64_t rank_at(cw_routes *routes, const cw_communicator *logged, int64_t place)
{
    int64_t rank = logged ? cw_communicator_rank_at(logged, place) : CW_NULL;
    return rank != CW_NULL || !logged || logged->group == CW_NULL
               ? rank
               : cw_rank_at_place(routes->places, logged->group, place);
}

static cw_error *write_way(cw_request *request, cw_routes *routes, pair both, const cw_route *way)
{
    const cw_communicator *logged = cw_map_find(&routes->communicators, &way->group);
    cw_symbol group = logged ? cw_or(logged->group, logged->id) : CW_NULL;
    int64_t src = logged ? rank_at(routes, logged, way->local_rank) : way->rank;
    int64_t dst = rank_at(routes, logged, way->peer);
    const cw_filter *filter = &request->filter;
    if (!cw_passes(filter->group, group) || !(cw_passes(filter->rank, src) || filter->rank == dst))
        return NULL;
    cw_array lists[3] = {0};
    list_channels(both, way, lists);
    cw_error *error =
        CW_ROW(request, columns, cw_request_text(request, group), cw_int(src), cw_int(dst),
               cw_request_text(request, way->link), cw_request_text(request, way->transport),
               cw_int(rank_at(routes, logged, way->relay)), cw_list(lists[0].items, lists[0].count),
               cw_list(lists[1].items, lists[1].count), cw_list(lists[2].items, lists[2].count),
               cw_int(way->local_rank), cw_int(way->peer), cw_request_text(request, way->group));
    for (size_t i = 0; i < CW_COUNT(lists); i++)
        cw_array_free(&lists[i]);
    return error;
}

/* A row for each way in which they are connected, or one without if none is logged. */
static cw_error *write_pair(cw_request *request, cw_routes *routes, pair both)
{
    for (size_t i = 0; i < both.count; i++) {
        const cw_route *way = both.routes[i];
        if (i + 1 == both.count ||
            (way->part == CW_ROUTE_CONNECTION && compare_ways(way, both.routes[i + 1])))
            CW_TRY(write_way(request, routes, both, way));
    }
    return NULL;
}

static cw_error *write_pairs(cw_request *request, cw_routes *routes, const cw_array *sorted)
{
    const cw_route *const *all = sorted->items;
    for (size_t first = 0, end; first < sorted->count; first = end) {
        for (end = first; end < sorted->count && !compare_pairs(all[first], all[end]); end++)
            continue;
        CW_TRY(write_pair(request, routes, (pair){all + first, end - first}));
    }
    return sorted->count ? NULL
                         : cw_request_note(request, "no rings or connections are known; they come "
                                                    "from NCCL's log, with NCCL_DEBUG=INFO");
}

static cw_error *list_links(cw_request *request)
{
    CW_TRY(cw_dataset_load_routes(&request->data));
    cw_array sorted = {0};
    CW_EACH (const cw_route, route, &request->data.catalog.routes.items) {
        if (route->part != CW_ROUTE_MEMBER)
            *CW_PUSH(&sorted, const cw_route *) = route;
    }
    cw_array_sort(&sorted, sizeof(const cw_route *), in_listing_order);
    cw_places places;
    cw_routes routes;
    cw_places_init(&places, &request->data.catalog);
    cw_routes_init(&routes, &places);
    cw_routes_tie_all(&routes);
    cw_error *error = write_pairs(request, &routes, &sorted);
    cw_routes_free(&routes);
    cw_places_free(&places);
    cw_array_free(&sorted);
    return error;
}

const cw_view cw_links_view = {
    .name = "links",
    .summary = "the rings, trees and connections that NCCL has logged",
    .example = "commwatch links llama --rank 3",
    .needs_job = true,
    CW_PARAMETERS(CW_FILTERS),
    CW_COLUMNS(columns),
    .run = list_links,
};
