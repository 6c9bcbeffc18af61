#include "storage/archive.h"

#include <assert.h>
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "common/array.h"
#include "common/memory.h"
#include "common/version.h"
#include "storage/folder.h"

#define MAGIC "CWBACKUP"

enum {
    LARGEST_VALUE = 1 << 30,
    WINDOW_BITS = 20,
};

/* Not compressed, so that every release can tell that a backup is too new for it. */
typedef struct __attribute__((packed)) {
    char magic[sizeof MAGIC - 1];
    uint32_t format;
} opening;

/* The rest is one zstd frame with a checksum: a summary, and then the entries. */
typedef struct __attribute__((packed)) {
    uint32_t store_format;
    uint64_t created_ns;
    uint32_t shard, shard_count;
    char release[sizeof((cw_archive_facts){0}).release];
} summary;

typedef struct __attribute__((packed)) {
    uint8_t family, key_size;
    uint32_t value_size;
} entry_header;

struct cw_archive_writer {
    cw_piece_fn *emit;
    void *context;
    ZSTD_CCtx *compressor;
    ZSTD_outBuffer piece;
};

struct cw_archive_reader {
    cw_archive_entry_fn *take;
    void *context;
    ZSTD_DCtx *decompressor;
    opening opening;
    cw_array content; /* Decompressed, and not yet a whole summary or entry. */
    bool has_summary, has_ended;
    cw_archive_facts facts;
};

static cw_error *compress(cw_archive_writer *writer, const void *bytes, size_t size,
                          ZSTD_EndDirective step)
{
    ZSTD_inBuffer input = {bytes, size, 0};
    for (bool is_done = false; !is_done;) {
        size_t left = ZSTD_compressStream2(writer->compressor, &writer->piece, &input, step);
        if (ZSTD_isError(left))
            return cw_error_new(CW_FAILED, "cannot compress: %s", ZSTD_getErrorName(left));
        is_done = step == ZSTD_e_end ? !left : input.pos == input.size;
        if (writer->piece.pos == writer->piece.size || (step == ZSTD_e_end && writer->piece.pos)) {
            CW_TRY(writer->emit(writer->context, writer->piece.dst, writer->piece.pos));
            writer->piece.pos = 0;
        }
    }
    return NULL;
}

cw_archive_writer *cw_archive_writer_new(cw_archive_origin origin, cw_piece_fn *emit, void *context)
{
    cw_archive_writer *writer = cw_alloc(sizeof *writer);
    ZSTD_outBuffer piece = {cw_alloc(CW_ARCHIVE_PIECE_SIZE), CW_ARCHIVE_PIECE_SIZE,
                            sizeof(opening)};
    *writer = (cw_archive_writer){emit, context, ZSTD_createCCtx(), piece};
    assert(writer->compressor);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_windowLog, WINDOW_BITS);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
    *(opening *)piece.dst = (opening){MAGIC, htole32(CW_ARCHIVE_FORMAT)};
    summary first = {htole32(CW_STORE_FORMAT), htole64((uint64_t)origin.created_ns),
                     htole32(origin.shard), htole32(origin.shard_count), CW_VERSION};
    cw_error *error = compress(writer, &first, sizeof first, ZSTD_e_continue);
    assert(!error); /* It fills no piece, so only memory can run out. */
    return writer;
}

cw_error *cw_archive_add(cw_archive_writer *writer, const cw_archive_entry *entry)
{
    if (entry->key_size > UINT8_MAX || entry->value_size > LARGEST_VALUE)
        return cw_error_new(CW_FAILED, "the store holds an entry that is too large for a backup");
    entry_header header = {entry->family, entry->key_size, htole32(entry->value_size)};
    CW_TRY(compress(writer, &header, sizeof header, ZSTD_e_continue));
    CW_TRY(compress(writer, entry->key, entry->key_size, ZSTD_e_continue));
    return compress(writer, entry->value, entry->value_size, ZSTD_e_continue);
}

cw_error *cw_archive_seal(cw_archive_writer *writer)
{
    return compress(writer, "", 0, ZSTD_e_end);
}

void cw_archive_writer_free(cw_archive_writer *writer)
{
    ZSTD_freeCCtx(writer->compressor);
    free(writer->piece.dst);
    free(writer);
}

cw_archive_reader *cw_archive_reader_new(cw_archive_entry_fn *take, void *context)
{
    cw_archive_reader *reader = cw_alloc(sizeof *reader);
    *reader =
        (cw_archive_reader){.take = take, .context = context, .decompressor = ZSTD_createDCtx()};
    assert(reader->decompressor);
    ZSTD_DCtx_setParameter(reader->decompressor, ZSTD_d_windowLogMax, WINDOW_BITS);
    return reader;
}

static cw_error *damaged(const char *how)
{
    return cw_error_new(CW_CORRUPT, "the backup is damaged: %s", how);
}

static cw_error *check_format(const char *kind, uint32_t format, uint32_t newest)
{
    if (format > newest)
        return cw_error_new(CW_FAILED,
                            "the backup has %s format %u, and this release reads up to %u: use a "
                            "newer commwatch",
                            kind, format, newest);
    return format ? NULL : damaged("it has no format");
}

static cw_error *take_opening(cw_archive_reader *reader, ZSTD_inBuffer *input)
{
    for (size_t at = reader->facts.size; at < sizeof(opening) && input->pos < input->size; at++) {
        char byte = ((char *)&reader->opening)[at] = ((const char *)input->src)[input->pos++];
        if (at < strlen(MAGIC) && byte != MAGIC[at])
            return cw_error_new(CW_CORRUPT, "this is not a commwatch backup");
        if (at + 1 == sizeof(opening))
            return check_format("file", le32toh(reader->opening.format), CW_ARCHIVE_FORMAT);
    }
    return NULL;
}

/* These two set `used` only if there are enough bytes. */

static cw_error *take_summary(cw_archive_reader *reader, const char *at, size_t size, size_t *used)
{
    const summary *first = (const summary *)at;
    if (size < sizeof *first)
        return NULL;
    *used = sizeof *first;
    reader->has_summary = true;
    reader->facts.origin = (cw_archive_origin){(int64_t)le64toh(first->created_ns),
                                               le32toh(first->shard), le32toh(first->shard_count)};
    memcpy(reader->facts.release, first->release, sizeof first->release - 1);
    return check_format("store", le32toh(first->store_format), CW_STORE_FORMAT);
}

static cw_error *take_entry(cw_archive_reader *reader, const char *at, size_t size, size_t *used)
{
    const entry_header *header = (const entry_header *)at;
    if (size < sizeof *header)
        return NULL;
    cw_archive_entry entry = {.family = header->family,
                              .key = header + 1,
                              .key_size = header->key_size,
                              .value_size = le32toh(header->value_size)};
    if (entry.family >= CW_FAMILY_COUNT || !entry.key_size || entry.value_size > LARGEST_VALUE)
        return damaged("an entry is malformed");
    if (size - sizeof *header < entry.key_size + entry.value_size)
        return NULL;
    entry.value = at + sizeof *header + entry.key_size;
    *used = sizeof *header + entry.key_size + entry.value_size;
    reader->facts.entries++;
    return reader->take ? reader->take(reader->context, &entry) : NULL;
}

static cw_error *take_content(cw_archive_reader *reader)
{
    char *at = reader->content.items;
    size_t left = reader->content.count;
    for (size_t used = 1; used; at += used, left -= used) {
        used = 0;
        CW_TRY((reader->has_summary ? take_entry : take_summary)(reader, at, left, &used));
    }
    if (left < reader->content.count)
        memmove(reader->content.items, at, left);
    reader->content.count = left;
    return NULL;
}

cw_error *cw_archive_feed(cw_archive_reader *reader, const void *bytes, size_t size)
{
    ZSTD_inBuffer input = {bytes, size, 0};
    CW_TRY(take_opening(reader, &input));
    reader->facts.size += size;
    /* zstd leaves a frame's last byte in the input until it has given all of the content. */
    while (input.pos < input.size) {
        if (reader->has_ended)
            return damaged("there are bytes after its end");
        cw_array *content = &reader->content;
        cw_array_reserve(content, 1, ZSTD_DStreamOutSize());
        ZSTD_outBuffer output = {content->items, content->capacity, content->count};
        size_t left = ZSTD_decompressStream(reader->decompressor, &output, &input);
        if (ZSTD_isError(left))
            return damaged(ZSTD_getErrorName(left));
        content->count = output.pos;
        reader->has_ended = !left;
        CW_TRY(take_content(reader));
    }
    return NULL;
}

cw_archive_origin cw_archive_origin_of(const cw_archive_reader *reader)
{
    return reader->facts.origin;
}

cw_error *cw_archive_verify(const cw_archive_reader *reader, cw_archive_facts *facts)
{
    if (!reader->facts.size)
        return cw_error_new(CW_CORRUPT, "the backup is empty");
    if (!reader->has_ended || !reader->has_summary || reader->content.count)
        return damaged("it is cut short");
    *facts = reader->facts;
    return NULL;
}

void cw_archive_reader_free(cw_archive_reader *reader)
{
    if (!reader)
        return;
    ZSTD_freeDCtx(reader->decompressor);
    cw_array_free(&reader->content);
    free(reader);
}
