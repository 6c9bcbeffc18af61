#include "aggregator/analysis/catalog.h"

#include <stdlib.h>
#include <string.h>

/* clang-format off */
CW_SCHEMA(cw_rank_schema, cw_rank, "rank", 32, 1,
          {"rank", 1}, {"base_ns", 2}, {"step_origin", 3}, {"compute_origin", 4},
          {"liveness", 5}, {"op_origin", 6}, {"figure_origin", 7}, {"extent_origins", 8},
          {"numbers_ops", 9}, {"samples_compute", 10});
CW_SCHEMA(cw_membership_schema, cw_membership, "membership", 33, 2,
          {"group", 1, CW_FIELD_SYMBOL}, {"rank", 2}, {"local_rank", 3}, {"size", 4},
          {"role", 5, CW_FIELD_SYMBOL}, {"name", 6, CW_FIELD_SYMBOL}, {"op_origin", 7},
          {"task_origin", 8}, {"first_slice", 9, CW_FIELD_INT, CW_FOLD_MIN},
          {"revision", 10});
CW_SCHEMA(cw_lost_schema, cw_lost, "lost", 34, 3,
          {"rank", 1}, {"source", 2}, {"reason", 3, CW_FIELD_SYMBOL}, {"count", 4},
          {"by_ns", 5, CW_FIELD_INT, CW_FOLD_MIN});
CW_SCHEMA(cw_claim_schema, cw_claim, "claim", 35, 2,
          {"rank", 1}, {"origin", 2}, {"incarnation", 3}, {"started_ns", 4});
CW_SCHEMA(cw_extent_schema, cw_extent, "extent", 36, 4,
          {"rank", 1}, {"part", 2}, {"origin", 3}, {"source", 4},
          {"first_ns", 5, CW_FIELD_INT, CW_FOLD_MIN}, {"last_ns", 6},
          {"first_step", 7, CW_FIELD_INT, CW_FOLD_MIN}, {"last_step", 8});
CW_SCHEMA(cw_wide_schema, cw_range, "wide", 37, 1, {"first", 1}, {"end", 2});
/* clang-format on */

/* One of the catalog's stored tables. */
typedef struct {
    const cw_schema *schema;
    cw_map *map;
} part;

typedef struct {
    int64_t table, page;
} changed_page;

enum {
    PARTS = CW_ROUTE_TABLE + 1,
    PAGE_ROWS = 256,
};

static void list_parts(cw_catalog *catalog, part parts[PARTS])
{
    parts[0] = (part){&cw_rank_schema, &catalog->ranks};
    parts[1] = (part){cw_kind_schema(CW_PROCESS), &catalog->processes};
    parts[CW_MEMBERSHIP_TABLE] = (part){&cw_membership_schema, &catalog->memberships};
    parts[3] = (part){&cw_lost_schema, &catalog->losses};
    parts[4] = (part){&cw_claim_schema, &catalog->claims};
    parts[5] = (part){&cw_extent_schema, &catalog->extents};
    parts[6] = (part){&cw_wide_schema, &catalog->wide};
    parts[CW_ROUTE_TABLE] = (part){cw_kind_schema(CW_ROUTE), &catalog->routes};
}

void cw_catalog_init(cw_catalog *catalog)
{
    *catalog = (cw_catalog){
        .ranks = CW_MAP(cw_rank, 1),
        .processes = CW_MAP(cw_process, 3), /* The position, which is CW_NULL; origin; rank. */
        .memberships = CW_MAP(cw_membership, 2),
        .groups = CW_MAP(cw_group, 1),
        .losses = CW_MAP(cw_lost, 3),
        .claims = CW_MAP(cw_claim, 2),
        .extents = CW_MAP(cw_extent, 4),
        .wide = CW_MAP(cw_range, 1),
        .routes = CW_MAP(cw_route, offsetof(cw_route, channel_mask) / sizeof(int64_t)),
        .changed = CW_MAP(changed_page, 2),
    };
}

void cw_catalog_free(cw_catalog *catalog)
{
    part parts[PARTS];
    list_parts(catalog, parts);
    for (size_t i = 0; i < PARTS; i++)
        cw_map_free(parts[i].map);
    CW_EACH (cw_group, group, &catalog->groups.items)
        cw_array_free(&group->members);
    cw_map_free(&catalog->groups);
    cw_map_free(&catalog->changed);
    cw_symbols_free(&catalog->symbols);
}

void cw_catalog_touch(cw_catalog *catalog, const void *row)
{
    part parts[PARTS];
    list_parts(catalog, parts);
    for (int64_t p = 0; p < PARTS; p++) {
        const cw_map *map = parts[p].map;
        size_t index = ((uintptr_t)row - (uintptr_t)map->items.items) / map->item_size;
        if (index >= map->items.count)
            continue;
        cw_map_insert(&catalog->changed, (int64_t[]){p, (int64_t)index / PAGE_ROWS}, NULL);
        catalog->revision += map != &catalog->losses && map != &catalog->claims &&
                             map != &catalog->wide && map != &catalog->routes;
    }
}

cw_rank *cw_catalog_rank(cw_catalog *catalog, int64_t rank)
{
    bool added;
    cw_rank *found = cw_map_insert(&catalog->ranks, &rank, &added);
    if (added) {
        cw_row_clear(&cw_rank_schema, found);
        found->rank = rank;
        cw_catalog_touch(catalog, found);
    }
    return found;
}

static cw_group *group_of(cw_catalog *catalog, const cw_membership *member)
{
    bool added;
    cw_group *group = cw_map_insert(&catalog->groups, &member->group, &added);
    if (added)
        group->role = group->name = group->revision = CW_NULL;
    return group;
}

static void describe_group(cw_group *group, const cw_membership *member)
{
    group->size = cw_max(group->size, cw_max(member->size, (int64_t)group->members.count));
    group->states_size |= member->size != CW_NULL;
    if (member->revision < group->revision)
        return;
    if (member->revision > group->revision)
        group->role = group->name = CW_NULL;
    group->revision = member->revision;
    group->role = cw_max(group->role, member->role);
    group->name = cw_max(group->name, member->name);
}

static cw_group *join_group(cw_catalog *catalog, const cw_membership *member)
{
    cw_group *group = group_of(catalog, member);
    *CW_PUSH(&group->members, int64_t) = member->rank;
    describe_group(group, member);
    return group;
}

cw_membership *cw_catalog_membership(cw_catalog *catalog, cw_symbol group, int64_t rank,
                                     const cw_symbols *symbols)
{
    bool added;
    cw_membership *member = cw_map_insert(&catalog->memberships, (int64_t[]){group, rank}, &added);
    if (added) {
        cw_row_clear(&cw_membership_schema, member);
        member->group = group;
        member->rank = rank;
        cw_symbols_copy(&catalog->symbols, symbols, group);
        join_group(catalog, member);
        cw_catalog_touch(catalog, member);
    }
    return member;
}

cw_lost *cw_catalog_lost(cw_catalog *catalog, int64_t rank, int64_t source, const char *reason)
{
    int64_t key[] = {rank, source, cw_symbols_add(&catalog->symbols, reason)};
    bool added;
    cw_lost *lost = cw_map_insert(&catalog->losses, key, &added);
    if (added) {
        lost->by_ns = CW_NULL;
        cw_catalog_touch(catalog, lost);
    }
    return lost;
}

bool cw_catalog_note_collective(cw_catalog *catalog, cw_membership *member, int64_t slice)
{
    bool is_first = member->first_slice == CW_NULL;
    if (is_first)
        group_of(catalog, member)->reporting++;
    if (is_first || slice < member->first_slice) {
        member->first_slice = slice;
        cw_catalog_touch(catalog, member);
    }
    return is_first;
}

/* Folds a definition into a row of the catalog, and keeps its text. */
static void fold_in(cw_catalog *catalog, const cw_schema *schema, void *into, const void *from,
                    const cw_symbols *symbols)
{
    int64_t before[sizeof(cw_process) / sizeof(int64_t)];
    _Static_assert(sizeof before >= sizeof(cw_membership) && sizeof before >= sizeof(cw_route),
                   "room for any row");
    memcpy(before, into, cw_row_size(schema));
    cw_row_fold(schema, into, from);
    if (cw_row_compare(schema, before, into, 0) == 0)
        return;
    cw_symbols_copy_row(&catalog->symbols, symbols, schema, into);
    cw_catalog_touch(catalog, into);
}

static uint64_t bit_of_origin(int64_t origin)
{
    return origin >= 0 && origin <= CW_ORIGIN_LIMIT ? UINT64_C(1) << origin : 0;
}

void cw_catalog_define_process(cw_catalog *catalog, const cw_process *process,
                               const cw_symbols *symbols)
{
    const cw_schema *schema = cw_kind_schema(CW_PROCESS);
    cw_process defined = *process;
    defined.position = CW_NULL;
    bool added;
    cw_process *stored = cw_map_insert(&catalog->processes, &defined, &added);
    catalog->process_origins |= bit_of_origin(process->origin);
    if (added || defined.revision > stored->revision)
        cw_row_clear(schema, stored);
    if (defined.revision >= stored->revision)
        fold_in(catalog, schema, stored, &defined, symbols);
    cw_catalog_rank(catalog, process->rank);
}

void cw_catalog_define_member(cw_catalog *catalog, const cw_member *member,
                              const cw_symbols *symbols)
{
    cw_membership *stored = cw_catalog_membership(catalog, member->group, member->rank, symbols);
    cw_membership defined = *stored;
    defined.local_rank = member->local_rank;
    defined.size = member->size;
    if (member->revision > stored->revision)
        stored->role = stored->name = CW_NULL;
    if (member->revision >= stored->revision) {
        defined.role = member->role;
        defined.name = member->name;
        defined.revision = member->revision;
    }
    fold_in(catalog, &cw_membership_schema, stored, &defined, symbols);
    describe_group(group_of(catalog, stored), stored);
}

void cw_catalog_define_route(cw_catalog *catalog, const cw_route *route, const cw_symbols *symbols)
{
    const cw_schema *schema = cw_kind_schema(CW_ROUTE);
    cw_route defined = *route;
    defined.position = defined.origin = defined.start_ns = CW_NULL;
    bool added;
    cw_route *stored = cw_map_insert(&catalog->routes, &defined, &added);
    if (added)
        cw_row_clear(schema, stored);
    fold_in(catalog, schema, stored, &defined, symbols);
}

bool cw_catalog_extend(cw_catalog *catalog, const cw_extent *extent)
{
    bool added;
    cw_extent *stored = cw_map_insert(&catalog->extents, extent, &added), before = *stored;
    if (added)
        *stored = *extent;
    cw_row_fold(&cw_extent_schema, stored, extent);
    if (!added && memcmp(stored, &before, sizeof before) == 0)
        return false;
    cw_catalog_touch(catalog, stored);
    return true;
}

void cw_catalog_widen(cw_catalog *catalog, cw_range slices)
{
    const cw_array *wide = &catalog->wide.items;
    cw_range *last = wide->count ? CW_AT(wide, cw_range, wide->count - 1) : NULL;
    if (!last || last->end < slices.first)
        last = cw_map_insert(&catalog->wide, &slices.first, NULL);
    else if (last->end >= slices.end)
        return;
    last->end = slices.end;
    cw_catalog_touch(catalog, last);
}

const cw_membership *cw_catalog_find_membership(const cw_catalog *catalog, cw_symbol group,
                                                int64_t rank)
{
    return cw_map_find(&catalog->memberships, (int64_t[]){group, rank});
}

cw_process cw_catalog_process(const cw_catalog *catalog, int64_t rank)
{
    const cw_schema *schema = cw_kind_schema(CW_PROCESS);
    cw_process merged;
    cw_row_clear(schema, &merged);
    int64_t *fields = (int64_t *)&merged;
    for (int64_t origin = CW_ORIGIN_LIMIT; origin >= 0; origin--) {
        if (!(catalog->process_origins >> origin & 1))
            continue;
        const int64_t *known = cw_map_find(&catalog->processes, (int64_t[]){CW_NULL, origin, rank});
        for (size_t i = 0; known && i < schema->field_count; i++) {
            if (fields[i] == CW_NULL || schema->fields[i].fold == CW_FOLD_OR)
                fields[i] = known[i] == CW_NULL ? fields[i] : cw_or(fields[i], 0) | known[i];
        }
    }
    merged.rank = rank;
    return merged;
}

static int by_rank(const void *left, const void *right)
{
    return cw_compare(((const cw_membership *)left)->rank, ((const cw_membership *)right)->rank);
}

static int by_local_rank(const void *left, const void *right)
{
    const cw_membership *a = left, *b = right;
    return a->local_rank != b->local_rank ? cw_compare(a->local_rank, b->local_rank)
                                          : cw_compare(a->rank, b->rank);
}

void cw_catalog_list_members(const cw_catalog *catalog, const cw_group *group, cw_array *members)
{
    cw_membership *listed = cw_array_grow(members, sizeof *listed, group->members.count);
    bool all_placed = true;
    for (size_t i = 0; i < group->members.count; i++) {
        int64_t rank = *CW_AT(&group->members, int64_t, i);
        listed[i] = *cw_catalog_find_membership(catalog, group->group, rank);
        all_placed &= listed[i].local_rank != CW_NULL;
    }
    qsort(listed, group->members.count, sizeof *listed, all_placed ? by_local_rank : by_rank);
}

bool cw_catalog_has_ops(const cw_catalog *catalog)
{
    CW_EACH (const cw_rank, rank, &catalog->ranks.items) {
        if (rank->op_origin != CW_NULL)
            return true;
    }
    return false;
}

int64_t cw_catalog_dropped(const cw_catalog *catalog, int64_t rank)
{
    int64_t dropped = 0;
    CW_EACH (const cw_lost, lost, &catalog->losses.items) {
        if (rank == CW_NULL || lost->rank == rank)
            dropped = cw_sum(dropped, lost->count);
    }
    return dropped;
}

void cw_catalog_encode_changes(cw_catalog *catalog, cw_page_fn *emit, void *context)
{
    part parts[PARTS];
    list_parts(catalog, parts);
    cw_array block = {0};
    CW_EACH (const changed_page, changed, &catalog->changed.items) {
        const cw_map *map = parts[changed->table].map;
        size_t first = (size_t)changed->page * PAGE_ROWS, left = map->items.count - first;
        cw_array rows = {(char *)map->items.items + first * map->item_size,
                         left < PAGE_ROWS ? left : PAGE_ROWS};
        block.count = 0;
        cw_block_encode(&(cw_block_table){parts[changed->table].schema, &rows}, 1,
                        &catalog->symbols, &block);
        emit(context, changed->table, changed->page, &block);
    }
    cw_array_free(&block);
    cw_map_clear(&catalog->changed);
}

cw_error *cw_catalog_decode_page(cw_catalog *catalog, const void *block, size_t size)
{
    part parts[PARTS];
    list_parts(catalog, parts);
    cw_block_table tables[PARTS];
    for (size_t p = 0; p < PARTS; p++)
        tables[p] = (cw_block_table){parts[p].schema, &parts[p].map->items};
    return cw_block_decode(block, size, CW_TRUSTED, tables, PARTS, &catalog->symbols);
}

void cw_catalog_index(cw_catalog *catalog)
{
    part parts[PARTS];
    list_parts(catalog, parts);
    for (size_t p = 0; p < PARTS; p++)
        cw_map_reindex(parts[p].map);
    CW_EACH (const cw_process, process, &catalog->processes.items)
        catalog->process_origins |= bit_of_origin(process->origin);
    CW_EACH (const cw_membership, member, &catalog->memberships.items)
        join_group(catalog, member)->reporting += member->first_slice != CW_NULL;
}
