#include "agent/importers/recorder/members.h"

#include <stdlib.h>
#include <xxhash.h>

#include "common/memory.h"

#define DEFAULT_GROUP "default_pg"

typedef struct {
    cw_symbol group;
    cw_symbol backend;
} group_backend;

typedef struct {
    cw_symbol from, to;
} renamed_group;

void cw_dump_members_init(cw_dump_members *members)
{
    *members = (cw_dump_members){CW_MAP(int64_t, 1), CW_MAP(group_backend, 1), CW_MAP(int64_t, 1),
                                 .world = CW_NULL};
}

void cw_dump_members_free(cw_dump_members *members)
{
    cw_map_free(&members->listed);
    cw_map_free(&members->backends);
    cw_map_free(&members->ranks);
    cw_symbols_free(&members->symbols);
}

const cw_dump_group *cw_dump_group_without(const cw_dump *dump, int64_t rank)
{
    CW_EACH (const cw_dump_group, group, &dump->groups.items) {
        bool is_listed = !group->ranks.count;
        CW_EACH (const int64_t, member, &group->ranks)
            is_listed |= *member == rank;
        /* PyTorch lists only the rank's own groups, but a file that was edited may have more. */
        if (!is_listed &&
            (group->backend != CW_NULL || group->description == cw_symbol_of(DEFAULT_GROUP)))
            return group;
    }
    return NULL;
}

static cw_symbol separate_id(cw_dump_members *members, cw_dump *dump, const cw_dump_group *group)
{
    if (group->backend == CW_NULL)
        return group->id;
    bool is_first;
    group_backend *first = cw_map_insert(&members->backends, &group->id, &is_first);
    if (is_first)
        first->backend = group->backend;
    if (first->backend == group->backend)
        return group->id;
    char *name = cw_format("%s/%s", cw_symbols_text(&dump->symbols, group->id),
                           cw_symbols_text(&dump->symbols, group->backend));
    cw_symbol separate = cw_symbols_add(&dump->symbols, name);
    free(name);
    return cw_map_find(&dump->groups, &separate) ? group->id : separate;
}

void cw_dump_members_separate(cw_dump_members *members, cw_dump *dump)
{
    cw_map renamed = CW_MAP(renamed_group, 1);
    CW_EACH (const cw_dump_group, group, &dump->groups.items)
        ((renamed_group *)cw_map_insert(&renamed, &group->id, NULL))->to =
            separate_id(members, dump, group);
    CW_EACH (cw_dump_entry, entry, &dump->entries)
        entry->group = ((renamed_group *)cw_map_find(&renamed, &entry->group))->to;
    CW_EACH (cw_dump_group, group, &dump->groups.items)
        group->id = ((renamed_group *)cw_map_find(&renamed, &group->id))->to;
    cw_map_reindex(&dump->groups);
    cw_map_free(&renamed);
}

/* The fields that all members of the group share. */
static cw_member member_of(cw_symbol group, cw_symbol description, cw_symbols *symbols)
{
    cw_member member;
    cw_row_clear(cw_kind_schema(CW_MEMBER), &member);
    member.group = group;
    member.name = description;
    member.role = cw_symbols_add(symbols, cw_recorded_role(cw_symbols_text(symbols, description)));
    return member;
}

static void add_member(cw_records *records, cw_member member, int64_t rank, int64_t local_rank)
{
    member.rank = rank;
    member.local_rank = local_rank;
    cw_records_copy(records, CW_MEMBER, &member, NULL);
}

static void add_listed(cw_dump_members *members, const cw_dump_group *group, cw_member member,
                       cw_records *records)
{
    const cw_array *ranks = &group->ranks;
    int64_t list = (int64_t)XXH3_64bits_withSeed(ranks->items, ranks->count * sizeof(int64_t),
                                                 (uint64_t)group->id);
    bool is_new;
    cw_map_insert(&members->listed, &list, &is_new);
    member.size = (int64_t)ranks->count;
    for (size_t i = 0; is_new && i < ranks->count; i++)
        add_member(records, member, *CW_AT(ranks, int64_t, i), (int64_t)i);
}

static cw_symbol versions_of(cw_dump *dump, cw_symbol backend)
{
    const char *format = cw_symbols_text(&dump->symbols, dump->version);
    const char *library = cw_symbols_text(&dump->symbols, dump->library_version);
    const char *name = cw_symbols_text(&dump->symbols, backend);
    if (!format)
        return CW_NULL;
    char *text = library
                     ? cw_format("flight_recorder=%s\n%s=%s", format, name ? name : "nccl", library)
                     : cw_format("flight_recorder=%s", format);
    cw_symbol versions = cw_symbols_add(&dump->symbols, text);
    free(text);
    return versions;
}

void cw_dump_members_add(cw_dump_members *members, cw_dump *dump, int64_t rank, cw_records *records)
{
    cw_map_insert(&members->ranks, &rank, NULL);
    cw_process *process = cw_records_add(records, CW_PROCESS);
    cw_symbol backend = CW_NULL;
    bool has_lists = false;
    CW_EACH (const cw_dump_group, group, &dump->groups.items) {
        cw_member member = member_of(group->id, group->description, &dump->symbols);
        bool is_world = group->description == cw_symbol_of(DEFAULT_GROUP);
        backend = cw_or(backend, group->backend);
        if (group->ranks.count) {
            add_listed(members, group, member, records);
            has_lists = true;
            process->world_size = is_world ? (int64_t)group->ranks.count : process->world_size;
            continue;
        }
        add_member(records, member, rank, is_world ? rank : CW_NULL);
        if (is_world) {
            members->world = group->id;
            cw_symbols_copy(&members->symbols, &dump->symbols, group->id);
        }
    }
    bool logs_messages = backend == CW_NULL ? has_lists : backend != cw_symbol_of("gloo");
    process->rank = rank;
    process->covers = CW_COVERS_COLLECTIVES | (logs_messages ? CW_COVERS_P2P : 0);
    process->collector = cw_symbols_add(&dump->symbols, "flight-recorder");
    process->versions = versions_of(dump, backend);
}

void cw_dump_members_complete(cw_dump_members *members, cw_records *records)
{
    if (members->world == CW_NULL)
        return;
    cw_member member = member_of(members->world, cw_symbols_add(&members->symbols, DEFAULT_GROUP),
                                 &members->symbols);
    int64_t highest = 0;
    CW_EACH (const int64_t, rank, &members->ranks.items) {
        add_member(records, member, *rank, *rank);
        highest = cw_max(highest, *rank);
    }
    /* Ranks have no gaps. But where most are missing, the files' numbers may be something else. */
    bool has_most = highest < 2 * (int64_t)members->ranks.items.count;
    for (int64_t rank = 0; has_most && rank < highest; rank++) {
        if (!cw_map_find(&members->ranks, &rank))
            add_member(records, member, rank, rank);
    }
}
