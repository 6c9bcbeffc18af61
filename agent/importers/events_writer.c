#include "agent/importers/events_writer.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_gen.h>

#include "agent/importers/events_layout.h"
#include "common/json_sink.h"
#include "common/memory.h"
#include "common/unicode.h"

enum {
    MEMBER_TEXT_SIZE = 32, /* A rank, a time and their commas, with room left for the names. */
    MAX_GROUP_LINE_RANKS = CW_EVENTS_MAX_LINE_SIZE / MEMBER_TEXT_SIZE,
    FLUSH_SIZE = 64 << 10,
};

struct cw_events_writer {
    FILE *out;
    char *name;
    yajl_gen json;
    cw_records held; /* The members so far of a group that may yet be complete. */
    int errnum;      /* Of the first write that failed. */
};

static void put_bytes(yajl_gen json, const char *text, size_t size)
{
    yajl_gen_string(json, (const unsigned char *)text, size);
}

static void put_text(yajl_gen json, const char *text)
{
    put_bytes(json, text, strlen(text));
}

/* yajl's own goes through sprintf, which would take most of an export's time. */
static void put_int(yajl_gen json, int64_t value)
{
    if (value == CW_NULL) {
        yajl_gen_null(json);
        return;
    }
    char text[24], *end = text + sizeof text, *at = end;
    for (int64_t left = llabs(value); left || at == end; left /= 10)
        *--at = (char)('0' + left % 10);
    if (value < 0)
        *--at = '-';
    yajl_gen_number(json, at, (size_t)(end - at));
}

/* JSON has no NaN or infinity, so those are text. */
static void put_real(yajl_gen json, double value)
{
    if (!isfinite(value)) {
        put_text(json, isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
        return;
    }
    cw_array text = {0};
    cw_value real = cw_real(value);
    cw_json_append(&text, &real);
    yajl_gen_number(json, text.items, text.count);
    cw_array_free(&text);
}

static void put_id(yajl_gen json, int64_t id)
{
    char text[24];
    snprintf(text, sizeof text, "0x%016" PRIx64, (uint64_t)id);
    put_text(json, text);
}

static int64_t count_words(const char *const *words)
{
    int64_t count = 0;
    while (words[count])
        count++;
    return count;
}

static void put_word(yajl_gen json, const char *const *words, int64_t value)
{
    const char *word = value >= 0 && value < count_words(words) ? words[value] : NULL;
    if (word)
        put_text(json, word);
    else
        put_int(json, value);
}

static void put_word_list(yajl_gen json, const char *const *words, int64_t bits)
{
    if ((uint64_t)bits >> count_words(words)) {
        put_int(json, bits);
        return;
    }
    yajl_gen_array_open(json);
    for (; *words; bits >>= 1, words++) {
        if (bits & 1)
            put_text(json, *words);
    }
    yajl_gen_array_close(json);
}

static bool is_pairs(const char *text)
{
    for (const char *end; *text; text = end + 1) {
        end = strchr(text, '\n');
        if (!end || !memchr(text, '=', (size_t)(end - text)))
            return false;
    }
    return true;
}

static void put_pairs(yajl_gen json, const char *text)
{
    if (!is_pairs(text)) {
        put_text(json, text);
        return;
    }
    yajl_gen_map_open(json);
    while (*text) {
        size_t name_size = strcspn(text, "="), line_size = strcspn(text, "\n");
        put_bytes(json, text, name_size);
        put_bytes(json, text + name_size + 1, line_size - name_size - 1);
        text += line_size + 1;
    }
    yajl_gen_map_close(json);
}

static void put_symbol(yajl_gen json, const cw_events_field *field, const char *text)
{
    if (!text)
        yajl_gen_null(json);
    else if (field->style == CW_AS_PAIRS)
        put_pairs(json, text);
    else
        put_text(json, text);
}

static void put_value(yajl_gen json, const cw_events_field *field, int64_t value,
                      const cw_symbols *symbols)
{
    switch (field->style) {
    case CW_AS_INT:
    case CW_AS_DEVICE:
        put_int(json, value);
        break;
    case CW_AS_REAL:
        put_real(json, cw_real_from_bits(value));
        break;
    case CW_AS_ID:
        put_id(json, value);
        break;
    case CW_AS_WORD:
        put_word(json, field->words, value);
        break;
    case CW_AS_WORD_LIST:
        put_word_list(json, field->words, value);
        break;
    case CW_AS_FLAG:
        yajl_gen_bool(json, true);
        break;
    case CW_AS_OTHER_BITS:
        put_int(json, value & field->mask);
        break;
    case CW_AS_TEXT:
    case CW_AS_PAIRS:
    case CW_AS_LABEL:
    case CW_AS_OP_TYPE:
        put_symbol(json, field, cw_symbols_text(symbols, value));
        break;
    }
}

static void begin_line(yajl_gen json, cw_line_type type, const void *record,
                       const cw_symbols *symbols)
{
    yajl_gen_map_open(json);
    put_text(json, "type");
    put_text(json, cw_line_type_names[type]);
    const cw_events_layout *layout = cw_events_layout_of(cw_line_type_kind(type));
    for (const cw_events_field *field = layout->fields; field < layout->fields + layout->count;
         field++) {
        int64_t value = ((const int64_t *)record)[field->index];
        if (value == CW_NULL || (field->mask && !(value & field->mask)))
            continue;
        put_bytes(json, field->key, field->key_size);
        put_value(json, field, value, symbols);
    }
}

/* yajl escapes only what JSON must, and a terminal acts on more. */
static bool write_escaped(const char *text, FILE *out)
{
    const char *unwritten = text;
    while (*text) {
        if ((unsigned char)*text < 0x7f) {
            text++;
            continue;
        }
        cw_character next = cw_character_at(text);
        if (next.valid && cw_is_control(next.code)) {
            fwrite(unwritten, 1, (size_t)(text - unwritten), out);
            fprintf(out, "\\u%04x", next.code);
            unwritten = text + next.size;
        }
        text += next.size;
    }
    fwrite(unwritten, 1, (size_t)(text - unwritten), out);
    return !ferror(out);
}

static void drain(cw_events_writer *writer, size_t threshold)
{
    const unsigned char *text;
    size_t size;
    yajl_gen_get_buf(writer->json, &text, &size);
    if (size <= threshold)
        return;
    if (!writer->errnum && !write_escaped((const char *)text, writer->out))
        writer->errnum = errno;
    yajl_gen_clear(writer->json);
}

static void end_line(cw_events_writer *writer)
{
    yajl_gen_map_close(writer->json);
    yajl_gen_reset(writer->json, "\n");
    drain(writer, FLUSH_SIZE);
}

static void write_record(cw_events_writer *writer, cw_kind kind, const void *record,
                         const cw_symbols *symbols)
{
    cw_line_type type = cw_line_type_of(kind, record);
    cw_task task;
    if (type == CW_LINE_TRANSFER || type == CW_LINE_WAIT) {
        task = *(const cw_task *)record;
        task.kind = CW_NULL; /* The line's type says it. */
        record = &task;
    }
    begin_line(writer->json, type, record, symbols);
    end_line(writer);
}

/* What is left of a member without what a "group" line lists for each. */
static cw_member shared_part(cw_member member)
{
    member.position = member.origin = member.rank = member.start_ns = member.local_rank = CW_NULL;
    return member;
}

static void write_group(cw_events_writer *writer)
{
    const cw_array *members = &writer->held.of[CW_MEMBER];
    cw_member shared = shared_part(*CW_AT(members, cw_member, 0));
    shared.size = CW_NULL;
    begin_line(writer->json, CW_LINE_GROUP, &shared, &writer->held.symbols);

    bool timed = false;
    put_text(writer->json, "ranks");
    yajl_gen_array_open(writer->json);
    CW_EACH (const cw_member, member, members) {
        put_int(writer->json, member->rank);
        timed |= member->start_ns != CW_NULL;
    }
    yajl_gen_array_close(writer->json);
    if (timed) {
        put_text(writer->json, "times_ns");
        yajl_gen_array_open(writer->json);
        CW_EACH (const cw_member, member, members)
            put_int(writer->json, member->start_ns);
        yajl_gen_array_close(writer->json);
    }
    end_line(writer);
}

static void release_members(cw_events_writer *writer)
{
    const cw_array *members = &writer->held.of[CW_MEMBER];
    if (!members->count)
        return;
    if (CW_AT(members, cw_member, 0)->size == (int64_t)members->count &&
        cw_repeated_rank(members) == CW_NULL) {
        write_group(writer);
    } else {
        CW_EACH (const cw_member, member, members)
            write_record(writer, CW_MEMBER, member, &writer->held.symbols);
    }
    cw_records_clear(&writer->held);
}

static bool comes_next(const cw_array *members, const cw_member *member)
{
    if (member->local_rank != (int64_t)members->count || member->size > MAX_GROUP_LINE_RANKS)
        return false;
    if (!members->count)
        return true;
    cw_member first = shared_part(*CW_AT(members, cw_member, 0)), next = shared_part(*member);
    return cw_row_compare(cw_kind_schema(CW_MEMBER), &first, &next, 0) == 0;
}

static void add_member(cw_events_writer *writer, const cw_member *member, const cw_symbols *symbols)
{
    const cw_array *members = &writer->held.of[CW_MEMBER];
    if (!comes_next(members, member))
        release_members(writer);
    if (!comes_next(members, member)) {
        write_record(writer, CW_MEMBER, member, symbols);
        return;
    }
    cw_records_copy(&writer->held, CW_MEMBER, member, symbols);
    if ((int64_t)members->count == member->size)
        release_members(writer);
}

static cw_error *outcome(const cw_events_writer *writer)
{
    return writer->errnum ? cw_error_errno(writer->errnum, "cannot write %s", writer->name) : NULL;
}

cw_events_writer *cw_events_writer_open(FILE *out, const char *name)
{
    cw_events_writer *writer = cw_alloc(sizeof *writer);
    writer->out = out;
    writer->name = cw_strdup(name);
    writer->json = yajl_gen_alloc(NULL);
    return writer;
}

cw_error *cw_events_writer_add(cw_events_writer *writer, const cw_records *records)
{
    for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
        for (size_t i = 0; i < records->of[kind].count; i++) {
            const void *record = cw_records_at(records, (cw_kind)kind, i);
            if (kind == CW_MEMBER)
                add_member(writer, record, &records->symbols);
            else
                write_record(writer, (cw_kind)kind, record, &records->symbols);
        }
    }
    drain(writer, 0);
    return outcome(writer);
}

cw_error *cw_events_writer_close(cw_events_writer *writer)
{
    release_members(writer);
    drain(writer, 0);
    if (fflush(writer->out) != 0 && !writer->errnum)
        writer->errnum = errno;
    cw_error *error = outcome(writer);
    yajl_gen_free(writer->json);
    cw_records_free(&writer->held);
    free(writer->name);
    free(writer);
    return error;
}
