#include "aggregator/analysis/catalog.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/grid.h"
#include "common/memory.h"

/* clang-format off */
CW_SCHEMA(cw_rank_schema, cw_rank, "rank", 32, 1,
          {"rank", 1}, {"base_ns", 2}, {"step_origin", 3}, {"compute_origin", 4},
          {"liveness", 5});
CW_SCHEMA(cw_membership_schema, cw_membership, "membership", 33, 2,
          {"group", 1, CW_FIELD_SYMBOL}, {"rank", 2}, {"local_rank", 3}, {"size", 4},
          {"role", 5, CW_FIELD_SYMBOL}, {"name", 6, CW_FIELD_SYMBOL}, {"op_origin", 7},
          {"task_origin", 8}, {"slot", 9}, {"first_slice", 10, CW_FIELD_INT, CW_FOLD_MIN});
CW_SCHEMA(cw_lost_schema, cw_lost, "lost", 34, 3,
          {"rank", 1}, {"source", 2}, {"reason", 3, CW_FIELD_SYMBOL}, {"count", 4});
CW_SCHEMA(cw_claim_schema, cw_claim, "claim", 35, 2,
          {"rank", 1}, {"origin", 2}, {"incarnation", 3}, {"started_ns", 4});
/* clang-format on */

/* One of the catalog's stored tables. */
typedef struct {
    const cw_schema *schema;
    cw_map *map;
    size_t rank_offset;
} part;

enum {
    PARTS = 5
};

static void list_parts(cw_catalog *catalog, part parts[PARTS])
{
    parts[0] = (part){&cw_rank_schema, &catalog->ranks, offsetof(cw_rank, rank)};
    parts[1] = (part){cw_kind_schema(CW_PROCESS), &catalog->processes, offsetof(cw_process, rank)};
    parts[2] = (part){&cw_membership_schema, &catalog->memberships, offsetof(cw_membership, rank)};
    parts[3] = (part){&cw_lost_schema, &catalog->losses, offsetof(cw_lost, rank)};
    parts[4] = (part){&cw_claim_schema, &catalog->claims, offsetof(cw_claim, rank)};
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
        .changed = CW_MAP(int64_t, 1),
    };
}

void cw_catalog_free(cw_catalog *catalog)
{
    part parts[PARTS];
    list_parts(catalog, parts);
    for (size_t i = 0; i < PARTS; i++)
        cw_map_free(parts[i].map);
    CW_EACH (cw_group, group, &catalog->groups.items) {
        cw_array_free(&group->members);
        cw_array_free(&group->reporting);
    }
    cw_map_free(&catalog->groups);
    cw_map_free(&catalog->changed);
    cw_symbols_free(&catalog->symbols);
}

void cw_catalog_touch(cw_catalog *catalog, int64_t rank)
{
    int64_t band = cw_band_of(rank);
    cw_map_insert(&catalog->changed, &band, NULL);
}

cw_rank *cw_catalog_rank(cw_catalog *catalog, int64_t rank)
{
    bool added;
    cw_rank *found = cw_map_insert(&catalog->ranks, &rank, &added);
    if (added) {
        *found = (cw_rank){rank, CW_NULL, CW_NULL, CW_NULL, CW_NULL};
        cw_catalog_touch(catalog, rank);
    }
    return found;
}

static cw_group *group_of(cw_catalog *catalog, const cw_membership *member)
{
    bool added;
    cw_group *group = cw_map_insert(&catalog->groups, &member->group, &added);
    if (added)
        group->role = group->name = CW_NULL;
    return group;
}

static void describe_group(cw_group *group, const cw_membership *member)
{
    group->size = cw_max(group->size, cw_max(member->size, (int64_t)group->members.count));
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
        cw_catalog_touch(catalog, rank);
    }
    return member;
}

cw_lost *cw_catalog_lost(cw_catalog *catalog, int64_t rank, int64_t source, const char *reason)
{
    int64_t key[] = {rank, source, cw_symbols_add(&catalog->symbols, reason)};
    return cw_map_insert(&catalog->losses, key, NULL);
}

void cw_catalog_enrol(cw_catalog *catalog, cw_membership *member)
{
    cw_group *group = group_of(catalog, member);
    member->slot = (int64_t)group->reporting.count;
    *CW_PUSH(&group->reporting, int64_t) = member->rank;
    cw_catalog_touch(catalog, member->rank);
}

/* Folds a definition into a row of the catalog, and keeps its text. */
static void fold_in(cw_catalog *catalog, const cw_schema *schema, void *into, const void *from,
                    int64_t rank, const cw_symbols *symbols)
{
    int64_t before[sizeof(cw_process) / sizeof(int64_t)];
    _Static_assert(sizeof before >= sizeof(cw_membership), "room for either row");
    memcpy(before, into, cw_row_size(schema));
    cw_row_fold(schema, into, from);
    if (cw_row_compare(schema, before, into, 0) == 0)
        return;
    cw_symbols_copy_row(&catalog->symbols, symbols, schema, into);
    cw_catalog_touch(catalog, rank);
}

void cw_catalog_define_process(cw_catalog *catalog, const cw_process *process,
                               const cw_symbols *symbols)
{
    const cw_schema *schema = cw_kind_schema(CW_PROCESS);
    cw_process defined = *process;
    defined.position = CW_NULL;
    bool added;
    cw_process *stored = cw_map_insert(&catalog->processes, &defined, &added);
    if (added)
        cw_row_clear(schema, stored);
    fold_in(catalog, schema, stored, &defined, process->rank, symbols);
    cw_catalog_rank(catalog, process->rank);
}

void cw_catalog_define_member(cw_catalog *catalog, const cw_member *member,
                              const cw_symbols *symbols)
{
    cw_membership *stored = cw_catalog_membership(catalog, member->group, member->rank, symbols);
    cw_membership defined = *stored;
    defined.local_rank = member->local_rank;
    defined.size = member->size;
    defined.role = member->role;
    defined.name = member->name;
    fold_in(catalog, &cw_membership_schema, stored, &defined, member->rank, symbols);
    describe_group(group_of(catalog, stored), stored);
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
        const int64_t *known = cw_map_find(&catalog->processes, (int64_t[]){CW_NULL, origin, rank});
        for (size_t i = 0; known && i < schema->field_count; i++) {
            if (fields[i] == CW_NULL || schema->fields[i].fold == CW_FOLD_OR)
                fields[i] = known[i] == CW_NULL ? fields[i] : cw_or(fields[i], 0) | known[i];
        }
    }
    merged.rank = rank;
    return merged;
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
    for (size_t i = 0; i < group->members.count; i++) {
        int64_t rank = *CW_AT(&group->members, int64_t, i);
        listed[i] = *cw_catalog_find_membership(catalog, group->group, rank);
    }
    qsort(listed, group->members.count, sizeof *listed, by_local_rank);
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

/* Copies the rows of each changed band to that band's array in `rows`, which is `PARTS` wide. */
static void collect_changed(const cw_map *changed, const part *from, cw_array *rows)
{
    size_t size = from->map->item_size;
    for (size_t i = 0; i < from->map->items.count; i++) {
        const char *row = (const char *)from->map->items.items + i * size;
        int64_t band = cw_band_of(*(const int64_t *)(row + from->rank_offset));
        const int64_t *found = cw_map_find(changed, &band);
        if (found)
            memcpy(
                cw_array_grow(&rows[(found - CW_AT(&changed->items, int64_t, 0)) * PARTS], size, 1),
                row, size);
    }
}

void cw_catalog_encode_changes(cw_catalog *catalog, cw_band_fn *emit, void *context)
{
    size_t bands = catalog->changed.items.count;
    if (!bands)
        return;
    part parts[PARTS];
    list_parts(catalog, parts);
    cw_array *rows = cw_alloc(bands * PARTS * sizeof *rows), block = {0};
    for (size_t p = 0; p < PARTS; p++)
        collect_changed(&catalog->changed, &parts[p], rows + p);
    for (size_t b = 0; b < bands; b++) {
        cw_block_table tables[PARTS];
        for (size_t p = 0; p < PARTS; p++)
            tables[p] = (cw_block_table){parts[p].schema, &rows[b * PARTS + p]};
        block.count = 0;
        cw_block_encode(tables, PARTS, &catalog->symbols, &block);
        emit(context, *CW_AT(&catalog->changed.items, int64_t, b), &block);
        for (size_t p = 0; p < PARTS; p++)
            cw_array_free(tables[p].rows);
    }
    cw_array_free(&block);
    free(rows);
    cw_map_clear(&catalog->changed);
}

cw_error *cw_catalog_decode_band(cw_catalog *catalog, const void *block, size_t size)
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
    cw_map_sort(&catalog->ranks);
    CW_EACH (const cw_membership, member, &catalog->memberships.items) {
        cw_array *reporting = &join_group(catalog, member)->reporting;
        if (member->slot == CW_NULL)
            continue;
        if ((size_t)member->slot >= reporting->count)
            cw_array_grow(reporting, sizeof(int64_t), (size_t)member->slot + 1 - reporting->count);
        *CW_AT(reporting, int64_t, member->slot) = member->rank;
    }
}
