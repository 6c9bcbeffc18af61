#include "aggregator/analysis/matrix.h"

#include "proto/op_types.h"

const char *const cw_pattern_names[CW_PATTERN_COUNT] = {"ring", "chain", "direct", "tree"};

typedef struct {
    cw_cell_key cell;
    cw_symbol link;
    int64_t bytes;
} link_use;

typedef struct {
    int64_t rank;
    cw_symbol host;
} rank_host;

typedef struct {
    cw_symbol host;
    int64_t lowest_rank;
} host_line;

/* A member of a group, of which either number may be unknown. */
typedef struct {
    int64_t rank;
    int64_t place;
    int64_t others; /* Further members that it stands for, whose traffic is in the same cell. */
} member;

/* The members of a group on one line of the receivers' axis. */
typedef struct {
    int64_t leader;
    member first;
    int64_t second_rank; /* Stands for the others when the first is the sender. */
} line_members;

/* A group's members by line, so that sending to each costs a step for each line and not for each
 * member. */
typedef struct {
    cw_symbol group;
    cw_map lines;  /* line_members */
    bool is_whole; /* All are placed. */
} audience;

void cw_matrix_init(cw_matrix *matrix, const cw_catalog *catalog, cw_matrix_scope scope)
{
    *matrix = (cw_matrix){.scope = scope,
                          .cells = CW_MAP(cw_cell, CW_CELL_KEY_WORDS),
                          .by_link = CW_MAP(link_use, CW_CELL_KEY_WORDS + 1),
                          .hosts = CW_MAP(rank_host, 1),
                          .lines = CW_MAP(host_line, 1),
                          .audiences = CW_MAP(audience, 1)};
    cw_places_init(&matrix->places, catalog);
    cw_routes_init(&matrix->routes, &matrix->places);
    CW_EACH (const cw_process, process, &catalog->processes.items) {
        cw_symbol host = cw_catalog_process(catalog, process->rank).host;
        if (host == CW_NULL)
            continue;
        bool added;
        ((rank_host *)cw_map_insert(&matrix->hosts, &process->rank, NULL))->host = host;
        host_line *line = cw_map_insert(&matrix->lines, &host, &added);
        line->lowest_rank = added ? process->rank : cw_min(line->lowest_rank, process->rank);
    }
}

void cw_matrix_free(cw_matrix *matrix)
{
    cw_routes_free(&matrix->routes);
    cw_array_free(&matrix->hops);
    cw_places_free(&matrix->places);
    cw_map_free(&matrix->cells);
    cw_map_free(&matrix->by_link);
    cw_map_free(&matrix->hosts);
    cw_map_free(&matrix->lines);
    CW_EACH (audience, each, &matrix->audiences.items)
        cw_map_free(&each->lines);
    cw_map_free(&matrix->audiences);
}

void cw_matrix_clear(cw_matrix *matrix)
{
    cw_map_clear(&matrix->cells);
    cw_map_clear(&matrix->by_link);
}

cw_symbol cw_matrix_host(const cw_matrix *matrix, int64_t rank)
{
    const rank_host *known = cw_map_find(&matrix->hosts, &rank);
    return known ? known->host : CW_NULL;
}

static int64_t line_of(const cw_matrix *matrix, const cw_axis *axis, int64_t rank)
{
    if (axis)
        return cw_axis_leader(axis, rank);
    cw_symbol host = matrix->scope.by_host ? cw_matrix_host(matrix, rank) : CW_NULL;
    const host_line *line = host == CW_NULL ? NULL : cw_map_find(&matrix->lines, &host);
    return line ? line->lowest_rank : rank;
}

static member member_at(cw_matrix *matrix, const cw_link_total *total, int64_t place)
{
    return (member){cw_rank_at_place(&matrix->places, total->group, place), place};
}

static member peer_of(cw_matrix *matrix, const cw_link_total *total)
{
    return total->form & CW_LINK_PEER_IS_LOCAL ? member_at(matrix, total, total->peer)
                                               : (member){total->peer, CW_NULL};
}

static bool is_same(member a, member b)
{
    return a.rank != CW_NULL || b.rank != CW_NULL ? a.rank == b.rank : a.place == b.place;
}

static bool is_among(const cw_array *ranks, int64_t rank)
{
    return !ranks || cw_ranges_contain(ranks, rank);
}

static int64_t times(int64_t amount, member to)
{
    int64_t product;
    if (amount == CW_NULL)
        return CW_NULL;
    return __builtin_mul_overflow(amount, to.others + 1, &product) ? INT64_MAX : product;
}

/* NULL if the scope leaves it out. */
static cw_cell *add_to_cell(cw_matrix *matrix, const cw_link_total *total, member to, double share)
{
    const cw_matrix_scope *scope = &matrix->scope;
    if ((!cw_passes(scope->rank, total->rank) && scope->rank != to.rank) ||
        !is_among(scope->receivers, to.rank))
        return NULL;
    if (to.rank == total->rank && !scope->inner) {
        matrix->has_inner = true;
        return NULL;
    }
    cw_cell_key key = {line_of(matrix, scope->src_axis, total->rank),
                       line_of(matrix, scope->dst_axis, to.rank), CW_NULL, CW_NULL};
    if (to.rank == CW_NULL) {
        key.group = total->group;
        key.place = to.place;
    }
    bool added;
    cw_cell *cell = cw_map_insert(&matrix->cells, &key, &added);
    if (added)
        cell->count = cell->known_bytes = cell->time_ns = cell->link = CW_NULL;
    cell->count = cw_sum(cell->count, times(total->count, to));
    cell->timed_bytes += share * (double)cw_or(total->timed_bytes, 0);
    cell->time_ns = cw_sum(cell->time_ns, times(total->time_ns, to));
    return cell;
}

/* A tie goes to the lower symbol, so that the order of the totals does not matter. */
static void add_link_use(cw_matrix *matrix, cw_cell *cell, cw_symbol link, int64_t bytes)
{
    if (link == CW_NULL)
        return;
    link_use *use = cw_map_insert(&matrix->by_link, &(link_use){cell->key, link}, NULL);
    use->bytes = cw_sum(use->bytes, bytes);
    const link_use *best = cw_map_find(&matrix->by_link, &(link_use){cell->key, cell->link});
    if (!best || use->bytes > best->bytes || (use->bytes == best->bytes && use->link < best->link))
        cell->link = use->link;
}

static cw_symbol routed_link(cw_matrix *matrix, const cw_link_total *total, member to)
{
    return total->form & CW_LINK_NOT_NCCL
               ? CW_NULL
               : cw_routes_link(&matrix->routes, total->group, total->rank, to.rank, to.place);
}

static void add_known(cw_matrix *matrix, const cw_link_total *total)
{
    member to = peer_of(matrix, total);
    cw_cell *cell = add_to_cell(matrix, total, to, 1);
    if (!cell)
        return;
    cell->known_bytes = cw_sum(cell->known_bytes, total->bytes);
    cell->basis |= total->form & CW_LINK_REPORTED_BY_PEER ? CW_REPORTED_BASIS : CW_MEASURED;
    add_link_use(matrix, cell,
                 total->link == CW_NULL ? routed_link(matrix, total, to) : total->link,
                 total->bytes);
}

/* The rank sends `parts` out of `whole` of each buffer, to each that `to` stands for. */
static void add_share(cw_matrix *matrix, const cw_link_total *total, cw_pattern pattern, member to,
                      int64_t parts, int64_t whole)
{
    cw_symbol link = routed_link(matrix, total, to);
    if (total->form & CW_LINK_BESIDE_NETWORK && cw_link_class_of(link) != CW_LINK_SDMA)
        return;
    parts *= to.others + 1;
    cw_cell *cell = add_to_cell(matrix, total, to, (double)parts / (double)whole);
    if (!cell)
        return;
    double bytes = (double)total->bytes * (double)parts / (double)whole;
    cell->modelled_bytes += bytes;
    cell->patterns |= 1 << pattern;
    cell->basis |= CW_MODELLED;
    add_link_use(matrix, cell, link, (int64_t)fmin(bytes, (double)CW_MAX_TIME_NS));
}

/* Leaves in matrix->hops where the library's own rings or trees lead, if that is known. */
static bool find_hops(cw_matrix *matrix, const cw_link_total *total, bool of_trees)
{
    return !(total->form & CW_LINK_NOT_NCCL) &&
           cw_routes_hops(&matrix->routes, total->group, total->rank, of_trees, &matrix->hops);
}

/* Each channel carries an equal part of the buffer round its own ring. A chain is the ring less one
 * link, and `end` is where that would lead. */
static void add_to_next(cw_matrix *matrix, const cw_link_total *total, cw_pattern pattern,
                        const member *end, int64_t parts, int64_t whole)
{
    bool is_routed = find_hops(matrix, total, false);
    if (!is_routed && total->form & CW_LINK_BESIDE_NETWORK)
        return;
    if (!is_routed) {
        const cw_group *group = cw_map_find(&matrix->places.catalog->groups, &total->group);
        int64_t place = cw_place_of_rank(&matrix->places, total->group, total->rank);
        matrix->hops.count = 0;
        *CW_PUSH(&matrix->hops, cw_hop) =
            (cw_hop){place == CW_NULL ? CW_NULL : (place + 1) % group->size, 1, 1};
    }
    matrix->has_routed |= is_routed;
    matrix->has_unrouted |= !is_routed && !(total->form & CW_LINK_NOT_NCCL);
    CW_EACH (const cw_hop, hop, &matrix->hops) {
        member next = member_at(matrix, total, hop->place);
        if (!end || !is_same(next, *end))
            add_share(matrix, total, pattern, next, parts * hop->channels, whole * hop->out_of);
    }
}

/* A channel's part goes up its tree to be reduced, and comes down again. */
static bool add_to_tree(cw_matrix *matrix, const cw_link_total *total)
{
    if (!(total->form & CW_LINK_AS_TREE) || !find_hops(matrix, total, true))
        return false;
    matrix->has_routed = true;
    CW_EACH (const cw_hop, hop, &matrix->hops)
        add_share(matrix, total, CW_PATTERN_TREE, member_at(matrix, total, hop->place),
                  hop->channels, hop->out_of);
    return true;
}

static const audience *audience_of(cw_matrix *matrix, const cw_link_total *total, int64_t size)
{
    bool added;
    audience *all = cw_map_insert(&matrix->audiences, &total->group, &added);
    if (!added)
        return all;
    *all = (audience){total->group, CW_MAP(line_members, 1), true};
    for (int64_t place = 0; place < size && all->is_whole; place++) {
        member to = member_at(matrix, total, place);
        all->is_whole = to.rank != CW_NULL;
        if (!is_among(matrix->scope.receivers, to.rank))
            continue;
        int64_t leader = line_of(matrix, matrix->scope.dst_axis, to.rank);
        line_members *line = cw_map_insert(&all->lines, &leader, &added);
        if (added)
            line->first = to;
        else if (!line->first.others++)
            line->second_rank = to.rank;
    }
    return all;
}

/* False if the members on a line may differ: in their link, or in whether the scope takes them. */
static bool add_to_each_line(cw_matrix *matrix, const cw_link_total *total, int64_t size,
                             int64_t whole)
{
    const cw_matrix_scope *scope = &matrix->scope;
    if (scope->rank != CW_NULL || matrix->places.catalog->routes.items.count)
        return false;
    const audience *all = audience_of(matrix, total, size);
    if (!all->is_whole)
        return false;
    int64_t own = is_among(scope->receivers, total->rank)
                      ? line_of(matrix, scope->dst_axis, total->rank)
                      : CW_NULL;
    CW_EACH (const line_members, line, &all->lines.items) {
        member to = line->first;
        if (line->leader == own && !to.others--)
            continue;
        if (to.rank == total->rank)
            to.rank = line->second_rank;
        add_share(matrix, total, CW_PATTERN_DIRECT, to, 1, whole);
    }
    return true;
}

static void add_to_each(cw_matrix *matrix, const cw_link_total *total, int64_t size, int64_t whole)
{
    /* Without the sender's own place, any of the unknown ones could be it. */
    if (cw_place_of_rank(&matrix->places, total->group, total->rank) == CW_NULL) {
        add_share(matrix, total, CW_PATTERN_DIRECT, (member){CW_NULL, CW_NULL}, size - 1, whole);
        return;
    }
    if (add_to_each_line(matrix, total, size, whole))
        return;
    for (int64_t place = 0; place < size; place++) {
        member to = member_at(matrix, total, place);
        if (to.rank != total->rank)
            add_share(matrix, total, CW_PATTERN_DIRECT, to, 1, whole);
    }
}

static void add_modelled(cw_matrix *matrix, const cw_link_total *total)
{
    const cw_group *group = cw_map_find(&matrix->places.catalog->groups, &total->group);
    int64_t n = group->size;
    member self = {total->rank, cw_place_of_rank(&matrix->places, total->group, total->rank)};
    member root = peer_of(matrix, total);
    cw_op_type type = cw_op_type_of(total->type);
    bool rooted =
        type == CW_BROADCAST || type == CW_REDUCE || type == CW_GATHER || type == CW_SCATTER;
    bool is_rest = total->form & CW_LINK_BESIDE_NETWORK;
    if (type == CW_BARRIER || (is_rest && !matrix->places.catalog->routes.items.count))
        return;
    matrix->has_unsized |= !group->states_size;
    if (n < 2)
        return;
    if (rooted && total->peer == CW_NULL)
        type = CW_OTHER_TYPE;
    switch (type) {
    case CW_ALL_REDUCE:
        if (!add_to_tree(matrix, total))
            add_to_next(matrix, total, CW_PATTERN_RING, NULL, 2 * (n - 1), n);
        break;
    case CW_ALL_GATHER:
    case CW_REDUCE_SCATTER:
        add_to_next(matrix, total, CW_PATTERN_RING, NULL, n - 1, n);
        break;
    case CW_ALLTOALL:
        add_to_each(matrix, total, n, n);
        break;
    case CW_BROADCAST:
        add_to_next(matrix, total, CW_PATTERN_CHAIN, &root, 1, 1);
        break;
    case CW_REDUCE:
        if (!is_same(self, root))
            add_to_next(matrix, total, CW_PATTERN_CHAIN, NULL, 1, 1);
        break;
    case CW_GATHER:
        if (!is_same(self, root))
            add_share(matrix, total, CW_PATTERN_DIRECT, root, 1, 1);
        break;
    case CW_SCATTER:
        if (is_same(self, root))
            add_to_each(matrix, total, n, 1);
        break;
    default:
        if (cw_passes(matrix->scope.rank, total->rank) && !is_rest)
            matrix->patternless += total->count;
    }
}

void cw_matrix_add(cw_matrix *matrix, const cw_link_total *total)
{
    if (!is_among(matrix->scope.senders, total->rank))
        return;
    if (total->form & CW_LINK_IS_PATTERN)
        add_modelled(matrix, total);
    else if (!(total->form & CW_LINK_REPORTED_BY_LINK))
        add_known(matrix, total);
}
