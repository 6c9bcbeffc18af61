#include "agent/importers/kineto/members.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "common/memory.h"
#include "proto/limits.h"
#include "proto/model.h"

/* A list of ranks as a trace gives it. A long one is cut: "[0, 1, 2, ..., 511]". */
typedef struct {
    cw_bytes text;
    int64_t size;
    int64_t first, stride;
    int64_t world_size;
} rank_list;

static cw_trace_group *add_group(cw_group_table *table, cw_symbol id)
{
    bool is_new;
    cw_trace_group *group = cw_map_insert(&table->all, &id, &is_new);
    if (is_new)
        *group = (cw_trace_group){id, CW_NULL, .digest = CW_NULL, .is_unsent = true};
    return group;
}

/* Appends the ranks before the cut. Returns the one after it, or CW_NULL. */
static int64_t read_listed(cw_bytes text, cw_array *ranks)
{
    cw_scanner items = cw_items_of(text);
    for (cw_bytes item; cw_scan_item(&items, &item);) {
        int64_t rank = cw_natural_from(item);
        if (rank == CW_NULL || rank >= CW_MAX_RANKS) {
            rank = cw_scan_item(&items, &item) ? cw_natural_from(item) : CW_NULL;
            return rank < CW_MAX_RANKS ? rank : CW_NULL;
        }
        *CW_PUSH(ranks, int64_t) = rank;
    }
    return CW_NULL;
}

static bool fits_stride(const rank_list *list, const cw_array *head, int64_t last)
{
    if (list->first < 0 || list->stride <= 0 || list->stride >= CW_MAX_RANKS ||
        list->first >= CW_MAX_RANKS)
        return false;
    int64_t end = list->first + list->stride * (list->size - 1);
    for (size_t i = 0; i < head->count; i++) {
        if (*CW_AT(head, int64_t, i) != list->first + list->stride * (int64_t)i)
            return false;
    }
    return end < cw_or(list->world_size, CW_MAX_RANKS) && cw_or(last, end) == end;
}

static void read_ranks(rank_list list, cw_array *ranks)
{
    int64_t last = read_listed(list.text, ranks);
    const int64_t *head = ranks->items;
    if (list.size == CW_NULL && last != CW_NULL)
        ranks->count = 0;
    if (list.size <= (int64_t)ranks->count || list.size > cw_or(list.world_size, CW_MAX_RANKS))
        return;
    if (list.stride <= 0 && ranks->count > 1 && last != CW_NULL)
        list = (rank_list){list.text, list.size, head[0], head[1] - head[0], list.world_size};
    else if (list.stride <= 0 && list.size == list.world_size)
        list = (rank_list){list.text, list.size, 0, 1, list.world_size};
    bool is_regular = fits_stride(&list, ranks, last);
    for (int64_t place = (int64_t)ranks->count; place < list.size; place++)
        *CW_PUSH(ranks, int64_t) = is_regular               ? list.first + list.stride * place
                                   : place == list.size - 1 ? last
                                                            : CW_NULL;
}

static int64_t digest_of(const cw_array *ranks)
{
    CW_EACH (const int64_t, rank, ranks) {
        if (*rank == CW_NULL)
            return CW_NULL;
    }
    return ranks->count ? (int64_t)(XXH3_64bits(ranks->items, ranks->count * sizeof(int64_t)) >> 1)
                        : CW_NULL;
}

static void describe(cw_group_table *table, cw_symbol id, cw_symbol description, rank_list list)
{
    cw_trace_group *group = add_group(table, id);
    if (list.size > CW_MAX_RANKS)
        table->excess = "a group is larger than " CW_RANK_LIMIT;
    if (description != cw_symbol_of("undefined"))
        group->description = cw_or(group->description, description);
    if (group->digest != CW_NULL || table->excess)
        return;
    cw_array ranks = {0};
    read_ranks(list, &ranks);
    group->digest = digest_of(&ranks);
    if (group->digest == CW_NULL && group->ranks.count) {
        cw_array_free(&ranks);
        return;
    }
    table->members += ranks.count - group->ranks.count;
    if (table->members > CW_MAX_DEFINITIONS)
        table->excess = "its groups have more members than the limit of 4194304 in all";
    cw_array_free(&group->ranks);
    group->ranks = ranks;
}

static bool mentions(cw_bytes text, const char *word)
{
    return text.size && memmem(text.data, text.size, word, strlen(word));
}

/* Takes over `text`. */
static cw_symbol symbol_of_own(cw_group_table *table, char *text)
{
    cw_symbol symbol = cw_symbols_add(table->symbols, text);
    free(text);
    return symbol;
}

/* For a group that has members and no name. */
static cw_symbol id_from_members(cw_group_table *table, rank_list list, const cw_array *listed)
{
    cw_array ranks = {0};
    read_ranks(list, &ranks);
    int64_t digest = digest_of(&ranks), size = (int64_t)ranks.count;
    cw_array_free(&ranks);
    if (digest == CW_NULL || listed->count)
        return CW_NULL;
    if (size == list.world_size)
        return cw_world_group(table, size);
    return symbol_of_own(table, cw_format("ranks-%012" PRIx64, (uint64_t)digest >> 15));
}

cw_group_table cw_group_table_of(cw_symbols *symbols)
{
    return (cw_group_table){.all = CW_MAP(cw_trace_group, 1), .symbols = symbols};
}

void cw_group_table_free(cw_group_table *table)
{
    CW_EACH (cw_trace_group, group, &table->all.items)
        cw_array_free(&group->ranks);
    cw_map_free(&table->all);
}

cw_trace_group *cw_group_find(const cw_group_table *table, cw_symbol id)
{
    return cw_map_find(&table->all, &id);
}

void cw_read_group_config(cw_group_table *table, cw_bytes config, int64_t world_size,
                          cw_array *listed)
{
    enum {
        NAME,
        DESCRIPTION,
        UID,
        BACKEND,
        SIZE,
        RANKS,
        KEYS
    };
    static const cw_bytes keys[KEYS] = {CW_LITERAL("pg_name"), CW_LITERAL("pg_desc"),
                                        CW_LITERAL("uid"),     CW_LITERAL("backend_config"),
                                        CW_LITERAL("pg_size"), CW_LITERAL("ranks")};
    cw_scanner items = cw_items_of(config);
    for (cw_bytes item, values[KEYS]; cw_scan_item(&items, &item);) {
        cw_fields_of(item, true, keys, KEYS, values);
        cw_symbol id = cw_symbol_from(values[NAME], table->symbols);
        if (id == CW_NULL)
            continue;
        rank_list list = {values[RANKS], cw_natural_from(values[SIZE]), CW_NULL, CW_NULL,
                          world_size};
        describe(table, id, cw_symbol_from(values[DESCRIPTION], table->symbols), list);
        bool on_host = mentions(values[BACKEND], "gloo") || mentions(values[BACKEND], "mpi");
        bool on_device = mentions(values[BACKEND], "ccl");
        *CW_PUSH(listed, cw_listed_group) = (cw_listed_group){
            id, cw_natural_from(values[UID]), on_host || !on_device, on_device || !on_host};
    }
}

cw_symbol cw_group_of_facts(cw_group_table *table, const cw_facts *facts, const cw_array *listed,
                            int64_t world_size)
{
    const char *text = cw_symbols_text(table->symbols, facts->ranks);
    rank_list list = {{text, text ? strlen(text) : 0},
                      facts->group_size,
                      facts->first_rank,
                      facts->rank_stride,
                      world_size};
    cw_symbol id = facts->group;
    for (size_t i = 0; id == CW_NULL && facts->group_uid != CW_NULL && i < listed->count; i++) {
        const cw_listed_group *entry = CW_AT(listed, cw_listed_group, i);
        id = entry->uid == facts->group_uid ? entry->id : CW_NULL;
    }
    if (id == CW_NULL && (text || facts->rank_stride != CW_NULL))
        id = id_from_members(table, list, listed);
    if (id != CW_NULL)
        describe(table, id, facts->description, list);
    return id;
}

/* PyTorch calls its default group "0", and so do its dumps. */
cw_symbol cw_world_group(cw_group_table *table, int64_t world_size)
{
    cw_symbol id = cw_symbols_add(table->symbols, "0");
    describe(table, id, cw_symbols_add(table->symbols, "default_pg"),
             (rank_list){{0}, world_size, 0, 1, world_size});
    return id;
}

cw_symbol cw_group_like(cw_group_table *table, cw_symbol id)
{
    cw_symbol like_id =
        symbol_of_own(table, cw_format("like-%s", cw_symbols_text(table->symbols, id)));
    cw_trace_group *like = add_group(table, like_id);
    const cw_trace_group *model = cw_group_find(table, id);
    if (!like->ranks.count) {
        size_t count = model->ranks.count;
        memcpy(cw_array_grow(&like->ranks, sizeof(int64_t), count), model->ranks.items,
               count * sizeof(int64_t));
        like->digest = model->digest;
    }
    return like_id;
}
