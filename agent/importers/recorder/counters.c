#include "agent/importers/recorder/counters.h"

#include "agent/importers/decimal.h"

typedef struct {
    cw_symbol group;
    bool may_have_messages;
} group_use;

typedef struct {
    int64_t number; /* A local id, or the number that is a group's name. */
    cw_symbol group;
} numbered_group;

void cw_dump_counters_init(cw_dump_counters *counters)
{
    *counters = (cw_dump_counters){.uses = CW_MAP(group_use, 1)};
}

void cw_dump_counters_free(cw_dump_counters *counters)
{
    cw_map_free(&counters->uses);
    cw_records_free(&counters->implied);
}

/* CW_NULL for a name that is a hash. */
static int64_t number_of(const cw_dump *dump, const cw_dump_group *group)
{
    const char *name = cw_symbols_text(&dump->symbols, group->id);
    size_t digits = name ? strspn(name, "0123456789") : 0;
    return digits && !name[digits] && group->ranks.count
               ? cw_decimal_scaled((cw_bytes){name, digits}, 0)
               : CW_NULL;
}

/* Fills `ids` (numbered_group, by local id), if every group has a number and a counter. */
static void pair_in_order(const cw_dump *dump, cw_map *ids)
{
    cw_map names = CW_MAP(numbered_group, 1);
    CW_EACH (const cw_dump_group, group, &dump->groups.items) {
        int64_t number = number_of(dump, group);
        if (number != CW_NULL)
            ((numbered_group *)cw_map_insert(&names, &number, NULL))->group = group->id;
    }
    size_t count = names.items.count;
    if (count == dump->groups.items.count && count == dump->statuses.items.count) {
        CW_EACH (const cw_dump_status, status, &dump->statuses.items)
            cw_map_insert(ids, &status->pg_id, NULL);
        cw_map_sort(ids);
        cw_map_sort(&names);
        for (size_t i = 0; i < count; i++)
            CW_AT(&ids->items, numbered_group, i)->group =
                CW_AT(&names.items, numbered_group, i)->group;
    }
    cw_map_free(&names);
}

static void imply(cw_dump_counters *counters, const cw_dump *dump, const numbered_group *id,
                  cw_progress progress)
{
    const cw_dump_status *status = cw_map_find(&dump->statuses, &id->number);
    progress.group = id->group;
    progress.enqueued = status->enqueued;
    progress.started = status->started;
    progress.completed = status->completed;
    cw_records_copy(&counters->implied, CW_PROGRESS, &progress, &dump->symbols);
}

void cw_dump_counters_add(cw_dump_counters *counters, const cw_dump *dump,
                          const cw_progress *heartbeat)
{
    cw_map ids = CW_MAP(numbered_group, 1), listed = CW_MAP(cw_symbol, 1);
    pair_in_order(dump, &ids);
    bool is_sound = !dump->is_outdated && !dump->unusable;
    CW_EACH (const cw_dump_entry, entry, &dump->entries) {
        group_use *use = cw_map_insert(&counters->uses, &entry->group, NULL);
        use->may_have_messages |= entry->call.is_message || entry->p2p_seq != 0;
        const numbered_group *id = cw_map_find(&ids, &entry->pg_id);
        is_sound &= id && id->group == entry->group;
        cw_map_insert(&listed, &entry->group, NULL);
    }
    CW_EACH (const numbered_group, id, &ids.items) {
        if (is_sound && !cw_map_find(&listed, &id->group))
            imply(counters, dump, id, *heartbeat);
    }
    cw_map_free(&ids);
    cw_map_free(&listed);
}

void cw_dump_counters_complete(const cw_dump_counters *counters, cw_records *records)
{
    CW_EACH (const cw_progress, progress, &counters->implied.of[CW_PROGRESS]) {
        const group_use *use = cw_map_find(&counters->uses, &progress->group);
        if (use && !use->may_have_messages)
            cw_records_copy(records, CW_PROGRESS, progress, &counters->implied.symbols);
    }
}
