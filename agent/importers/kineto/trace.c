/* The document is read as a flat row of items: the fields of the outer object, and the events. An
 * item that is not valid JSON is tried again leniently. If that fails too, reading goes on at the
 * next thing that must be an event or one of our fields. */
#include "agent/importers/kineto/trace.h"

#include <stdlib.h>

#include "agent/importers/kineto/event.h"
#include "common/memory.h"
#include "proto/limits.h"
#include "proto/model.h"

enum {
    USUAL_ITEM_SIZE = 4 << 10,
    MAX_ITEM_SIZE = 64 << 20,
    LONGEST_LANDMARK = 256,
};

typedef struct {
    cw_input *input;
    cw_trace *trace;
    bool is_in_events;
    bool has_ended;
} reader;

static bool contains(cw_bytes text, const char *part)
{
    return memmem(text.data, text.size, part, strlen(part));
}

/* Past a byte order mark. */
static cw_scanner start_of(cw_bytes head)
{
    size_t mark = cw_bytes_begin(head, "\xef\xbb\xbf") ? 3 : 0;
    return (cw_scanner){head.data + mark, head.data + head.size, .is_lenient = false};
}

/* Other profilers write Chrome traces too, with other keys and categories. */
bool cw_trace_recognise(cw_bytes head, const char **hint)
{
    static const char *const keys[] = {"\"schemaVersion\"", "\"deviceProperties\"",
                                       "\"distributedInfo\"", "\"baseTimeNanoseconds\""};
    static const char *const own_words[] = {"\"user_annotation\"", "\"cuda_runtime\"",
                                            "\"External id\"", "\"registers per thread\""};
    (void)hint;
    cw_scanner start = start_of(head);
    if (!head.size || cw_scan_peek(&start) != '{')
        return false;
    size_t signs = 0;
    for (size_t i = 0; i < CW_COUNT(keys); i++)
        signs += contains(head, keys[i]);
    if (signs >= 2 || !contains(head, "\"traceEvents\""))
        return signs >= 2;
    for (size_t i = 0; i < CW_COUNT(own_words); i++)
        signs += contains(head, own_words[i]);
    return signs || (contains(head, "\"correlation\"") && contains(head, "\"stream\""));
}

static void add_version(cw_trace *trace, const char *name, cw_bytes value)
{
    cw_symbols *symbols = trace->kernel_names->symbols;
    const char *before = cw_symbols_text(symbols, trace->envelope.versions);
    if (!value.size || value.size > LONGEST_LANDMARK)
        return;
    char *text = cw_format("%s%s%s=%.*s", before ? before : "", before ? "\n" : "", name,
                           (int)value.size, value.data);
    trace->envelope.versions = cw_symbols_add(symbols, text);
    free(text);
}

static int64_t below(int64_t number, int64_t limit)
{
    return number < limit ? number : CW_NULL;
}

static void read_distributed_info(cw_trace *trace, cw_bytes info, bool is_lenient)
{
    enum {
        RANK,
        WORLD_SIZE,
        GROUPS,
        NCCL_VERSION,
        KEYS
    };
    static const cw_bytes keys[KEYS] = {CW_LITERAL("rank"), CW_LITERAL("world_size"),
                                        CW_LITERAL("pg_config"), CW_LITERAL("nccl_version")};
    cw_bytes values[KEYS];
    cw_fields_of(info, is_lenient, keys, KEYS, values);
    cw_envelope *envelope = &trace->envelope;
    envelope->rank = cw_natural_from(values[RANK]);
    envelope->world_size = cw_natural_from(values[WORLD_SIZE]);
    if (envelope->rank >= CW_MAX_RANKS || envelope->world_size > CW_MAX_RANKS) {
        envelope->excess = "its rank or world_size is past " CW_RANK_LIMIT;
        envelope->events = 0; /* They would go to a rank that is guessed. */
        return;
    }
    if (envelope->world_size <= cw_or(envelope->rank, 0))
        envelope->world_size = CW_NULL;
    add_version(trace, "nccl", values[NCCL_VERSION]);
    trace->group_config.count = 0;
    cw_array_append(&trace->group_config, values[GROUPS].data, values[GROUPS].size);
}

static bool scan_field(reader *r, cw_scanner *scanner)
{
    cw_trace *trace = r->trace;
    cw_bytes key, value;
    if (!cw_scan_key(scanner, &key))
        return false;
    if (cw_bytes_are(key, "traceEvents") && cw_scan_peek(scanner) == '[') {
        scanner->at++;
        r->is_in_events = true;
        return true;
    }
    if (!cw_scan_value(scanner, &value))
        return false;
    int next = cw_scan_peek(scanner);
    if (next != ',' && next != '}')
        return false;
    if (cw_bytes_are(key, "distributedInfo"))
        read_distributed_info(trace, value, scanner->is_lenient);
    else if (cw_bytes_are(key, "baseTimeNanoseconds"))
        trace->envelope.base_ns = below(cw_natural_from(value), CW_MAX_TIME_NS);
    else if (cw_bytes_are(key, "host_name"))
        trace->envelope.host = cw_symbol_from(value, trace->kernel_names->symbols);
    else if (cw_bytes_are(key, "cuda_runtime_version"))
        add_version(trace, "cuda", value);
    return true;
}

static bool scan_item(reader *r, cw_scanner *scanner)
{
    int first = cw_scan_peek(scanner);
    if (first == ',' || first == (r->is_in_events ? ']' : '}')) {
        scanner->at++;
        r->has_ended = first == '}';
        r->is_in_events &= first == ',';
        return true;
    }
    return r->is_in_events ? cw_trace_scan_event(r->trace, scanner) : scan_field(r, scanner);
}

/* Consumes nothing if it fails. `is_cut` then says whether the content ended inside the item. */
static bool read_item(reader *r, bool is_lenient, bool *is_cut)
{
    for (size_t wanted = USUAL_ITEM_SIZE;;) {
        cw_bytes ahead = cw_input_peek(r->input, wanted);
        cw_scanner scanner = {ahead.data, ahead.data + ahead.size, .is_lenient = is_lenient};
        if (scan_item(r, &scanner)) {
            cw_input_consume(r->input, (size_t)(scanner.at - ahead.data));
            return true;
        }
        *is_cut = scanner.ran_out && ahead.size < wanted;
        if (scanner.is_too_deep)
            r->trace->envelope.excess = "one event is " CW_TOO_DEEP;
        else if (scanner.ran_out && ahead.size >= MAX_ITEM_SIZE)
            r->trace->envelope.excess = "one event is larger than the limit of 64 MiB";
        if (!scanner.ran_out || *is_cut || r->trace->envelope.excess)
            return false;
        wanted = (size_t)cw_min(2 * (int64_t)ahead.size, MAX_ITEM_SIZE);
    }
}

/* Kineto begins each event that has a duration with its "ph". */
static bool is_landmark(reader *r, cw_scanner scanner)
{
    bool is_object = *scanner.at == '{';
    cw_bytes key;
    scanner.at += is_object;
    if ((!is_object && *scanner.at != '"') || !cw_scan_key(&scanner, &key))
        return false;
    r->is_in_events = is_object;
    if (is_object)
        return cw_bytes_are(key, "ph") || cw_bytes_are(key, "name") || cw_bytes_are(key, "args");
    return cw_bytes_are(key, "traceEvents") || cw_bytes_are(key, "distributedInfo") ||
           cw_bytes_are(key, "baseTimeNanoseconds") || cw_bytes_are(key, "traceName");
}

/* An object after a colon is a part of the broken item. False if the content ends first. */
static bool find_landmark(reader *r)
{
    int previous = 0;
    for (cw_bytes ahead; (ahead = cw_input_peek(r->input, LONGEST_LANDMARK)).size;) {
        cw_scanner scanner = {ahead.data, ahead.data + ahead.size, .is_lenient = false};
        if (previous && previous != ':' && is_landmark(r, scanner))
            return true;
        previous = (unsigned char)*ahead.data > ' ' ? *ahead.data : previous;
        cw_input_consume(r->input, 1);
    }
    return false;
}

static void read_items(reader *r)
{
    cw_envelope *envelope = &r->trace->envelope;
    while (!r->has_ended && !envelope->is_cut && !envelope->excess) {
        bool is_cut;
        if (read_item(r, false, &is_cut))
            continue;
        if (!is_cut && !envelope->excess && read_item(r, true, &is_cut)) {
            envelope->mended++;
            continue;
        }
        bool was_in_events = r->is_in_events;
        if (!is_cut && !envelope->excess && find_landmark(r)) {
            envelope->skipped += was_in_events;
            envelope->mended += !was_in_events;
        } else {
            envelope->is_cut = true;
        }
    }
}

void cw_trace_read(cw_input *input, cw_kernel_names *kernel_names, cw_trace *trace)
{
    *trace = (cw_trace){.kernel_names = kernel_names};
    cw_envelope *envelope = &trace->envelope;
    envelope->base_ns = envelope->rank = envelope->world_size = envelope->pid = CW_NULL;
    envelope->device = envelope->host = envelope->versions = CW_NULL;
    envelope->first_ns = envelope->last_ns = CW_NULL;
    envelope->first_device_ns = envelope->last_device_ns = CW_NULL;

    cw_bytes head = cw_input_peek(input, USUAL_ITEM_SIZE);
    cw_scanner start = start_of(head);
    start.at += cw_scan_peek(&start) == '{';
    cw_input_consume(input, (size_t)(start.at - head.data));
    read_items(&(reader){.input = input, .trace = trace});
    envelope->is_cut |= envelope->excess != NULL;
}

void cw_trace_free(cw_trace *trace)
{
    cw_array_free(&trace->envelope.groups);
    cw_array_free(&trace->group_config);
    cw_array_free(&trace->kernels);
    cw_array_free(&trace->executions);
    cw_array_free(&trace->host_events);
    cw_array_free(&trace->launches);
    cw_array_free(&trace->steps);
    cw_array_free(&trace->updates);
    cw_array_free(&trace->backwards);
}
