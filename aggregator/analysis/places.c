#include "aggregator/analysis/places.h"

typedef struct {
    int64_t key;
    int64_t value;
} pair;

typedef struct {
    cw_symbol group;
    int64_t size;
    cw_map rank_at, place_of; /* pair, for the known members. */
    /* Unknown members are taken to be at first_rank + stride * place. No stride, no inference. */
    int64_t first_rank, stride;
} member_order;

void cw_places_init(cw_places *places, const cw_catalog *catalog)
{
    *places = (cw_places){catalog, CW_MAP(member_order, 1)};
}

void cw_places_free(cw_places *places)
{
    CW_EACH (member_order, order, &places->orders.items) {
        cw_map_free(&order->rank_at);
        cw_map_free(&order->place_of);
    }
    cw_map_free(&places->orders);
}

static int64_t look_up(const cw_map *pairs, int64_t key)
{
    const pair *found = cw_map_find(pairs, &key);
    return found ? found->value : CW_NULL;
}

/* One member shows no spacing. But ranks rise with places, so a member whose rank is its place has
 * no gap below it, and a job's only group, or one of its size, is all its ranks. */
static int64_t stride_of_one(const cw_catalog *catalog, const member_order *order, const pair *only)
{
    bool is_world = catalog->groups.items.count == 1 ||
                    order->size == cw_catalog_process(catalog, only->value).world_size;
    return only->key == only->value && (only->key > 0 || is_world) ? 1 : 0;
}

/* Whether the spacing takes in a rank that would have shown itself if it were a member. */
static bool takes_in_outsider(const cw_catalog *catalog, const member_order *order, int64_t stride)
{
    for (int64_t place = 0; place < order->size; place++) {
        int64_t number = order->first_rank + stride * place;
        const cw_rank *rank = cw_map_find(&catalog->ranks, &number);
        if (rank && rank->op_origin != CW_NULL &&
            !cw_catalog_find_membership(catalog, order->group, number) &&
            !cw_catalog_dropped(catalog, number))
            return true;
    }
    return false;
}

/* Frameworks cut their groups from a grid of ranks, so members are evenly spaced. */
static void find_spacing(const cw_catalog *catalog, member_order *order)
{
    const pair *known = order->rank_at.items.items;
    size_t count = order->rank_at.items.count;
    if (!count)
        return;
    int64_t stride = count == 1 ? stride_of_one(catalog, order, known)
                                : (known[1].value - known[0].value) / (known[1].key - known[0].key);
    order->first_rank = known[0].value - stride * known[0].key;
    for (size_t i = 0; i < count; i++) {
        if (known[i].value != order->first_rank + stride * known[i].key)
            return;
    }
    int64_t last_rank = order->first_rank + stride * (order->size - 1);
    int64_t world_size = cw_catalog_process(catalog, known[0].value).world_size;
    if (stride > 0 && order->first_rank >= 0 && last_rank < cw_or(world_size, CW_MAX_RANKS) &&
        !takes_in_outsider(catalog, order, stride))
        order->stride = stride;
}

/* With every member known, their order stands in for local ranks that were not declared. */
static bool is_complete(const cw_array *members, int64_t size)
{
    for (size_t i = 0; i < members->count; i++) {
        int64_t declared = CW_AT(members, cw_membership, i)->local_rank;
        if (declared != CW_NULL && declared != (int64_t)i)
            return false;
    }
    return (int64_t)members->count == size;
}

static const member_order *order_of(cw_places *places, cw_symbol id)
{
    bool added;
    member_order *order = cw_map_insert(&places->orders, &id, &added);
    if (!added)
        return order;
    const cw_group *group = cw_map_find(&places->catalog->groups, &id);
    *order = (member_order){id, group->size, CW_MAP(pair, 1), CW_MAP(pair, 1)};
    cw_array members = {0};
    cw_catalog_list_members(places->catalog, group, &members);
    bool complete = is_complete(&members, group->size);
    for (size_t i = 0; i < members.count; i++) {
        const cw_membership *member = CW_AT(&members, cw_membership, i);
        int64_t place = complete ? (int64_t)i : member->local_rank;
        if (place == CW_NULL)
            continue;
        ((pair *)cw_map_insert(&order->rank_at, &place, NULL))->value = member->rank;
        ((pair *)cw_map_insert(&order->place_of, &member->rank, NULL))->value = place;
    }
    cw_array_free(&members);
    find_spacing(places->catalog, order);
    return order;
}

int64_t cw_rank_at_place(cw_places *places, cw_symbol group, int64_t place)
{
    const member_order *order = order_of(places, group);
    int64_t rank = look_up(&order->rank_at, place);
    if (rank != CW_NULL || !order->stride || place < 0 || place >= order->size)
        return rank;
    places->has_inferred = true;
    return order->first_rank + order->stride * place;
}

int64_t cw_place_of_rank(cw_places *places, cw_symbol group, int64_t rank)
{
    return look_up(&order_of(places, group)->place_of, rank);
}
