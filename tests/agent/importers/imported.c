#include "tests/agent/importers/imported.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "proto/block.h"

static void check_size(const cw_records *records)
{
    cw_array block = {0};
    cw_records_encode(records, &block);
    assert_true(cw_records_count(records) <= CW_IMPORT_BATCH_RECORDS);
    assert_true(block.count < 4 << 20);
    cw_array_free(&block);
}

static cw_error *on_batch(void *context, const cw_import_batch *batch)
{
    imported *result = context;
    check_size(batch->records);
    assert_int_not_equal(batch->source, 0);
    assert_true(batch->origin == CW_ORIGIN_FILE || batch->origin == CW_ORIGIN_RECORDER ||
                batch->origin == CW_ORIGIN_STATISTICS || cw_origin_is_profile(batch->origin));
    assert_int_equal(batch->first, batch->source == result->source ? result->end : 0);
    result->source = batch->source;
    result->end = batch->end;
    result->batch_count++;
    for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
        for (size_t i = 0; i < batch->records->of[kind].count; i++) {
            const cw_record *record = cw_records_at(batch->records, kind, i);
            assert_null(cw_record_fault(kind, record));
            if (batch->first == batch->end)
                assert_int_equal(record->position, CW_NULL);
            else
                assert_in_range(record->position, batch->first, batch->end - 1);
            cw_records_copy(&result->records, kind, record, &batch->records->symbols);
        }
    }
    return NULL;
}

static void on_warning(void *context, const char *text)
{
    imported *result = context;
    cw_array_append(&result->warnings, text, strlen(text));
    cw_array_append(&result->warnings, "\n", 1);
    result->warning_count++;
}

static void on_progress(void *context, uint64_t done, uint64_t total)
{
    imported *result = context;
    assert_true(done >= result->done && (done <= total || !total));
    result->done = done;
    result->total = total;
}

imported import_paths(const char *job, const char *const *paths, size_t count)
{
    imported result = {0};
    cw_import_options options = {.job = job,
                                 .context = &result,
                                 .batch = on_batch,
                                 .warning = on_warning,
                                 .progress = on_progress};
    result.error = cw_import(paths, count, &options, &result.totals);
    cw_array_append(&result.warnings, "", 1);
    assert_int_equal(result.totals.records, cw_records_count(&result.records));
    return result;
}

imported import_bytes(const void *data, size_t size)
{
    char *folder = scratch_folder(), *path = write_file(folder, "events.jsonl", data, size);
    imported result = import_paths("job", (const char *[]){path}, 1);
    remove(path);
    free(path);
    free(folder);
    return result;
}

imported import_text(const char *text)
{
    return import_bytes(text, strlen(text));
}

void imported_free(imported *result)
{
    cw_records_free(&result->records);
    cw_error_free(result->error);
    cw_array_free(&result->warnings);
}

void assert_warned(const imported *result, const char *words)
{
    if (!strstr(result->warnings.items, words))
        fail_msg("no warning says '%s' in:\n%s", words, (const char *)result->warnings.items);
}

char *write_file(const char *folder, const char *name, const void *data, size_t size)
{
    char *path = cw_format("%s/%s", folder, name);
    FILE *out = fopen(path, "wb");
    assert_non_null(out);
    assert_int_equal(fwrite(data, 1, size, out), size);
    assert_int_equal(fclose(out), 0);
    return path;
}
