#include "agent/importers/msmonitor/line.h"

#include <stdlib.h>

#include "agent/importers/ascend/groups.h"
#include "agent/importers/ascend/vocabulary.h"
#include "agent/importers/events_value.h"
#include "proto/op_types.h"

static const char *const kind_names[] = {
    "Communication", "Kernel", "rank_device_map", "parallel_group_info", "Marker",
    "API",           "AclAPI", "NodeAPI",         "RuntimeAPI",          NULL,
};

/* Takes "_<digits>" off the front of `text`. Too many digits give the largest number. */
static int64_t take_number(const char **text)
{
    size_t digits = **text == '_' ? strspn(*text + 1, "0123456789") : 0;
    if (!digits)
        return CW_NULL;
    *text += 1 + digits;
    return strtoll(*text - digits, NULL, 10);
}

cw_msmonitor_name cw_msmonitor_parse_name(const char *path)
{
    static const char prefix[] = "msmonitor";
    cw_msmonitor_name name = {CW_NULL, CW_NULL, CW_NULL};
    const char *slash = strrchr(path, '/'), *at = strstr(slash ? slash : path, prefix);
    if (!at)
        return name;
    at += strlen(prefix);
    name.pid = take_number(&at);
    name.stamp = take_number(&at);
    name.rank = take_number(&at);
    name.rank = name.rank < CW_MAX_RANKS ? name.rank : CW_NULL;
    return name;
}

const char *cw_msmonitor_parse(cw_json_line *parser, cw_bytes line, const cw_json **values)
{
    if (line.size >= 3 && memcmp(line.data, "\xef\xbb\xbf", 3) == 0)
        line = (cw_bytes){line.data + 3, line.size - 3};
    return cw_json_line_parse(parser, line, values);
}

cw_msmonitor_kind cw_msmonitor_kind_of(const cw_json *object)
{
    const cw_json *kind = object->type == CW_JSON_OBJECT ? cw_json_field(object, "kind") : NULL;
    size_t index = kind ? cw_events_find_word(kind_names, kind) : 0;
    if (!kind || !kind_names[index])
        return CW_MSMONITOR_UNKNOWN;
    return index < CW_MSMONITOR_UNUSED ? (cw_msmonitor_kind)index : CW_MSMONITOR_UNUSED;
}

bool cw_msmonitor_recognise(cw_bytes head, const char **hint)
{
    (void)hint;
    if (!head.size || !memmem(head.data, head.size, "\"kind\"", strlen("\"kind\"")))
        return false;
    cw_json_line *parser = cw_json_line_new();
    bool found = false;
    for (const char *at = head.data, *end = at + head.size, *next; at < end && !found; at = next) {
        next = at + cw_line_size((cw_bytes){at, (size_t)(end - at)});
        const cw_json *values;
        if (cw_msmonitor_parse(parser, (cw_bytes){at, (size_t)(next - at)}, &values) ||
            values->span == 1)
            continue;
        cw_msmonitor_kind kind = cw_msmonitor_kind_of(values + 1);
        found = kind == CW_MSMONITOR_RANK || kind == CW_MSMONITOR_GROUPS ||
                (kind != CW_MSMONITOR_UNKNOWN && cw_json_field(values + 1, "startNs"));
    }
    cw_json_line_free(parser);
    return found;
}

int64_t cw_msmonitor_number(const cw_json *object, const char *key)
{
    const cw_json *value = cw_json_field(object, key);
    if (value && value->type == CW_JSON_ARRAY)
        value = value->span > 1 ? value + 1 : NULL;
    int64_t number = CW_NULL;
    if (value)
        cw_events_read_int(value, &number);
    return number < 0 ? CW_NULL : number;
}

/* NULL if it is absent or says nothing. */
static const char *text_of(const cw_json *object, const char *key, cw_symbols *symbols)
{
    const cw_json *value = cw_json_field(object, key);
    if (!value || !value->text.size)
        return NULL;
    const char *text =
        cw_symbols_text(symbols, cw_symbols_add_bytes(symbols, value->text.data, value->text.size));
    return cw_ascend_is_stated(text) ? text : NULL;
}

static const char *read_times(const cw_json *object, int64_t *start_ns, int64_t *end_ns)
{
    *start_ns = cw_msmonitor_number(object, "startNs");
    *end_ns = cw_msmonitor_number(object, "endNs");
    if (*start_ns == CW_NULL || *end_ns == CW_NULL || *end_ns >= CW_MAX_TIME_NS)
        return "startNs or endNs is missing or is not a time";
    return *end_ns < *start_ns ? "endNs is before startNs" : NULL;
}

/* Calls of another type or size are not the same call, whatever their numbers say. */
static int64_t epoch_of(const cw_op *op)
{
    cw_op_type type = cw_op_type_of(op->type);
    uint64_t epoch = (uint64_t)op->epoch * 31 + (uint64_t)op->type;
    if (type == CW_ALL_REDUCE || type == CW_ALL_GATHER || type == CW_REDUCE_SCATTER ||
        type == CW_BROADCAST || type == CW_REDUCE)
        epoch = epoch * 31 + (uint64_t)op->count;
    return (int64_t)(epoch & INT64_MAX);
}

const char *cw_msmonitor_read_op(const cw_json *object, cw_op *op, cw_symbols *symbols)
{
    const char *name = text_of(object, "name", symbols);
    const char *group = text_of(object, "commName", symbols);
    if (!name || !group)
        return name ? "commName is missing" : "name is missing";
    cw_ascend_name_op(op, name, CW_NULL, symbols);
    op->group = cw_ascend_group_named(group, symbols);
    op->count = cw_msmonitor_number(object, "count");
    op->stream = cw_msmonitor_number(object, "streamId");
    op->connection = cw_msmonitor_number(object, "correlationId");
    op->algorithm = cw_symbol_of(text_of(object, "algType", symbols));
    op->dtype = cw_symbols_add(symbols, cw_ascend_dtype(text_of(object, "dataType", symbols)));
    op->epoch = epoch_of(op);
    if (cw_ascend_parse_name(name).index == CW_NULL) {
        bool is_message = cw_op_type_is_p2p(cw_op_type_of(op->type));
        op->seq = is_message ? cw_or(op->connection, 0) : CW_NULL;
        op->flags = is_message ? CW_UNNUMBERED : CW_NULL;
    }
    return read_times(object, &op->start_ns, &op->end_ns);
}

const char *cw_msmonitor_read_kernel(const cw_json *object, cw_compute *kernel, cw_symbols *symbols)
{
    const char *name = text_of(object, "name", symbols), *type = text_of(object, "type", symbols);
    bool communicates = (name && cw_ascend_kernel_communicates(name)) ||
                        (type && (strcasestr(type, "HCCL") || strcasestr(type, "COMMUNICATION")));
    if (!communicates)
        kernel->name = cw_symbols_add(symbols, name ? name : "kernel");
    kernel->stream = cw_msmonitor_number(object, "streamId");
    return read_times(object, &kernel->start_ns, &kernel->end_ns);
}

/* The value is JSON inside a string. As a plain object it is too deep for the line's parser. */
void cw_msmonitor_read_groups(const cw_json *object, cw_bytes line, cw_records *records)
{
    const cw_json *value = cw_json_field(object, "value");
    if (value && value->type == CW_JSON_STRING)
        cw_ascend_members_in(value->text, records);
    if (!value || value->type != CW_JSON_OBJECT)
        return;
    const char *end = line.data + line.size;
    const char *at = memmem(line.data, line.size, "\"value\"", strlen("\"value\""));
    at = at ? memchr(at, '{', (size_t)(end - at)) : NULL;
    if (at)
        cw_ascend_members_in((cw_bytes){at, (size_t)(end - at)}, records);
}
