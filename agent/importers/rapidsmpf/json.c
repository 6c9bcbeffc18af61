/* What write_json() writes, what to_dict() gives, and cudf-polars' `shuffle_stats`. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "agent/importers/json_stream.h"
#include "agent/importers/kineto/scan.h"
#include "agent/importers/rapidsmpf/forms.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BENCHMARK_KEY "shuffle_stats"

enum {
    MAX_SIZE = 64 << 20,
    CHUNK_SIZE = 64 << 10,
};

typedef struct {
    cw_statistics *statistics;
    size_t snapshot;
    bool is_bare;  /* The document is the statistics themselves. */
    cw_map summed; /* summed_counter */
} json_reader;

typedef struct {
    cw_symbol name;
    size_t index; /* In the snapshot. */
} summed_counter;

static bool take_mark(cw_scanner *text, char mark)
{
    bool found = cw_scan_peek(text) == mark;
    text->at += found;
    return found;
}

/* Whether an object comes next whose first value is a statistic. */
static bool opens_statistics(cw_scanner text)
{
    cw_bytes key, value;
    if (!take_mark(&text, '{') || !cw_scan_key(&text, &key) || !take_mark(&text, '{'))
        return false;
    bool has_count = false, has_value = false;
    do {
        if (!cw_scan_key(&text, &key))
            break;
        has_count |= cw_bytes_are(key, "count");
        has_value |= cw_bytes_are(key, "value");
    } while (cw_scan_value(&text, &value) && take_mark(&text, ','));
    return has_count && has_value;
}

static bool has_statistics_under(cw_bytes head, const char *quoted_key)
{
    cw_scanner text = {.at = head.data, .end = head.data + head.size};
    size_t size = strlen(quoted_key);
    while ((text.at = memmem(text.at, (size_t)(text.end - text.at), quoted_key, size))) {
        text.at += size;
        if (take_mark(&text, ':') && opens_statistics(text))
            return true;
    }
    return false;
}

static cw_scanner scanner_of(cw_bytes text)
{
    size_t mark = cw_bytes_begin(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    return (cw_scanner){.at = text.data + mark, .end = text.data + text.size};
}

bool cw_statistics_json_recognise(cw_bytes head)
{
    if (!head.size)
        return false;
    cw_scanner text = scanner_of(head), start = text;
    cw_bytes key;
    if (!take_mark(&text, '{') || !cw_scan_key(&text, &key))
        return false;
    /* So begins an empty file of the writer's, and one that is cut inside its first statistic. */
    if (cw_bytes_are(key, "statistics") && take_mark(&text, '{') &&
        (take_mark(&text, '}') || !memchr(text.at, '}', (size_t)(text.end - text.at))))
        return true;
    return opens_statistics(start) || has_statistics_under(head, "\"statistics\"") ||
           has_statistics_under(head, "\"" BENCHMARK_KEY "\"");
}

const char *cw_statistics_json_hint(cw_bytes head)
{
    return head.size && has_statistics_under(head, "\"statistics\"")
               ? "it has RapidsMPF's JSON amid other text; save the JSON in a file of its own"
               : NULL;
}

/* Returns the size of the first document, or of all if that does not end, and mends it without
 * moving anything: a comma before a closing bracket becomes a blank, and the inf and nan of C++ a
 * string. */
static size_t mend_document(char *text, size_t size)
{
    size_t depth = 0;
    char *comma = NULL, *end = text + size;
    for (char *at = text; at < end; at++) {
        if (isspace((unsigned char)*at))
            continue;
        bool closes = *at == '}' || *at == ']';
        if (closes && comma)
            *comma = ' ';
        comma = *at == ',' ? at : NULL;
        depth += *at == '{' || *at == '[';
        if (closes && depth-- <= 1)
            return (size_t)(at + 1 - text);
        cw_bytes rest = {at + (*at == '-'), (size_t)(end - at) - (*at == '-')};
        if (cw_bytes_begin(rest, "inf") || cw_bytes_begin(rest, "nan")) {
            size_t last = 2 + (*at == '-');
            at[0] = at[last] = '"';
        }
        if (*at != '"')
            continue;
        while (++at < end && *at != '"')
            at += *at == '\\' && at + 1 < end;
        if (at == end)
            break;
    }
    return size;
}

static int64_t real_in(const cw_json *object, const char *key)
{
    const char *text = cw_json_text(cw_json_field(object, key));
    if (!text || !*text)
        return CW_NULL;
    char *end;
    double value = strtod(text, &end);
    return !*end && isfinite(value) ? cw_real_bits(value + 0.0) : CW_NULL;
}

static int64_t integer_in(const cw_json *object, const char *key)
{
    return cw_json_scaled(cw_json_field(object, key), 0);
}

static const char *key_above(const cw_json_path *path, size_t levels)
{
    return path->depth > levels ? path->keys[path->depth - 1 - levels] : "";
}

static cw_json_choice choose(void *context, const cw_json_path *path, cw_json_type type)
{
    const json_reader *reader = context;
    const char *section = key_above(path, 1);
    bool is_section = strcmp(section, "statistics") == 0 || strcmp(section, "memory_records") == 0;
    if (reader->is_bare ? path->depth == 1
                        : (is_section && path->depth == 2) || strcmp(section, BENCHMARK_KEY) == 0)
        return CW_JSON_TAKE;
    return type == CW_JSON_OBJECT || type == CW_JSON_ARRAY ? CW_JSON_ENTER : CW_JSON_SKIP;
}

/* A benchmark clears its statistics after each query, so those of one document add up. */
static bool add_to_earlier(json_reader *reader, const char *name, const cw_counter *counter)
{
    cw_array *counters =
        &CW_AT(&reader->statistics->snapshots, cw_stats_snapshot, reader->snapshot)->counters;
    bool is_new;
    summed_counter *summed =
        cw_map_insert(&reader->summed, &(int64_t){cw_symbol_of(name)}, &is_new);
    if (is_new || summed->index >= counters->count) {
        summed->index = counters->count;
        return false;
    }
    cw_counter *earlier = CW_AT(counters, cw_counter, summed->index);
    double sum = cw_real_from_bits(earlier->sum_bits) + cw_real_from_bits(counter->sum_bits);
    earlier->count = cw_sum(earlier->count, counter->count);
    earlier->sum_bits = isfinite(sum) ? cw_real_bits(sum) : earlier->sum_bits;
    if (earlier->max_bits == CW_NULL || counter->max_bits == CW_NULL)
        earlier->max_bits = CW_NULL;
    else if (cw_real_from_bits(counter->max_bits) > cw_real_from_bits(earlier->max_bits))
        earlier->max_bits = counter->max_bits;
    return true;
}

static const char *add_entry(json_reader *reader, const char *section, const char *name,
                             const cw_json *entry)
{
    if (entry->type != CW_JSON_OBJECT)
        return "it is not an object";
    cw_counter counter = cw_blank_counter();
    if (strcmp(section, "memory_records") == 0) {
        counter.style = CW_STYLE_MEMORY;
        counter.count = integer_in(entry, "num_calls");
        counter.sum_bits = real_in(entry, "total_bytes");
        counter.peak_bytes = integer_in(entry, "peak_bytes");
        counter.global_peak_bytes = integer_in(entry, "global_peak_bytes");
    } else {
        counter.count = integer_in(entry, "count");
        counter.sum_bits = real_in(entry, "value");
        counter.max_bits = real_in(entry, "max");
    }
    if (counter.count < 0)
        return "its count is missing or no number from 0 up";
    if (counter.sum_bits == CW_NULL)
        return "its total is missing or no finite number";
    if (*name && strcmp(section, BENCHMARK_KEY) == 0 && add_to_earlier(reader, name, &counter))
        return NULL;
    return cw_statistics_add(reader->statistics, reader->snapshot, (cw_bytes){name, strlen(name)},
                             &counter);
}

static cw_error *take(void *context, const cw_json_path *path, const cw_json *value)
{
    json_reader *reader = context;
    const char *name = key_above(path, 0);
    if (cw_statistics_is_full(reader->statistics))
        return NULL;
    const char *fault = add_entry(reader, key_above(path, 1), name, value);
    if (fault)
        cw_statistics_skip(reader->statistics, 0, (cw_bytes){name, strlen(name)}, fault);
    return NULL;
}

/* Half a document is no snapshot. */
static void read_document(cw_statistics *statistics, cw_bytes text)
{
    json_reader reader = {statistics, cw_statistics_begin(statistics),
                          opens_statistics(scanner_of(text)), CW_MAP(summed_counter, 1)};
    cw_input *input = cw_input_over(text);
    cw_error *damage;
    cw_error_free(cw_json_stream(input, &(cw_json_reader){&reader, choose, take}, &damage));
    if (cw_statistics_is_full(statistics))
        cw_error_free(damage);
    else if (reader.snapshot)
        statistics->damage = cw_error_wrap(damage, "document %zu", reader.snapshot + 1);
    else
        statistics->damage = damage;
    if (statistics->damage)
        cw_statistics_drop(statistics, reader.snapshot);
    cw_input_close(input);
    cw_map_free(&reader.summed);
}

void cw_statistics_json_read(cw_input *input, cw_statistics *statistics)
{
    cw_array all = {0};
    for (cw_bytes chunk;
         all.count <= MAX_SIZE && (chunk = cw_input_peek(input, CHUNK_SIZE)).size;) {
        cw_array_append(&all, chunk.data, chunk.size);
        cw_input_consume(input, chunk.size);
    }
    if (all.count > MAX_SIZE)
        statistics->damage =
            cw_error_new(CW_CORRUPT, "it is larger than the limit of %d MiB", MAX_SIZE >> 20);
    cw_scanner rest = {.at = all.items, .end = CW_AT(&all, char, all.count)};
    while (!statistics->damage && cw_scan_peek(&rest) >= 0) {
        size_t size = mend_document((char *)rest.at, (size_t)(rest.end - rest.at));
        read_document(statistics, (cw_bytes){rest.at, size});
        rest.at += size;
    }
    cw_array_free(&all);
}
