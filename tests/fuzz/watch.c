/* The watch's state file, and files of statistics that change under it. */
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "agent/watch/intake.h"
#include "common/memory.h"
#include "tests/fuzz/tools.h"

enum {
    SEEDS = 3,
    VERSIONS = 4,
};

static const cw_watch_options settings = {.patience_ns = 1, .most_entries = 100};

static void check_same(const cw_map *a, const cw_map *b)
{
    REQUIRE(a->items.count == b->items.count);
    REQUIRE(!a->items.count ||
            memcmp(a->items.items, b->items.items, a->items.count * a->item_size) == 0);
    for (size_t i = 0; i < a->items.count; i++)
        REQUIRE(cw_map_find(b, CW_AT(&a->items, char, i * a->item_size)));
}

/* zlib reads a file that is not packed as it is, so mutations need not get past a checksum. */
void cw_fuzz_watch_state(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    char *folder = cw_fuzz_folder("watch"), *path = cw_format("%s/%s", folder, target->file);
    cw_fuzz_write(path, "wb", data, size);
    cw_intake first, second;
    cw_intake_init(&first, &settings);
    cw_intake_init(&second, &settings);
    cw_error *error = cw_intake_load(&first, path);
    if (!error) {
        cw_fuzz_ok(cw_intake_save(&first, path));
        cw_fuzz_ok(cw_intake_load(&second, path));
    }
    for (size_t i = 0; i < CW_COUNT(first.saved); i++)
        check_same(first.saved[i], second.saved[i]);
    cw_error_free(error);
    cw_intake_free(&first);
    cw_intake_free(&second);
    free(path);
    free(folder);
}

bool cw_fuzz_watch_state_seed(size_t index, cw_array *bytes)
{
    char *folder = cw_fuzz_folder("watch"), *path = cw_format("%s/state", folder);
    cw_intake intake;
    cw_intake_init(&intake, &settings);
    for (size_t i = 0; i < index * CW_COUNT(intake.saved); i++) {
        cw_map *map = intake.saved[i % CW_COUNT(intake.saved)];
        cw_array item = {0};
        cw_fuzz_noise(i, map->item_size, &item);
        memcpy(cw_map_insert(map, item.items, NULL), item.items, map->item_size);
        cw_array_free(&item);
    }
    cw_fuzz_ok(cw_intake_save(&intake, path));
    if (index == 1) {
        cw_fuzz_read(path, bytes);
    } else {
        gzFile file = gzopen(path, "rbe");
        for (int byte; (byte = gzgetc(file)) >= 0;)
            *CW_PUSH(bytes, char) = (char)byte;
        gzclose(file);
    }
    cw_intake_free(&intake);
    free(path);
    free(folder);
    return index < SEEDS;
}

static cw_error *count_batch(void *context, const cw_import_batch *batch)
{
    cw_fuzz_check_records(batch->records);
    ++*(size_t *)context;
    return NULL;
}

void cw_fuzz_rewritten(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    size_t batches = 0;
    cw_import_options options = {"job", .context = &batches, .batch = count_batch};
    cw_versions versions = {0};
    for (size_t i = 1; i <= VERSIONS; i++) {
        cw_bytes text = {(const char *)data, size * i / VERSIONS};
        cw_input *input = cw_input_over(text);
        cw_statistics statistics;
        cw_statistics_read(input, &statistics);
        cw_version version = {target->file,     &statistics, (int64_t)text.size,
                              (int64_t)i << 30, .rank = 0,   .takes_open = i % 2 == 0};
        cw_fuzz_ok(cw_versions_send(&versions, &version, &options));
        size_t before = batches;
        cw_fuzz_ok(cw_versions_send(&versions, &version, &options));
        REQUIRE(!version.takes_open || batches == before);
        cw_statistics_free(&statistics);
        cw_input_close(input);
    }
}
