/* The importer of the events file: docs/events-file.md. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/importers/events_value.h"
#include "agent/importers/format.h"
#include "common/memory.h"

enum {
    MAX_CACHED_TEXTS = 1024,
    MAX_UNKNOWN_TYPES = 64,
    QUOTED_SIZE = 40, /* How much of a bad value a message shows. */
};

typedef struct {
    cw_reading *reading;
    cw_json_line *parser;
    uint64_t position;
    cw_symbols symbols;
    cw_symbols unknown_types;
    cw_array members; /* Of one "group" line. */
    /* Which field came at each place of the last line of a type: the next one is mostly alike. */
    uint8_t field_at[CW_LINE_UNKNOWN][CW_EVENTS_MAX_FIELDS];
    bool warned[CW_LINE_UNKNOWN][CW_EVENTS_MAX_FIELDS];
    char fault[160];
} reader;

/* Files that were joined with cat have byte order marks in the middle too. */
static cw_bytes without_mark(cw_bytes line)
{
    while (line.size >= 3 && memcmp(line.data, "\xef\xbb\xbf", 3) == 0)
        line = (cw_bytes){line.data + 3, line.size - 3};
    return line;
}

static cw_line_type type_named(const cw_json *name)
{
    return name ? (cw_line_type)cw_events_find_word(cw_line_type_names, name) : CW_LINE_UNKNOWN;
}

static int quoted_size(const cw_json *value)
{
    return value->text.size < QUOTED_SIZE ? (int)value->text.size : QUOTED_SIZE;
}

static const char *blame(reader *file, const char *key, const char *fault, const cw_json *value)
{
    if (value->text.size)
        snprintf(file->fault, sizeof file->fault, "%s %s: '%.*s'", key, fault, quoted_size(value),
                 value->text.data);
    else
        snprintf(file->fault, sizeof file->fault, "%s %s", key, fault);
    return file->fault;
}

static bool has_key(const cw_events_field *field, cw_bytes key)
{
    return field->key_size == key.size && memcmp(field->key, key.data, key.size) == 0;
}

/* Returns layout->count for an unknown key. */
static size_t find_field(const cw_events_layout *layout, cw_bytes key, uint8_t *guess)
{
    if (has_key(&layout->fields[*guess], key))
        return *guess;
    size_t index = 0;
    while (index < layout->count && !has_key(&layout->fields[index], key))
        index++;
    if (index < layout->count)
        *guess = (uint8_t)index;
    return index;
}

static const char *read_fields(reader *file, cw_line_type type, const cw_json *object, void *record)
{
    cw_kind kind = cw_line_type_kind(type);
    const cw_events_layout *layout = cw_events_layout_of(kind);
    cw_row_clear(cw_kind_schema(kind), record);
    size_t place = 0;
    CW_JSON_EACH (value, object) {
        uint8_t *guess = &file->field_at[type][place++ % CW_EVENTS_MAX_FIELDS];
        size_t index = find_field(layout, value->key, guess);
        if (index == layout->count)
            continue;
        const cw_events_field *field = &layout->fields[index];
        const char *fault = cw_events_read_field(field, value, record, &file->symbols);
        if (fault && field->essential)
            return blame(file, field->key, fault, value);
        if (fault && !file->warned[type][index]) {
            file->warned[type][index] = true;
            cw_reading_warn(file->reading, file->position, "%s; such values are ignored",
                            blame(file, field->key, fault, value));
        }
    }
    return NULL;
}

/* Fills in the members' times, which an export lists beside their ranks. */
static const char *read_member_times(reader *file, const cw_json *times)
{
    if (times->type != CW_JSON_ARRAY || times->span - 1 != file->members.count)
        return "times_ns must be a list as long as ranks";
    cw_member *member = file->members.items;
    CW_JSON_EACH (time, times) {
        const char *fault = cw_events_read_int(time, &member++->start_ns);
        if (fault)
            return blame(file, "each of times_ns", fault, time);
    }
    return NULL;
}

/* Makes file->members from a "group" line, whose other fields are in `shared`. */
static const char *read_members(reader *file, const cw_json *object, cw_member shared)
{
    const cw_json *ranks = cw_json_field(object, "ranks");
    if (!ranks || ranks->type != CW_JSON_ARRAY)
        return ranks ? "ranks must be a list" : "ranks is missing";
    if (ranks->span == 1)
        return "ranks is empty";
    file->members.count = 0;
    shared.size = ranks->span - 1;
    CW_JSON_EACH (rank, ranks) {
        shared.rank = CW_NULL;
        shared.local_rank = (int64_t)file->members.count;
        const char *fault = cw_events_read_int(rank, &shared.rank);
        if (fault)
            return blame(file, "each of ranks", fault, rank);
        *CW_PUSH(&file->members, cw_member) = shared;
    }
    const cw_json *times = cw_json_field(object, "times_ns");
    return times ? read_member_times(file, times) : NULL;
}

static const char *members_fault(reader *file)
{
    CW_EACH (const cw_member, member, &file->members) {
        const char *fault = cw_record_fault(CW_MEMBER, member);
        if (fault)
            return fault;
    }
    int64_t repeated = cw_repeated_rank(&file->members);
    if (repeated == CW_NULL)
        return NULL;
    snprintf(file->fault, sizeof file->fault, "ranks lists %" PRId64 " twice", repeated);
    return file->fault;
}

static cw_error *skip(reader *file, const char *cause)
{
    cw_reading_skip(file->reading, file->position, cause);
    return NULL;
}

static cw_error *read_group(reader *file, const cw_json *object)
{
    cw_member shared;
    const char *fault = read_fields(file, CW_LINE_GROUP, object, &shared);
    if (fault || (fault = read_members(file, object, shared)) || (fault = members_fault(file)))
        return skip(file, fault);
    CW_EACH (const cw_member, member, &file->members)
        CW_TRY(cw_reading_add(file->reading, file->position, CW_MEMBER, member, &file->symbols));
    return NULL;
}

static cw_error *read_record(reader *file, cw_line_type type, const cw_json *object)
{
    union {
        int64_t fields[CW_EVENTS_MAX_FIELDS];
        cw_task task;
    } record;
    const char *fault = read_fields(file, type, object, &record);
    if (type == CW_LINE_TRANSFER || type == CW_LINE_WAIT)
        record.task.kind = type == CW_LINE_WAIT ? CW_TASK_WAIT : CW_NULL;
    else if (type == CW_LINE_TASK)
        record.task.kind = cw_or(record.task.kind, CW_TASK_OTHER);
    cw_kind kind = cw_line_type_kind(type);
    if (fault || (fault = cw_record_fault(kind, &record)))
        return skip(file, fault);
    return cw_reading_add(file->reading, file->position, kind, &record, &file->symbols);
}

/* A type of some later version or other tool is not lost data. */
static void pass_over_type(reader *file, const cw_json *name)
{
    size_t known = file->unknown_types.texts.items.count;
    if (known < MAX_UNKNOWN_TYPES)
        cw_symbols_add_bytes(&file->unknown_types, name->text.data, name->text.size);
    if (file->unknown_types.texts.items.count > known)
        cw_reading_warn(file->reading, file->position,
                        "unknown type '%.*s'; such lines are skipped", quoted_size(name),
                        name->text.data);
}

static cw_error *read_value(reader *file, const cw_json *object)
{
    if (object->type != CW_JSON_OBJECT)
        return skip(file, "not a JSON object");
    const cw_json *name = cw_json_field(object, "type");
    if (!name || name->type != CW_JSON_STRING)
        return skip(file, name ? "type must be text" : "type is missing");
    if (file->symbols.texts.items.count > MAX_CACHED_TEXTS)
        cw_symbols_free(&file->symbols);
    cw_line_type type = type_named(name);
    if (type == CW_LINE_UNKNOWN) {
        pass_over_type(file, name);
        return NULL;
    }
    return type == CW_LINE_GROUP ? read_group(file, object) : read_record(file, type, object);
}

static cw_error *read_line(reader *file, cw_bytes line)
{
    if (!line.data)
        return skip(file, "the line is longer than 8 MiB");
    const cw_json *values;
    const char *fault = cw_json_line_parse(file->parser, without_mark(line), &values);
    if (fault)
        return skip(file, fault);
    /* There are two where cat has joined files without a final newline. */
    CW_JSON_EACH (value, values) {
        CW_TRY(read_value(file, value));
        if (value->type != CW_JSON_OBJECT)
            break;
    }
    return NULL;
}

static cw_error *read_events(cw_input *input, cw_reading *reading)
{
    reader file = {.reading = reading, .parser = cw_json_line_new(), .position = reading->end};
    cw_error *error = NULL;
    for (cw_bytes line; !error && cw_input_line(input, CW_EVENTS_MAX_LINE_SIZE, &line);
         file.position++)
        error = read_line(&file, line);
    cw_json_line_free(file.parser);
    cw_symbols_free(&file.symbols);
    cw_symbols_free(&file.unknown_types);
    cw_array_free(&file.members);
    return error;
}

static bool is_event(const cw_json *object)
{
    return object->type == CW_JSON_OBJECT &&
           type_named(cw_json_field(object, "type")) != CW_LINE_UNKNOWN &&
           (cw_json_field(object, "rank") || cw_json_field(object, "group") ||
            cw_json_field(object, "start_ns"));
}

static cw_bytes without_spaces(cw_bytes text)
{
    for (; text.size && isspace((unsigned char)text.data[0]); text.size--)
        text.data++;
    while (text.size && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    return text;
}

/* Whether more lines are events than are items of a list, whose last item looks like one too. */
static bool has_event_lines(cw_bytes head)
{
    enum {
        ENOUGH = 8
    };
    cw_json_line *parser = cw_json_line_new();
    int balance = 0;
    for (const char *at = head.data, *end = at + head.size; at < end && abs(balance) < ENOUGH;) {
        const char *next = at + cw_line_size((cw_bytes){at, (size_t)(end - at)});
        cw_bytes line = without_spaces(without_mark((cw_bytes){at, (size_t)(next - at)}));
        at = next;
        if (!line.size || line.data[0] != '{')
            continue;
        const cw_json *values;
        cw_json_line_parse(parser, line, &values);
        if (values->span > 1 && is_event(values + 1))
            balance += line.data[line.size - 1] == ',' ? -1 : 1;
    }
    cw_json_line_free(parser);
    return balance > 0;
}

static bool mentions(cw_bytes text, const char *word)
{
    return memmem(text.data, text.size, word, strlen(word)) != NULL;
}

static bool recognise_events(cw_bytes head, const char **hint)
{
    if (has_event_lines(head))
        return true;
    cw_bytes text = without_spaces(without_mark(head));
    if (!mentions(text, "\"type\"") || !mentions(text, "\"start_ns\""))
        return false;
    if (text.data[0] == '[')
        *hint = "it is one JSON array, and an events file has one object on each line; "
                "jq -c '.[]' converts it (use jq 1.7 or later, which keeps long integers)";
    else if (text.data[0] == '{' && !mentions(text, "}\n{\""))
        *hint = "it is pretty-printed or nested JSON, and an events file has one whole object on "
                "each line; write each record without indentation";
    return false;
}

const cw_importer cw_events_importer = {
    .origin = CW_ORIGIN_FILE,
    .recognise = recognise_events,
    .read = read_events,
};
