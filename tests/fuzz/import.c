/* The importers: of whole files, as `commwatch import` reads them, and of growing ones. */
#include <stdlib.h>

#include "agent/importers/follow.h"
#include "common/memory.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/tools.h"

enum {
    PIECES = 3
};

static cw_error *check_batch(void *context, const cw_import_batch *batch)
{
    (void)context;
    REQUIRE(batch->source && batch->first <= batch->end && batch->end <= INT64_MAX);
    REQUIRE(batch->process.rank < CW_MAX_RANKS && batch->process.started_ns < CW_MAX_TIME_NS &&
            batch->process.started_ns > -CW_MAX_TIME_NS);
    REQUIRE(cw_records_count(batch->records) <= CW_IMPORT_BATCH_RECORDS);
    cw_fuzz_check_records(batch->records);
    return NULL;
}

static void check_warning(void *context, const char *text)
{
    (void)context;
    REQUIRE(*text);
}

static const cw_import_options options = {"job", .batch = check_batch, .warning = check_warning};

void cw_fuzz_import(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    char *folder = cw_fuzz_folder("files");
    cw_fuzz_unbundle(folder, target->file, data, size);
    cw_import_totals totals;
    cw_error *error = cw_import((const char *[]){folder}, 1, &options, &totals);
    REQUIRE(error || totals.records);
    cw_error_free(error);
    free(folder);
}

void cw_fuzz_follow(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    char *folder = cw_fuzz_folder("files"), *path = cw_format("%s/%s", folder, target->file);
    cw_place place = {0};
    cw_msmonitor monitor = {0};
    cw_nccl_files nccl = {0};
    cw_msmonitor_init(&monitor);
    cw_nccl_files_init(&nccl, 0);
    cw_followed file = {path, &place, &monitor, &nccl, &options};
    for (size_t i = 0; i < PIECES; i++) {
        size_t from = size * i / PIECES, to = size * (i + 1) / PIECES;
        cw_fuzz_write(path, "ab", data + from, to - from);
        bool replaced = false;
        cw_error *error = cw_follow_survey(&file, &replaced);
        if (!error && !replaced && place.format != CW_LINES_UNKNOWN && !cw_follow_waits_for(&file))
            error = cw_follow_read(&file);
        cw_error_free(error);
    }
    cw_nccl_files_free(&nccl);
    cw_msmonitor_free(&monitor);
    free(path);
    free(folder);
}
