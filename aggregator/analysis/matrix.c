#include "aggregator/analysis/matrix.h"

#include "proto/op_types.h"

const char *const cw_pattern_names[CW_PATTERN_COUNT] = {"ring", "chain", "direct"};

typedef struct {
    int64_t key;
    int64_t value;
} pair;

/* A group's known members, by place in the group and by global rank. */
typedef struct {
    cw_symbol group;
    int64_t size;
    cw_map rank_at, place_of; /* pair */
} member_order;

typedef struct {
    int64_t dst;
    cw_symbol link;
    int64_t bytes;
} link_use;

void cw_matrix_init(cw_matrix *matrix, const cw_catalog *catalog)
{
    *matrix =
        (cw_matrix){catalog, CW_MAP(member_order, 1), CW_MAP(cw_cell, 1), CW_MAP(link_use, 2)};
}

void cw_matrix_free(cw_matrix *matrix)
{
    CW_EACH (member_order, order, &matrix->orders.items) {
        cw_map_free(&order->rank_at);
        cw_map_free(&order->place_of);
    }
    cw_map_free(&matrix->orders);
    cw_map_free(&matrix->cells);
    cw_map_free(&matrix->by_link);
}

static int64_t look_up(const cw_map *pairs, int64_t key)
{
    const pair *found = cw_map_find(pairs, &key);
    return found ? found->value : CW_NULL;
}

static const member_order *order_of(cw_matrix *matrix, cw_symbol id)
{
    bool added;
    member_order *order = cw_map_insert(&matrix->orders, &id, &added);
    if (!added)
        return order;
    const cw_group *group = cw_map_find(&matrix->catalog->groups, &id);
    *order = (member_order){id, group->size, CW_MAP(pair, 1), CW_MAP(pair, 1)};
    cw_array members = {0};
    cw_catalog_list_members(matrix->catalog, group, &members);
    /* With every member known, their order stands in for local ranks that were not declared. */
    bool complete = (int64_t)members.count == group->size;
    for (size_t i = 0; i < members.count; i++) {
        const cw_membership *member = CW_AT(&members, cw_membership, i);
        int64_t place = complete ? (int64_t)i : member->local_rank;
        if (place == CW_NULL)
            continue;
        ((pair *)cw_map_insert(&order->rank_at, &place, NULL))->value = member->rank;
        ((pair *)cw_map_insert(&order->place_of, &member->rank, NULL))->value = place;
    }
    cw_array_free(&members);
    return order;
}

/* NULL, and counted as unplaced, if the destination is not known. */
static cw_cell *add_to_cell(cw_matrix *matrix, const cw_link_total *total, int64_t dst,
                            double share)
{
    if (dst == CW_NULL) {
        matrix->unplaced += total->count;
        return NULL;
    }
    bool added;
    cw_cell *cell = cw_map_insert(&matrix->cells, &dst, &added);
    if (added)
        cell->measured_bytes = cell->time_ns = cell->link = CW_NULL;
    cell->count += total->count;
    cell->timed_bytes += share * (double)cw_or(total->timed_bytes, 0);
    cell->time_ns = cw_sum(cell->time_ns, total->time_ns);
    return cell;
}

static void add_measured(cw_matrix *matrix, const cw_link_total *total)
{
    int64_t dst = total->peer;
    if (total->form & CW_LINK_PEER_IS_LOCAL)
        dst = look_up(&order_of(matrix, total->group)->rank_at, dst);
    cw_cell *cell = add_to_cell(matrix, total, dst, 1);
    if (!cell)
        return;
    cell->measured_bytes = cw_sum(cell->measured_bytes, total->bytes);
    if (total->link != CW_NULL) {
        link_use *use = cw_map_insert(&matrix->by_link, (int64_t[]){dst, total->link}, NULL);
        use->bytes = cw_sum(use->bytes, total->bytes);
    }
}

/* The rank sends `parts` out of `whole` of each buffer to `dst`. */
static void add_share(cw_matrix *matrix, const cw_link_total *total, cw_pattern pattern,
                      int64_t dst, int64_t parts, int64_t whole)
{
    cw_cell *cell = add_to_cell(matrix, total, dst, (double)parts / (double)whole);
    if (cell) {
        cell->modelled_bytes += (double)total->bytes * (double)parts / (double)whole;
        cell->patterns |= 1 << pattern;
    }
}

static void add_to_each(cw_matrix *matrix, const cw_link_total *total, const member_order *order,
                        int64_t whole)
{
    CW_EACH (const pair, member, &order->rank_at.items) {
        if (member->value != total->rank)
            add_share(matrix, total, CW_PATTERN_DIRECT, member->value, 1, whole);
    }
}

static void add_modelled(cw_matrix *matrix, const cw_link_total *total)
{
    const member_order *order = order_of(matrix, total->group);
    int64_t n = order->size, place = look_up(&order->place_of, total->rank);
    int64_t next = place == CW_NULL ? CW_NULL : look_up(&order->rank_at, (place + 1) % n);
    int64_t root =
        total->form & CW_LINK_PEER_IS_LOCAL ? look_up(&order->rank_at, total->peer) : total->peer;
    cw_op_type type = cw_op_type_of(total->type);
    bool rooted =
        type == CW_BROADCAST || type == CW_REDUCE || type == CW_GATHER || type == CW_SCATTER;
    if (n < 2 || type == CW_BARRIER)
        return;
    if (rooted && root == CW_NULL)
        type = CW_OTHER_TYPE;
    switch (type) {
    case CW_ALL_REDUCE:
        add_share(matrix, total, CW_PATTERN_RING, next, 2 * (n - 1), n);
        break;
    case CW_ALL_GATHER:
    case CW_REDUCE_SCATTER:
        add_share(matrix, total, CW_PATTERN_RING, next, n - 1, n);
        break;
    case CW_ALLTOALL:
        add_to_each(matrix, total, order, n);
        break;
    case CW_BROADCAST:
    case CW_REDUCE:
        /* The chain is the ring less one link: the one into the root, or the one out of it. */
        if ((type == CW_BROADCAST ? next : total->rank) != root)
            add_share(matrix, total, CW_PATTERN_CHAIN, next, 1, 1);
        break;
    case CW_GATHER:
        if (total->rank != root)
            add_share(matrix, total, CW_PATTERN_DIRECT, root, 1, 1);
        break;
    case CW_SCATTER:
        if (total->rank == root)
            add_to_each(matrix, total, order, 1);
        break;
    default:
        matrix->unplaced += total->count;
    }
}

void cw_matrix_row(cw_matrix *matrix, const cw_link_total *totals, size_t count)
{
    cw_map_clear(&matrix->cells);
    cw_map_clear(&matrix->by_link);
    for (size_t i = 0; i < count; i++) {
        if (totals[i].form & CW_LINK_IS_PATTERN)
            add_modelled(matrix, &totals[i]);
        else if (!(totals[i].form & CW_LINK_REPORTED_BY_LINK))
            add_measured(matrix, &totals[i]);
    }
    CW_EACH (const link_use, use, &matrix->by_link.items) {
        cw_cell *cell = cw_map_find(&matrix->cells, &use->dst);
        const link_use *best = cw_map_find(&matrix->by_link, (int64_t[]){use->dst, cell->link});
        if (!best || use->bytes > best->bytes)
            cell->link = use->link;
    }
    cw_map_sort(&matrix->cells);
}
