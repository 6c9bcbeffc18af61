#include "tests/fuzz/tools.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "common/files.h"
#include "common/memory.h"

static char *root;

void cw_fuzz_fail(const char *why)
{
    fprintf(stderr, "SUMMARY: %s\n", why);
    abort();
}

void cw_fuzz_ok(cw_error *error)
{
    if (error)
        cw_fuzz_fail(error->message);
}

/* After the functions of atexit(), which may still use the folder. */
__attribute__((destructor)) static void remove_root(void)
{
    if (root)
        cw_remove_tree(root);
}

char *cw_fuzz_folder(const char *name)
{
    if (!root) {
        const char *base = getenv("TEST_TMPDIR");
        root = cw_format("%s/fuzz-XXXXXX", base ? base : cw_temporary_folder());
        REQUIRE(mkdtemp(root));
    }
    char *path = cw_format("%s/%s", root, name);
    cw_remove_tree(path);
    REQUIRE(mkdir(path, 0700) == 0);
    return path;
}

void cw_fuzz_write(const char *path, const char *how, const void *data, size_t size)
{
    FILE *file = fopen(path, how);
    REQUIRE(file);
    REQUIRE(!size || fwrite(data, size, 1, file) == 1);
    REQUIRE(fclose(file) == 0);
}

void cw_fuzz_read(const char *path, cw_array *bytes)
{
    struct stat status;
    FILE *file = fopen(path, "rb");
    REQUIRE(file && fstat(fileno(file), &status) == 0);
    size_t size = (size_t)status.st_size;
    REQUIRE(fread(cw_array_grow(bytes, 1, size), 1, size, file) == size);
    fclose(file);
}

void cw_fuzz_noise(uint64_t seed, size_t size, cw_array *bytes)
{
    for (size_t i = 0; i < size; i++)
        *CW_PUSH(bytes, uint8_t) = (uint8_t)XXH3_64bits_withSeed(&i, sizeof i, seed);
}

void cw_fuzz_check_records(const cw_records *records)
{
    for (cw_kind kind = 0; kind < CW_KIND_COUNT; kind++) {
        const cw_schema *schema = cw_kind_schema(kind);
        for (size_t i = 0; i < records->of[kind].count; i++) {
            const int64_t *fields = (const int64_t *)cw_records_at(records, kind, i);
            const char *fault = cw_record_fault(kind, fields);
            if (fault)
                cw_fuzz_fail(cw_format("a reader gave a %s whose %s", schema->name, fault));
            for (size_t f = 0; f < schema->field_count; f++)
                REQUIRE(schema->fields[f].type != CW_FIELD_SYMBOL || fields[f] == CW_NULL ||
                        cw_symbols_text(&records->symbols, fields[f]));
        }
    }
}

int64_t cw_fuzz_number(int64_t old, uint8_t how, uint8_t detail)
{
    uint64_t bit = UINT64_C(1) << detail % 64, was = (uint64_t)old;
    const uint64_t numbers[] = {
        (uint64_t)CW_NULL,
        0,
        detail % 4,
        detail % 16,
        detail,
        -(uint64_t)(detail % 4),
        was + 1,
        was - 1,
        was + bit,
        was - bit,
        was ^ bit,
        bit,
        bit - 1,
        -bit,
        CW_MAX_RANKS - detail % 3,
        CW_MAX_TIME_NS - 1 - detail,
        -(uint64_t)(CW_MAX_TIME_NS - 1 - detail),
        INT64_MAX - detail % 2,
        (uint64_t)CW_NULL + 1,
    };
    return (int64_t)numbers[how % CW_COUNT(numbers)];
}
