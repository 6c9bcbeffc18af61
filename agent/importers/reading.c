#include "agent/importers/reading.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "common/memory.h"
#include "proto/limits.h"

enum {
    MAX_WARNINGS = 20,
    MAX_BATCH_TEXT_SIZE = 256 << 10, /* With the most that the numbers can take, under 4 MiB. */
};

cw_error *cw_reading_flush(cw_reading *reading)
{
    const cw_import_options *options = reading->options;
    if (!reading->record_count && reading->first == reading->end)
        return NULL;
    cw_import_batch batch = {reading->source, reading->origin,   reading->first,
                             reading->end,    &reading->records, reading->process};
    cw_error *error = options->batch(options->context, &batch);
    reading->refused = error != NULL;
    if (!error)
        reading->totals->records += reading->record_count;
    cw_records_clear(&reading->records);
    reading->record_count = reading->text_size = 0;
    reading->first = reading->end;
    if (options->progress && reading->input) {
        uint64_t done = reading->bytes_before + cw_input_offset(reading->input);
        uint64_t total = reading->bytes_total;
        options->progress(options->context, total && done > total ? total : done, total);
    }
    return error;
}

static cw_error *count_group(cw_reading *reading, cw_symbol group)
{
    if (!reading->groups.item_size)
        reading->groups = CW_MAP(cw_symbol, 1);
    cw_map_insert(&reading->groups, &group, NULL);
    if (reading->groups.items.count <= CW_MAX_GROUPS)
        return NULL;
    reading->refused = true;
    return cw_error_new(CW_FAILED, "%s: it has more groups than the limit of %d", reading->name,
                        CW_MAX_GROUPS);
}

/* For a record with text that is new to the batch, as any new group's id is. */
static cw_error *note_texts(cw_reading *reading, cw_kind kind, const int64_t *fields,
                            const cw_symbols *symbols)
{
    const cw_schema *schema = cw_kind_schema(kind);
    for (size_t i = 0; i < schema->field_count; i++) {
        if (schema->fields[i].type != CW_FIELD_SYMBOL || fields[i] == CW_NULL)
            continue;
        size_t size = strlen(cw_symbols_text(symbols, fields[i]));
        reading->text_size += size + sizeof(cw_symbol);
        /* An events file refuses longer ones. A profiler's user cannot rename a kernel. */
        if (size == CW_MAX_TEXT_SIZE && reading->origin != CW_ORIGIN_FILE &&
            !reading->has_cut_text) {
            reading->has_cut_text = true;
            cw_import_warn(reading->options, "%s: names are cut at the limit of %d bytes",
                           reading->name, CW_MAX_TEXT_SIZE);
        }
        if (strcmp(schema->fields[i].name, "group") == 0)
            CW_TRY(count_group(reading, fields[i]));
    }
    return NULL;
}

/* The file's count of losses is a running total, and must keep its name when the file is copied,
 * compressed or added to. So the name comes from the content, up to where it has both a loss and a
 * record with a time. */
static void note_beginning(cw_reading *reading, int64_t rank, int64_t time_ns)
{
    if (reading->skipped && reading->has_time)
        return;
    int64_t words[] = {rank, time_ns};
    reading->beginning = XXH3_64bits_withSeed(words, sizeof words, reading->beginning);
    reading->has_time |= time_ns != CW_NULL;
}

/* One position may give more records than a batch holds, as a large group's line does. The
 * aggregator would trim away a second batch for that position, so the rest travel without one. */
cw_error *cw_reading_add(cw_reading *reading, uint64_t position, cw_kind kind, const void *record,
                         const cw_symbols *symbols)
{
    bool holds_overflow = reading->record_count && reading->first == reading->end;
    if (reading->record_count == CW_IMPORT_BATCH_RECORDS ||
        reading->text_size > MAX_BATCH_TEXT_SIZE || (holds_overflow && position >= reading->end))
        CW_TRY(cw_reading_flush(reading));

    size_t known_texts = reading->records.symbols.texts.items.count;
    cw_record *copy = cw_records_copy(&reading->records, kind, record, symbols);
    if (reading->records.symbols.texts.items.count > known_texts)
        CW_TRY(note_texts(reading, kind, record, symbols));
    copy->position = position < reading->first ? CW_NULL : (int64_t)position;
    reading->end = position + 1;
    reading->record_count++;
    note_beginning(reading, copy->rank, copy->start_ns);
    reading->lowest_rank = reading->added++ ? cw_min(reading->lowest_rank, copy->rank) : copy->rank;
    return NULL;
}

void cw_reading_skip(cw_reading *reading, uint64_t position, const char *cause)
{
    reading->skipped++;
    reading->totals->skipped++;
    cw_reading_warn(reading, position, "%s", cause);
}

void cw_reading_warn(cw_reading *reading, uint64_t position, const char *format, ...)
{
    if (reading->warnings++ >= MAX_WARNINGS)
        return;
    va_list args;
    va_start(args, format);
    char *text = cw_vformat(format, args);
    va_end(args);
    cw_import_warn(reading->options, "%s:%" PRIu64 ": %s", reading->name, position + 1, text);
    free(text);
}

/* Records that are added at a position before the reading's range travel without one. */
cw_error *cw_reading_send_facts(const cw_reading *reading, const cw_records *facts)
{
    cw_reading own = {reading->options,
                      reading->totals,
                      reading->name,
                      .source = reading->source,
                      .origin = reading->origin,
                      .process = reading->process,
                      .first = 1,
                      .end = 1};
    cw_error *error = NULL;
    for (cw_kind kind = 0; kind < CW_KIND_COUNT; kind++) {
        for (size_t i = 0; i < facts->of[kind].count && !error; i++)
            error = cw_reading_add(&own, 0, kind, cw_records_at(facts, kind, i), &facts->symbols);
    }
    if (!error)
        error = cw_reading_flush(&own);
    cw_reading_free(&own);
    return error;
}

void cw_reading_sum_up(const cw_reading *reading, uint64_t skipped)
{
    if (reading->warnings > MAX_WARNINGS)
        cw_import_warn(reading->options,
                       "%s: %" PRIu64 " more warnings not shown; %" PRIu64 " lines skipped in all",
                       reading->name, reading->warnings - MAX_WARNINGS, skipped);
}

cw_error *cw_reading_finish(cw_reading *reading)
{
    cw_reading_sum_up(reading, reading->skipped);
    CW_TRY(cw_reading_flush(reading));
    if (!reading->skipped || !reading->added)
        return NULL;
    cw_loss *loss = cw_records_add(&reading->records, CW_LOSS);
    loss->rank = reading->lowest_rank;
    loss->source = (int64_t)(reading->beginning | 1);
    loss->reason = cw_symbols_add(&reading->records.symbols, "bad line");
    loss->count = (int64_t)reading->skipped;
    reading->record_count = 1;
    return cw_reading_flush(reading);
}

void cw_reading_free(cw_reading *reading)
{
    cw_records_free(&reading->records);
    cw_map_free(&reading->groups);
}

void cw_import_warn(const cw_import_options *options, const char *format, ...)
{
    if (!options->warning)
        return;
    va_list args;
    va_start(args, format);
    char *text = cw_vformat(format, args);
    va_end(args);
    options->warning(options->context, text);
    free(text);
}
