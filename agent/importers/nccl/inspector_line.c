#include "agent/importers/nccl/inspector_line.h"

#include <ctype.h>
#include <stdio.h>

#include "agent/importers/decimal.h"
#include "common/memory.h"
#include "proto/limits.h"
#include "proto/op_types.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The keys of coll_perf, and of p2p_perf. */
static const struct call_keys {
    const char *call, *type, *number, *bytes, *time, *timing, *enqueue, *dropped;
} keys[2] = {
    {"coll_perf", "coll", "coll_sn", "coll_msg_size_bytes", "coll_exec_time_us",
     "coll_timing_source", "coll_start_ts", "coll_dropped_total"},
    {"p2p_perf", "p2p", "p2p_sn", "p2p_msg_size_bytes", "p2p_exec_time_us", "p2p_timing_source",
     "p2p_start_ts", "p2p_dropped_total"},
};

static const char *find(cw_bytes text, const char *word)
{
    return memmem(text.data, text.size, word, strlen(word));
}

/* A file that was emptied under its writer begins with zeros. */
static cw_bytes without_padding(cw_bytes text)
{
    size_t at = text.size >= 3 && memcmp(text.data, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    while (at < text.size && (!text.data[at] || isspace((unsigned char)text.data[at])))
        at++;
    return (cw_bytes){text.data + at, text.size - at};
}

bool cw_inspector_recognise(cw_bytes head, const char **hint)
{
    const char *mark = find(head, "\"n_ranks\"");
    if (!mark || !find(head, "\"dump_timestamp_us\""))
        return false;
    const char *first =
        head.data + cw_last_line_start((cw_bytes){head.data, (size_t)(mark - head.data)});
    cw_bytes before = without_padding((cw_bytes){first, (size_t)(mark - first)});
    if (before.size && before.data[0] == '{' && find(before, "\"header\""))
        return true;
    *hint = "it is NCCL Inspector's output in another layout; it must have one object on each "
            "line, as from jq -c";
    return false;
}

static const cw_json *object_at(const cw_json *object, const char *key)
{
    const cw_json *field = object ? cw_json_field(object, key) : NULL;
    return field && field->type == CW_JSON_OBJECT ? field : NULL;
}

static cw_bytes text_at(const cw_json *object, const char *key)
{
    const cw_json *field = object ? cw_json_field(object, key) : NULL;
    return field && field->text.data ? field->text : (cw_bytes){"", 0};
}

static void copy_at(const cw_json *object, const char *key, char *copy, size_t size)
{
    cw_bytes text = text_at(object, key);
    snprintf(copy, size, "%.*s", (int)cw_min((int64_t)text.size, (int64_t)size), text.data);
}

/* CW_NULL unless it is a whole number from 0 on. */
static int64_t number_at(const cw_json *object, const char *key)
{
    int64_t value;
    return cw_decimal_parse(text_at(object, key), &value) == CW_DECIMAL_OK && value >= 0 ? value
                                                                                         : CW_NULL;
}

static int64_t nanoseconds(cw_bytes microseconds)
{
    int64_t ns = cw_decimal_scaled(microseconds, CW_US_TO_NS);
    return ns >= 0 && ns < CW_MAX_TIME_NS ? ns : CW_NULL;
}

static const char *read_header(const cw_json *object, cw_inspector_header *header)
{
    const cw_json *own = object_at(object, "header"), *metadata = object_at(object, "metadata");
    *header =
        (cw_inspector_header){.pid = number_at(metadata, "pid"),
                              .local_rank = number_at(own, "rank"),
                              .size = number_at(own, "n_ranks"),
                              .nodes = number_at(own, "nnodes"),
                              .written_ns = nanoseconds(text_at(metadata, "dump_timestamp_us"))};
    copy_at(own, "id", header->id, sizeof header->id);
    copy_at(own, "comm_name", header->name, sizeof header->name);
    copy_at(metadata, "hostname", header->host, sizeof header->host);
    if (strcmp(header->name, "unknown") == 0 || strcmp(header->name, "undefined") == 0)
        header->name[0] = '\0';
    if (!header->id[0])
        return "the header has no id";
    if (text_at(own, "id").size >= sizeof header->id)
        return "the header's id is longer than the limit of 47 bytes";
    if (header->size > CW_MAX_RANKS)
        return "the header's n_ranks is past " CW_RANK_LIMIT;
    if (header->local_rank < 0 || header->local_rank >= header->size)
        return "the header's rank is missing or is not below its n_ranks";
    if (header->nodes < 1 || header->nodes > header->size)
        header->nodes = CW_NULL;
    return header->pid == CW_NULL || header->written_ns == CW_NULL
               ? "the metadata lack a pid or a dump_timestamp_us"
               : NULL;
}

const char *cw_inspector_parse(cw_json_line *parser, cw_bytes text, cw_inspector_line *line)
{
    *line = (cw_inspector_line){.dropped = {CW_NULL, CW_NULL}};
    const cw_json *values;
    const char *fault = cw_json_line_parse(parser, without_padding(text), &values);
    if (fault || values->span == 1)
        return fault;
    const cw_json *object = values + 1;
    if (object->type != CW_JSON_OBJECT || object->span + 1 != values->span)
        return "not one JSON object";
    if (cw_json_field(object, "header")) {
        fault = read_header(object, &line->header);
        line->has_header = !fault;
    }
    for (size_t kind = 0; kind < CW_COUNT(keys); kind++) {
        line->dropped[kind] = number_at(object_at(object, "dump_stats"), keys[kind].dropped);
        if (!line->call) {
            line->call = object_at(object, keys[kind].call);
            line->is_message = kind;
        }
    }
    return fault;
}

/* The earliest or latest of the times under `key`, which lie deeper than the parser keeps. A
 * channel that did nothing has 0. */
static int64_t extreme_time(cw_bytes text, const char *key, int64_t (*choose)(int64_t, int64_t))
{
    int64_t chosen = CW_NULL;
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = find((cw_bytes){at, (size_t)(end - at)}, key));) {
        at += strlen(key);
        while (at < end && (*at == '"' || *at == ':' || *at == ' '))
            at++;
        const char *first = at;
        while (at < end && isdigit((unsigned char)*at))
            at++;
        int64_t ns = nanoseconds((cw_bytes){first, (size_t)(at - first)});
        chosen = ns > 0 ? choose(chosen, ns) : chosen;
    }
    return chosen;
}

/* The length is the GPU's own. The times are those at which a polling thread noticed the start and
 * the end, so each is late and the earlier start that they imply is the nearer. */
static void set_times(const struct call_keys *key, cw_bytes text, int64_t elapsed_ns,
                      int64_t written_ns, cw_op *op)
{
    const char *trace = find(text, "\"event_trace_ts\"");
    if (trace) {
        cw_bytes rest = {trace, text.size - (size_t)(trace - text.data)};
        op->enqueue_ns = extreme_time(rest, key->enqueue, cw_min);
        op->start_ns = cw_min(extreme_time(rest, "kernel_start_ts", cw_min),
                              cw_minus(extreme_time(rest, "kernel_stop_ts", cw_max), elapsed_ns));
    }
    if (elapsed_ns == CW_NULL) {
        op->start_ns = op->end_ns = cw_or(op->enqueue_ns, written_ns);
        op->flags = CW_UNTIMED | CW_END_UNOBSERVED;
    } else if (op->start_ns == CW_NULL) {
        op->start_ns = cw_or(op->enqueue_ns, written_ns - elapsed_ns);
        op->end_ns = op->start_ns + elapsed_ns;
        op->flags = CW_UNPLACED;
    } else {
        op->start_ns = cw_max(op->start_ns, op->enqueue_ns);
        op->end_ns = op->start_ns + elapsed_ns;
    }
}

const char *cw_inspector_read_op(const cw_inspector_line *line, cw_bytes text,
                                 const cw_inspector_header *header, cw_op *op, cw_symbols *symbols)
{
    const struct call_keys *key = &keys[line->is_message];
    char type[48], timing[24], algorithm[24];
    copy_at(line->call, key->type, type, sizeof type);
    copy_at(line->call, key->timing, timing, sizeof timing);
    copy_at(line->call, "coll_algo", algorithm, sizeof algorithm);
    int64_t elapsed_ns = nanoseconds(text_at(line->call, key->time));
    op->seq = number_at(line->call, key->number);
    op->bytes = number_at(line->call, key->bytes);
    if (!type[0] || op->seq < 0 || op->seq >= CW_MAX_TIME_NS || op->bytes == CW_NULL ||
        elapsed_ns == CW_NULL)
        return "its function, number, size or time is missing or out of range";
    op->type = cw_symbols_add(symbols, cw_op_type_spelling(type));
    op->space = line->is_message ? CW_SPACE_PAIR : CW_SPACE_FUNCTION;
    if (algorithm[0] && strcmp(algorithm, "unknown") != 0)
        op->algorithm = cw_symbols_add(symbols, algorithm);
    cw_op_type known = cw_op_type_of(op->type);
    if ((known == CW_ALL_GATHER || known == CW_REDUCE_SCATTER) &&
        __builtin_mul_overflow(op->bytes, header->size, &op->bytes))
        return "its size is out of range";
    if (line->is_message) {
        op->peer = number_at(line->call, "p2p_peer");
        if (op->peer < 0 || op->peer >= header->size)
            return "p2p_peer is missing or is not below n_ranks";
    }
    /* That source times the call that queues the work, and 0 is what Inspector gives for none. */
    bool is_timed = strcmp(timing, "collective_cpu") != 0 && elapsed_ns;
    set_times(key, text, is_timed ? elapsed_ns : CW_NULL, header->written_ns, op);
    return NULL;
}
