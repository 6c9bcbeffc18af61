#include "agent/importers/recorder/dump.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "agent/importers/decimal.h"
#include "agent/importers/recorder/pickle.h"
#include "common/memory.h"

enum {
    MAX_ENTRIES = 1 << 21
};

/* Before PyTorch 2.4 a dump had no names for its groups, only their local ids. */
typedef struct {
    int64_t pg_id;
    cw_symbol id;
} unnamed_group;

typedef struct {
    int64_t members; /* A hash. */
    int64_t count;
} twin_count;

typedef struct {
    cw_dump *dump;
    cw_map unnamed; /* unnamed_group */
    cw_map twins;   /* twin_count: how many of those have the same members. */
    bool has_section;
} reader;

static bool mentions(cw_bytes head, const char *text)
{
    return memmem(head.data, head.size, text, strlen(text)) != NULL;
}

bool cw_dump_recognise(cw_bytes head, const char **hint)
{
    if (cw_is_pickle(head)) {
        if (mentions(head, "pg_config") || mentions(head, "pg_status") ||
            mentions(head, "profiling_name") || mentions(head, "nccl_comm_state") ||
            (mentions(head, "entries") && mentions(head, "version")))
            return true;
        *hint = "it is a Python pickle, but does not begin as a Flight Recorder dump does";
        return false;
    }
    size_t at = 0;
    while (at < head.size && (isspace((unsigned char)head.data[at]) || head.data[at] & 0x80))
        at++;
    if (at == head.size || (head.data[at] != '{' && head.data[at] != '['))
        return false;
    return mentions(head, "\"pg_status\"") || mentions(head, "\"collective_seq_id\"") ||
           (mentions(head, "\"profiling_name\"") && mentions(head, "\"pg_id\"")) ||
           (mentions(head, "\"pg_config\"") && mentions(head, "\"version\""));
}

static const char *text_in(const cw_json *object, const char *key)
{
    return cw_json_text(cw_json_field(object, key));
}

/* -1 stands for none. */
static int64_t natural_in(const cw_json *object, const char *key, int power)
{
    int64_t value = cw_json_scaled(cw_json_field(object, key), power);
    return value < 0 || value >= CW_MAX_TIME_NS ? CW_NULL : value;
}

static cw_symbol keep_word(cw_dump *dump, const char *text)
{
    return text && *text ? cw_symbols_add(&dump->symbols, text) : CW_NULL;
}

static cw_dump_group *group_called(cw_dump *dump, cw_symbol id, const char *description)
{
    bool added;
    cw_dump_group *group = cw_map_insert(&dump->groups, &id, &added);
    if (added)
        group->description = group->backend = CW_NULL;
    if (group->description == CW_NULL && description && strcmp(description, "undefined") != 0)
        group->description = keep_word(dump, description);
    return group;
}

/* From a list, or from its text, "[0, 1]". A list with a flaw gives no ranks. */
static void read_ranks(const cw_json *list, cw_array *ranks)
{
    ranks->count = 0;
    CW_JSON_EACH (rank, list)
        *CW_PUSH(ranks, int64_t) = cw_json_scaled(rank, 0);
    const char *at = list->type == CW_JSON_STRING ? list->text.data : "";
    for (char *end; *(at += strspn(at, "[], ")); at = end) {
        *CW_PUSH(ranks, int64_t) = strtoll(at, &end, 10);
        if (end == at) {
            ranks->count = 0;
            return;
        }
    }
    bool is_sound = true;
    CW_EACH (const int64_t, rank, ranks)
        is_sound &= *rank >= 0 && *rank < CW_MAX_RANKS;
    ranks->count = is_sound ? ranks->count : 0;
}

/* Its members name it alike on every rank, and groups of the same members are made in one order. */
static void take_unnamed_group(reader *self, int64_t pg_id, const cw_json *list)
{
    cw_array ranks = {0};
    read_ranks(list, &ranks);
    if (ranks.count) {
        uint32_t hash = (uint32_t)XXH3_64bits(ranks.items, ranks.count * sizeof(int64_t));
        twin_count *twins = cw_map_insert(&self->twins, &(int64_t){hash}, NULL);
        char *name = cw_format("%08" PRIx32 "-%" PRId64, hash, twins->count++);
        unnamed_group *unnamed = cw_map_insert(&self->unnamed, &pg_id, NULL);
        unnamed->id = keep_word(self->dump, name);
        read_ranks(list, &group_called(self->dump, unnamed->id, NULL)->ranks);
        free(name);
    }
    cw_array_free(&ranks);
}

static void take_group(reader *self, const char *key, const cw_json *config)
{
    if (config->type == CW_JSON_ARRAY) {
        take_unnamed_group(self, strtoll(key, NULL, 10), config);
        return;
    }
    /* gloo lists its groups before they have names, so that one blank entry is left. */
    cw_symbol id = keep_word(self->dump, key);
    const cw_json *ranks = cw_json_field(config, "ranks");
    if (id != CW_NULL && ranks)
        read_ranks(ranks, &group_called(self->dump, id, text_in(config, "desc"))->ranks);
}

static void take_status(cw_dump *dump, const char *key, const cw_json *counters)
{
    int64_t pg_id = strtoll(key, NULL, 10);
    *(cw_dump_status *)cw_map_insert(&dump->statuses, &pg_id, NULL) = (cw_dump_status){
        pg_id,
        natural_in(counters, "last_enqueued_collective", 0),
        natural_in(counters, "last_started_collective", 0),
        natural_in(counters, "last_completed_collective", 0),
    };
}

/* From (name, description), or from a name alone. */
static cw_symbol take_group_name(cw_dump *dump, const cw_json *pair)
{
    bool is_pair = pair && pair->span > 1;
    cw_symbol id = keep_word(dump, cw_json_text(is_pair ? pair + 1 : pair));
    if (id != CW_NULL)
        group_called(dump, id, is_pair && pair->span > 2 ? cw_json_text(pair + 2) : NULL);
    return id;
}

static cw_entry_state state_of(const char *word)
{
    static const char *const words[] = {"scheduled", "started", "completed"};
    cw_entry_state state = CW_ENTRY_SCHEDULED;
    while (word && state < CW_ENTRY_UNKNOWN && strcasecmp(word, words[state]) != 0)
        state++;
    return state;
}

static bool is_set(const cw_json *object, const char *key)
{
    const cw_json *value = cw_json_field(object, key);
    return value && value->type == CW_JSON_TRUE;
}

static void take_entry(cw_dump *dump, const cw_json *value)
{
    const char *name = text_in(value, "profiling_name");
    int64_t one_seq = natural_in(value, "seq_id", 0); /* Before 2.4, of both kinds. */
    cw_dump_entry *entry = CW_PUSH(&dump->entries, cw_dump_entry);
    *entry = (cw_dump_entry){
        .record_id = cw_or(natural_in(value, "record_id", 0), (int64_t)dump->entries.count - 1),
        .pg_id = natural_in(value, "pg_id", 0),
        .group = take_group_name(dump, cw_json_field(value, "process_group")),
        .collective_seq = cw_or(natural_in(value, "collective_seq_id", 0), one_seq),
        .p2p_seq = cw_or(natural_in(value, "p2p_seq_id", 0), cw_or(one_seq, 0)),
        .op_id = natural_in(value, "op_id", 0),
        .name = keep_word(dump, name),
        .call = cw_recorded_call_of(name ? name : "", &dump->symbols),
        .created_ns = natural_in(value, "time_created_ns", 0),
        .noticed_ns = cw_max(natural_in(value, "time_discovered_started_ns", 0),
                             natural_in(value, "time_discovered_completed_ns", 0)),
        .duration_ns = natural_in(value, "duration_ms", CW_MS_TO_NS),
        .state = state_of(text_in(value, "state")),
        .is_retired = is_set(value, "retired"),
        .caller = cw_recorded_caller(cw_json_field(value, "frames"), &dump->symbols),
    };
    entry->call.is_message |= is_set(value, "is_p2p");
    entry->size = cw_recorded_size_of(value, entry->call.type, &dump->symbols);
}

static bool is_in(const cw_json_path *path, const char *key)
{
    return strcmp(path->keys[0], key) == 0;
}

static bool is_section(const cw_json_path *path)
{
    return is_in(path, "entries") || is_in(path, "pg_config") || is_in(path, "pg_status");
}

static cw_json_choice choose(void *context, const cw_json_path *path, cw_json_type type)
{
    bool is_container = type == CW_JSON_ARRAY || type == CW_JSON_OBJECT;
    if (!path->depth)
        return is_container ? CW_JSON_ENTER : CW_JSON_SKIP;
    if (path->depth > 1 || !is_container)
        return CW_JSON_TAKE;
    ((reader *)context)->has_section |= is_section(path);
    return is_section(path) ? CW_JSON_ENTER : CW_JSON_SKIP;
}

static cw_error *take(void *context, const cw_json_path *path, const cw_json *value)
{
    reader *self = context;
    cw_dump *dump = self->dump;
    if (dump->entries.count == MAX_ENTRIES)
        return cw_error_new(CW_CORRUPT, "it has more than %d entries", MAX_ENTRIES);
    if (is_in(path, "version"))
        dump->version = keep_word(dump, cw_json_text(value));
    else if (is_in(path, "comm_lib_version") || is_in(path, "nccl_version"))
        dump->library_version = keep_word(dump, cw_json_text(value));
    else if (path->depth == 1)
        return NULL;
    else if (is_in(path, "entries"))
        take_entry(dump, value);
    else if (is_in(path, "pg_config"))
        take_group(self, path->keys[1], value);
    else
        take_status(dump, path->keys[1], value);
    return NULL;
}

static const char *fault_of(const cw_dump_entry *entry)
{
    if (entry->call.type == CW_NULL)
        return "profiling_name is missing";
    if (entry->group == CW_NULL)
        return "process_group is missing";
    if (entry->collective_seq == CW_NULL)
        return "collective_seq_id is missing or out of range";
    if (entry->created_ns == CW_NULL)
        return "time_created_ns is missing or out of range";
    if (entry->state == CW_ENTRY_UNKNOWN)
        return "state is not scheduled, started or completed";
    return entry->created_ns + cw_or(entry->duration_ns, 0) >= CW_MAX_TIME_NS
               ? "duration_ms is out of range"
               : NULL;
}

static int oldest_first(const void *left, const void *right)
{
    const cw_dump_entry *a = left, *b = right;
    return a->record_id != b->record_id ? cw_compare(a->record_id, b->record_id)
                                        : cw_compare(a->created_ns, b->created_ns);
}

static void keep_usable_entries(const reader *self)
{
    cw_dump *dump = self->dump;
    size_t kept = 0;
    CW_EACH (cw_dump_entry, entry, &dump->entries) {
        const unnamed_group *unnamed = cw_map_find(&self->unnamed, &entry->pg_id);
        entry->group = cw_or(entry->group, unnamed ? unnamed->id : CW_NULL);
        const char *fault = fault_of(entry);
        if (!fault) {
            group_called(dump, entry->group, NULL)->backend = entry->call.backend;
            *CW_AT(&dump->entries, cw_dump_entry, kept++) = *entry;
        } else if (!dump->unusable++) {
            dump->first_fault = fault;
        }
    }
    dump->entries.count = kept;
    cw_array_sort(&dump->entries, sizeof(cw_dump_entry), oldest_first);
}

/* The input's own trouble is the cause of whatever the parser then found. */
static cw_error *parse(reader *self, cw_input *input)
{
    cw_json_reader json = {self, choose, take};
    cw_error *damage;
    cw_error *error = cw_is_pickle(cw_input_peek(input, 2))
                          ? cw_pickle_stream(input, &json, &damage)
                          : cw_json_stream(input, &json, &damage);
    cw_input_peek(input, 1); /* gzip's checksum comes after the last byte. */
    const cw_error *trouble = cw_input_trouble(input);
    if (trouble && !error)
        error = cw_error_new(CW_CORRUPT, "%s", trouble->message);
    if (!error)
        return damage;
    cw_error_free(damage);
    return error;
}

/* Taking something else for an empty dump would make up a rank with nothing to do. */
static cw_error *check_is_dump(const reader *self)
{
    const cw_dump *dump = self->dump;
    if (dump->unusable && !dump->entries.count)
        return cw_error_new(CW_CORRUPT, "no entry can be used: %s", dump->first_fault);
    if (dump->entries.count || dump->statuses.items.count || dump->groups.items.count ||
        (self->has_section && dump->version != CW_NULL))
        return NULL;
    return cw_error_new(CW_NOT_FOUND, "it is not laid out as a Flight Recorder dump, with "
                                      "\"version\" and \"entries\" at the top");
}

cw_error *cw_dump_read(cw_input *input, cw_dump *dump)
{
    *dump = (cw_dump){.groups = CW_MAP(cw_dump_group, 1),
                      .statuses = CW_MAP(cw_dump_status, 1),
                      .version = CW_NULL,
                      .library_version = CW_NULL};
    reader self = {dump, CW_MAP(unnamed_group, 1), .twins = CW_MAP(twin_count, 1)};
    cw_error *error = parse(&self, input);
    keep_usable_entries(&self);
    cw_map_sort(&dump->groups);
    cw_map_sort(&dump->statuses);
    cw_map_free(&self.unnamed);
    cw_map_free(&self.twins);
    return error ? error : check_is_dump(&self);
}

void cw_dump_free(cw_dump *dump)
{
    CW_EACH (cw_dump_group, group, &dump->groups.items)
        cw_array_free(&group->ranks);
    cw_array_free(&dump->entries);
    cw_map_free(&dump->groups);
    cw_map_free(&dump->statuses);
    cw_symbols_free(&dump->symbols);
}
