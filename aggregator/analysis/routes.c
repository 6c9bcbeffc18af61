#include "aggregator/analysis/routes.h"

#include "proto/op_types.h"

typedef struct {
    int64_t rank;
    cw_array memberships; /* const cw_route * */
    cw_array loose;       /* The same: connections that name no communicator. */
} rank_routes;

typedef struct {
    cw_symbol group;
    cw_array communicators; /* cw_communicator * */
} tie;

/* Several witnesses of one link, who must agree. */
typedef struct {
    cw_symbol link;
    bool is_disputed;
} testimony;

static rank_routes *routes_of(cw_routes *routes, int64_t rank)
{
    return cw_map_insert(&routes->ranks, &rank, NULL);
}

static void add_route(cw_routes *routes, const cw_route *route)
{
    bool added;
    cw_communicator *communicator = cw_map_insert(&routes->communicators, &route->group, &added);
    if (added)
        *communicator =
            (cw_communicator){route->group, CW_NULL, CW_NULL, CW_NULL, CW_MAP(cw_seat, 1)};
    communicator->size = cw_max(communicator->size, route->size);
    communicator->channels = cw_max(communicator->channels, route->channels);
    cw_seat *seat = cw_map_insert(&communicator->seats, &route->local_rank, &added);
    if (added)
        seat->rank = CW_NULL;
    if (route->part != CW_ROUTE_MEMBER) {
        *CW_PUSH(&seat->routes, const cw_route *) = route;
        return;
    }
    seat->rank = !seat->is_claimed || seat->rank == route->rank ? route->rank : CW_NULL;
    seat->is_claimed = true;
    *CW_PUSH(&routes_of(routes, route->rank)->memberships, const cw_route *) = route;
}

void cw_routes_init(cw_routes *routes, cw_places *places)
{
    *routes =
        (cw_routes){places, CW_MAP(cw_communicator, 1), CW_MAP(rank_routes, 1), CW_MAP(tie, 1)};
    CW_EACH (const cw_route, route, &places->catalog->routes.items) {
        if (route->group == CW_NULL)
            *CW_PUSH(&routes_of(routes, route->rank)->loose, const cw_route *) = route;
        else
            add_route(routes, route);
    }
    cw_map_sort(&routes->communicators);
}

void cw_routes_free(cw_routes *routes)
{
    CW_EACH (cw_communicator, communicator, &routes->communicators.items) {
        CW_EACH (cw_seat, seat, &communicator->seats.items)
            cw_array_free(&seat->routes);
        cw_map_free(&communicator->seats);
    }
    CW_EACH (rank_routes, of, &routes->ranks.items) {
        cw_array_free(&of->memberships);
        cw_array_free(&of->loose);
    }
    CW_EACH (tie, tied, &routes->ties.items)
        cw_array_free(&tied->communicators);
    cw_map_free(&routes->communicators);
    cw_map_free(&routes->ranks);
    cw_map_free(&routes->ties);
}

int64_t cw_communicator_rank_at(const cw_communicator *communicator, int64_t place)
{
    const cw_seat *seat = cw_map_find(&communicator->seats, &place);
    return seat ? seat->rank : CW_NULL;
}

static bool has_same_members(cw_routes *routes, const cw_group *group,
                             const cw_communicator *communicator)
{
    if (communicator->size != group->size)
        return false;
    CW_EACH (const cw_seat, seat, &communicator->seats.items) {
        int64_t rank = cw_rank_at_place(routes->places, group->group, seat->place);
        if (seat->rank != CW_NULL && rank != CW_NULL && rank != seat->rank)
            return false;
    }
    return true;
}

/* The ids of the communicators in which some member has the place that it has in the group. */
static void list_candidates(cw_routes *routes, const cw_group *group, cw_map *ids)
{
    CW_EACH (const int64_t, rank, &group->members) {
        const rank_routes *of = cw_map_find(&routes->ranks, rank);
        if (!of)
            continue;
        int64_t place = cw_place_of_rank(routes->places, group->group, *rank);
        CW_EACH (const cw_route *, member, &of->memberships) {
            if ((*member)->local_rank == place)
                cw_map_insert(ids, &(*member)->group, NULL);
        }
    }
    cw_map_sort(ids);
}

static void find_ties(cw_routes *routes, const cw_group *group, cw_array *found)
{
    cw_communicator *namesake = cw_map_find(&routes->communicators, &group->group);
    if (namesake) {
        *CW_PUSH(found, cw_communicator *) = namesake;
        return;
    }
    cw_map ids = CW_MAP(cw_symbol, 1);
    list_candidates(routes, group, &ids);
    CW_EACH (const cw_symbol, id, &ids.items) {
        cw_communicator *candidate = cw_map_find(&routes->communicators, id);
        if (has_same_members(routes, group, candidate))
            *CW_PUSH(found, cw_communicator *) = candidate;
    }
    cw_map_free(&ids);
}

static const cw_array *ties_of(cw_routes *routes, cw_symbol group)
{
    bool added;
    tie *tied = cw_map_insert(&routes->ties, &group, &added);
    if (!added)
        return &tied->communicators;
    /* Looking for a tie is no answer that was inferred. */
    bool has_inferred = routes->places->has_inferred;
    find_ties(routes, cw_map_find(&routes->places->catalog->groups, &group), &tied->communicators);
    routes->places->has_inferred = has_inferred;
    CW_EACH (cw_communicator *, communicator, &tied->communicators) {
        if ((*communicator)->group != (*communicator)->id)
            (*communicator)->group =
                group == (*communicator)->id ? group : cw_min((*communicator)->group, group);
    }
    return &tied->communicators;
}

void cw_routes_tie_all(cw_routes *routes)
{
    const cw_array *groups = &routes->places->catalog->groups.items;
    for (size_t i = 0; routes->communicators.items.count && i < groups->count; i++)
        ties_of(routes, CW_AT(groups, cw_group, i)->group);
}

static int by_place(const void *left, const void *right)
{
    return cw_compare(((const cw_hop *)left)->place, ((const cw_hop *)right)->place);
}

static void add_hop(cw_array *hops, int64_t place)
{
    CW_EACH (cw_hop, hop, hops) {
        if (hop->place == place) {
            hop->channels++;
            return;
        }
    }
    *CW_PUSH(hops, cw_hop) = (cw_hop){place, 1};
}

/* Two ranks may tell of the same step in a ring. False if they differ. */
static bool gather(const cw_route *route, bool of_trees, int64_t next[CW_MAX_CHANNELS],
                   cw_array *hops)
{
    for (int64_t bit = 0; bit < CW_MASK_CHANNELS; bit++) {
        int64_t *known = &next[cw_or(route->first_channel, 0) + bit];
        if (!(cw_or(route->channel_mask, 0) >> bit & 1) || (!of_trees && *known == route->peer + 1))
            continue;
        if (!of_trees && *known)
            return false;
        *known = route->peer + 1;
        add_hop(hops, route->peer);
    }
    return true;
}

/* A line of trees may be cut short, and its channels then stand for all. One ring cannot stand for
 * another: those that a log leaves out are the ones inside the node. */
static bool list_hops(const cw_communicator *communicator, int64_t place, bool of_trees,
                      cw_array *hops)
{
    const cw_seat *seat = cw_map_find(&communicator->seats, &place);
    int64_t next[CW_MAX_CHANNELS] = {0}, known = 0; /* One more than a place, for each channel. */
    hops->count = 0;
    for (size_t i = 0; seat && i < seat->routes.count; i++) {
        const cw_route *route = *CW_AT(&seat->routes, const cw_route *, i);
        bool is_tree = route->part == CW_ROUTE_PARENT || route->part == CW_ROUTE_CHILD;
        if ((of_trees ? is_tree : route->part == CW_ROUTE_RING) &&
            !gather(route, of_trees, next, hops))
            return false;
    }
    for (size_t channel = 0; channel < CW_MAX_CHANNELS; channel++)
        known += next[channel] != 0;
    CW_EACH (cw_hop, hop, hops)
        hop->out_of = known;
    cw_array_sort(hops, sizeof(cw_hop), by_place);
    return known && (of_trees || known >= communicator->channels);
}

static bool have_same_shares(const cw_array *left, const cw_array *right)
{
    const cw_hop *a = left->items, *b = right->items;
    bool is_same = left->count == right->count;
    for (size_t i = 0; i < left->count && is_same; i++)
        is_same =
            a[i].place == b[i].place && a[i].channels * b[i].out_of == b[i].channels * a[i].out_of;
    return is_same;
}

bool cw_routes_hops(cw_routes *routes, cw_symbol group, int64_t rank, bool of_trees, cw_array *hops)
{
    if (!routes->communicators.items.count)
        return false;
    int64_t place = cw_place_of_rank(routes->places, group, rank);
    bool is_known = false, is_agreed = true;
    cw_array others = {0};
    const cw_array *ties = ties_of(routes, group);
    CW_EACH (cw_communicator *, communicator, ties) {
        if (!is_known)
            is_known = list_hops(*communicator, place, of_trees, hops);
        else if (list_hops(*communicator, place, of_trees, &others))
            is_agreed &= have_same_shares(hops, &others);
    }
    cw_array_free(&others);
    return is_known && is_agreed;
}

static void hear(testimony *heard, cw_symbol link)
{
    heard->is_disputed |= heard->link != CW_NULL && link != CW_NULL && link != heard->link;
    heard->link = cw_max(heard->link, link);
}

/* Its connections to that place or, for CW_NULL, to that rank. */
static void hear_seat(testimony *heard, const cw_communicator *communicator, int64_t place,
                      int64_t peer_place, int64_t peer_rank)
{
    const cw_seat *seat = cw_map_find(&communicator->seats, &place);
    for (size_t i = 0; seat && i < seat->routes.count; i++) {
        const cw_route *route = *CW_AT(&seat->routes, const cw_route *, i);
        if (route->part == CW_ROUTE_CONNECTION &&
            (peer_place == CW_NULL ? cw_communicator_rank_at(communicator, route->peer) == peer_rank
                                   : route->peer == peer_place))
            hear(heard, route->link);
    }
}

/* The group's own connection is among those between these places. Where the others are of another
 * kind, the peer's host tells which kind is meant. */
static void hear_loose(testimony *heard, const cw_catalog *catalog, const rank_routes *of,
                       int64_t place, int64_t peer_place, int64_t peer_rank)
{
    testimony inside = {CW_NULL}, between = {CW_NULL};
    CW_EACH (const cw_route *, route, &of->loose) {
        if ((*route)->local_rank == place && (*route)->peer == peer_place)
            hear(cw_link_class_of((*route)->link) == CW_LINK_SDMA ? &inside : &between,
                 (*route)->link);
    }
    if (inside.link == CW_NULL && between.link == CW_NULL)
        return;
    cw_symbol host = cw_catalog_process(catalog, of->rank).host;
    cw_symbol peer_host = cw_catalog_process(catalog, peer_rank).host;
    if (host != CW_NULL && peer_host != CW_NULL)
        *heard = host == peer_host ? inside : between;
    else if (inside.link == CW_NULL || between.link == CW_NULL)
        *heard = inside.link == CW_NULL ? between : inside;
}

cw_symbol cw_routes_link(cw_routes *routes, cw_symbol group, int64_t rank, int64_t peer_rank,
                         int64_t peer_place)
{
    const rank_routes *of = cw_map_find(&routes->ranks, &rank);
    if (!of || !cw_map_find(&routes->places->catalog->groups, &group))
        return CW_NULL;
    int64_t place = cw_place_of_rank(routes->places, group, rank);
    peer_place = cw_or(peer_place, cw_place_of_rank(routes->places, group, peer_rank));
    testimony heard = {CW_NULL};
    const cw_array *ties = ties_of(routes, group);
    for (size_t i = 0; i < ties->count && peer_place != CW_NULL; i++)
        hear_seat(&heard, *CW_AT(ties, cw_communicator *, i), place, peer_place, CW_NULL);
    /* Two devices are joined in the same way in any communicator. */
    if (heard.link == CW_NULL && peer_rank != CW_NULL) {
        CW_EACH (const cw_route *, member, &of->memberships)
            hear_seat(&heard, cw_map_find(&routes->communicators, &(*member)->group),
                      (*member)->local_rank, CW_NULL, peer_rank);
    }
    if (heard.link == CW_NULL && ties->count)
        hear_loose(&heard, routes->places->catalog, of, place, peer_place, peer_rank);
    return heard.is_disputed ? CW_NULL : heard.link;
}
