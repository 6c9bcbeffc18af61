/* A backup, in pieces. An input that does not begin as one is taken for a backup's content and
 * compressed, as no change to compressed bytes would get past zstd. */
#include <string.h>
#include <zstd.h>

#include "storage/archive.h"
#include "tests/fuzz/tools.h"

#define OPENING "CWBACKUP\1\0\0\0"

enum {
    OPENING_SIZE = sizeof OPENING - 1,
    SEED_ROOM = 4096,
};

static cw_error *append(void *bytes, const void *piece, size_t size)
{
    cw_array_append(bytes, piece, size);
    return NULL;
}

static cw_error *copy_entry(void *bytes, const cw_archive_entry *entry)
{
    REQUIRE(entry->family < CW_FAMILY_COUNT);
    ((cw_array *)bytes)->count = 0;
    cw_array_append(bytes, entry->key, entry->key_size);
    return append(bytes, entry->value, entry->value_size);
}

/* How many entries it has, or -1 if it is refused. */
static int64_t read_backup(const cw_array *backup, size_t piece_size)
{
    cw_array copy = {0};
    cw_archive_reader *reader = cw_archive_reader_new(copy_entry, &copy);
    cw_error *error = NULL;
    for (size_t at = 0; at < backup->count && !error; at += piece_size) {
        size_t left = backup->count - at;
        error =
            cw_archive_feed(reader, CW_AT(backup, char, at), left < piece_size ? left : piece_size);
    }
    cw_archive_facts facts = {0};
    if (!error)
        error = cw_archive_verify(reader, &facts);
    REQUIRE(error || memchr(facts.release, 0, sizeof facts.release));
    int64_t entries = error ? -1 : (int64_t)facts.entries;
    cw_error_free(error);
    cw_archive_reader_free(reader);
    cw_array_free(&copy);
    return entries;
}

static void wrap(const uint8_t *content, size_t size, cw_array *backup)
{
    static ZSTD_CCtx *compressor;
    if (!compressor) {
        compressor = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    }
    cw_array_append(backup, OPENING, OPENING_SIZE);
    size_t room = ZSTD_compressBound(size);
    backup->count = OPENING_SIZE +
                    ZSTD_compress2(compressor, cw_array_grow(backup, 1, room), room, content, size);
}

void cw_fuzz_backup(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    (void)target;
    cw_array backup = {0};
    if (size && *data == *OPENING)
        cw_array_append(&backup, data, size);
    else
        wrap(data, size, &backup);
    REQUIRE(read_backup(&backup, backup.count) == read_backup(&backup, 1 + size % 16));
    cw_array_free(&backup);
}

bool cw_fuzz_backup_seed(size_t index, cw_array *bytes)
{
    cw_array backup = {0};
    cw_archive_writer *writer =
        cw_archive_writer_new((cw_archive_origin){1, 0, 1}, append, index ? &backup : bytes);
    for (cw_family family = 0; family < CW_FAMILY_COUNT; family++)
        cw_fuzz_ok(
            cw_archive_add(writer, &(cw_archive_entry){family, "\1key", "value", 4, family % 5}));
    cw_fuzz_ok(cw_archive_seal(writer));
    cw_archive_writer_free(writer);
    if (index) {
        size_t size =
            ZSTD_decompress(cw_array_grow(bytes, 1, SEED_ROOM), SEED_ROOM,
                            CW_AT(&backup, char, OPENING_SIZE), backup.count - OPENING_SIZE);
        REQUIRE(!ZSTD_isError(size));
        bytes->count -= SEED_ROOM - size;
    }
    cw_array_free(&backup);
    return index < 2;
}
