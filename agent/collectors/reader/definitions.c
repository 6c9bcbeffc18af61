/* Names, ranks and groups. The reader keeps its own copy, which it refreshes before giving any
 * record: a group's entry may be used again as soon as the tail has passed its last record. */
#include <string.h>

#include "agent/collectors/reader/internal.h"

enum {
    /* While nobody takes them, only a ring that is rewritten on purpose gathers so many. */
    MOST_UNANNOUNCED = 4 * CW_RING_GROUPS
};

static void learn(cw_known_text *known, const char *text, size_t size)
{
    free(known->text);
    *known = (cw_known_text){.text = size && *text ? cw_clean_text(text, size) : NULL};
}

static cw_symbol add_text(cw_records *records, const char *text, size_t size)
{
    return *text ? cw_symbols_add_bytes(&records->symbols, text, size) : CW_NULL;
}

#define ADD_TEXT(records, array) add_text(records, array, sizeof(array))

cw_symbol cw_reader_symbol(const cw_ring_reader *reader, cw_known_text *known, cw_records *records)
{
    if (!known->text)
        return CW_NULL;
    if (known->given_in != reader->call) {
        known->symbol = cw_symbols_add(&records->symbols, known->text);
        known->given_in = reader->call;
    }
    return known->symbol;
}

/* Copies a definition if it is whole and its version is not `known`, which is then updated. A
 * process that died in mid-change will never finish, so its definition is taken as it is. */
static bool take(cw_ring_reader *reader, _Atomic uint32_t *version, uint32_t *known, void *copy,
                 const void *shared, size_t size)
{
    uint32_t before = atomic_load(version);
    if (before == *known || before <= 1)
        return false;
    memcpy(copy, shared, size);
    /* An exchange that changes nothing, since a plain load could pass the copy. */
    if (atomic_fetch_add(version, 0) != before || (before % 2 && !reader->dead)) {
        reader->changing = true;
        return false;
    }
    *known = before;
    return true;
}

static void take_names(cw_ring_reader *reader)
{
    uint32_t count = atomic_load(&reader->file->name_count);
    for (; reader->name_count < count && reader->name_count < CW_RING_NAMES; reader->name_count++) {
        char text[CW_RING_NAME_SIZE];
        memcpy(text, reader->file->names[reader->name_count], sizeof text);
        learn(&reader->names[reader->name_count], text, sizeof text);
    }
}

/* The revision is read first, so what is announced under it is never older than it. */
static void take_rank(cw_ring_reader *reader, cw_ring_rank *shared, cw_known_rank *known)
{
    uint32_t revision = atomic_load(&shared->revision), version = known->version;
    known->announced &= revision == known->revision;
    known->revision = revision;
    cw_ring_rank_definition copy;
    if (take(reader, &shared->version, &version, &copy, &shared->definition, sizeof copy) &&
        copy.rank >= 0 && copy.rank < CW_MAX_RANKS) {
        known->version = version;
        known->definition = copy;
        known->announced = false;
    }
    known->covers |= atomic_load(&shared->covers);
    for (size_t i = 0; i < CW_RING_NOTES; i++)
        known->notes[i] = atomic_load(&shared->notes[i]);
}

static void take_stack(cw_ring_reader *reader)
{
    cw_ring_stack copy;
    cw_ring_file *file = reader->file;
    if (take(reader, &file->stack_version, &reader->stack_version, &copy, &file->stack,
             sizeof copy))
        reader->stack = copy;
}

static void take_group(cw_ring_reader *reader, cw_ring_group *shared, cw_known_group *known)
{
    cw_ring_group_definition copy;
    uint32_t version = known->version;
    if (reader->members.of[CW_MEMBER].count >= MOST_UNANNOUNCED) {
        reader->changing = true;
        return;
    }
    if (!take(reader, &shared->version, &version, &copy, &shared->definition, sizeof copy) ||
        copy.rank >= CW_RING_RANKS || !reader->ranks[copy.rank].version)
        return;
    cw_records *members = &reader->members;
    cw_member *member = cw_records_add(members, CW_MEMBER);
    member->rank = reader->ranks[copy.rank].definition.rank;
    member->start_ns = reader->source.started_ns;
    member->group = ADD_TEXT(members, copy.id);
    member->local_rank = copy.local_rank;
    member->size = copy.size;
    member->role = ADD_TEXT(members, copy.role);
    member->name = ADD_TEXT(members, copy.name);
    member->revision = copy.revision ? copy.revision : CW_NULL;
    bool differs = copy.origin != reader->source.origin && cw_origin_is_collector(copy.origin);
    known->origin = differs ? copy.origin : CW_NULL;
    known->version = version;
    known->reference = copy.reference;
    known->rank = member->rank;
    learn(&known->id, copy.id, cw_reader_keep_if_valid(members, CW_MEMBER) ? sizeof copy.id : 0);
}

void cw_reader_take_definitions(cw_ring_reader *reader)
{
    uint64_t changes = atomic_load(&reader->file->changes);
    if (changes == reader->changes && !reader->changing)
        return;
    reader->changes = changes;
    reader->changing = false;
    for (size_t i = 0; i < CW_RING_RANKS; i++)
        take_rank(reader, &reader->file->ranks[i], &reader->ranks[i]);
    for (size_t i = 0; i < CW_RING_GROUPS; i++)
        take_group(reader, &reader->file->groups[i], &reader->groups[i]);
    take_names(reader); /* After the notes, which refer to them. */
    take_stack(reader);
}

static int64_t if_between(int64_t value, int64_t least, int64_t most)
{
    return value >= least && value <= most ? value : CW_NULL;
}

static const char *name_text(const cw_ring_reader *reader, uint32_t index)
{
    return index < CW_RING_NAMES ? reader->names[index].text : NULL;
}

static void append_line_part(cw_array *lines, const char *text, const char *forbidden, char end)
{
    for (; *text; text++)
        *CW_PUSH(lines, char) = (char)(strchr(forbidden, *text) ? ' ' : *text);
    *CW_PUSH(lines, char) = end;
}

static cw_symbol add_notes(const cw_ring_reader *reader, const cw_known_rank *known,
                           cw_records *records)
{
    cw_array lines = {0};
    for (size_t i = 0; i < CW_RING_NOTES; i++) {
        const char *subject = name_text(reader, known->notes[i] >> 16);
        const char *text = name_text(reader, known->notes[i] & UINT16_MAX);
        if (subject && text) {
            append_line_part(&lines, subject, "=\n", '=');
            append_line_part(&lines, text, "\n", '\n');
        }
    }
    cw_symbol notes = lines.count ? add_text(records, lines.items, lines.count) : CW_NULL;
    cw_array_free(&lines);
    return notes;
}

static void announce(const cw_ring_reader *reader, cw_known_rank *known, cw_records *records)
{
    const cw_ring_identity *identity = &reader->identity;
    const cw_ring_rank_definition *definition = &known->definition;
    cw_process *process = cw_records_add(records, CW_PROCESS);
    process->rank = definition->rank;
    process->start_ns = reader->source.started_ns;
    process->incarnation = (int64_t)identity->incarnation;
    process->pid = identity->pid;
    process->world_size = if_between(definition->world_size, 1, CW_MAX_RANKS);
    process->covers = known->covers;
    process->device = if_between(definition->device, 0, INT32_MAX);
    process->device_uuid = ADD_TEXT(records, definition->device_uuid);
    process->device_pci = ADD_TEXT(records, definition->device_pci);
    process->host = ADD_TEXT(records, identity->host);
    process->pod = ADD_TEXT(records, identity->pod);
    process->collector = ADD_TEXT(records, definition->collector);
    process->versions = ADD_TEXT(records, definition->versions);
    process->settings = ADD_TEXT(records, identity->settings);
    process->notes = add_notes(reader, known, records);
    process->revision = known->revision;
    known->announced = true;
}

void cw_ring_reader_definitions(cw_ring_reader *reader, cw_records *records)
{
    cw_reader_begin(reader);
    cw_reader_end(reader);
    for (size_t i = 0; i < CW_RING_RANKS; i++) {
        if (reader->ranks[i].version && !reader->ranks[i].announced)
            announce(reader, &reader->ranks[i], records);
    }
    CW_EACH (cw_member, member, &reader->members.of[CW_MEMBER])
        cw_records_copy(records, CW_MEMBER, member, &reader->members.symbols);
    cw_records_clear(&reader->members);
}

void cw_ring_reader_repeat_definitions(cw_ring_reader *reader)
{
    for (size_t i = 0; i < CW_RING_RANKS; i++)
        reader->ranks[i].announced = false;
    for (size_t i = 0; i < CW_RING_GROUPS; i++)
        reader->groups[i].version = 0;
    reader->changing = true;
}
