/* The bytes of a backup, written and read as a stream. docs/operations.md gives the format. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/error.h"
#include "storage/keys.h"

enum {
    CW_ARCHIVE_FORMAT = 1,
    CW_ARCHIVE_PIECE_SIZE = 1 << 20, /* The most that the writer gives at a time. */
};

typedef struct {
    cw_family family;
    const void *key, *value;
    size_t key_size, value_size;
} cw_archive_entry;

/* Where and when a backup was made. A lone aggregator is shard 0 of 1. */
typedef struct {
    int64_t created_ns;
    uint32_t shard, shard_count;
} cw_archive_origin;

typedef struct {
    cw_archive_origin origin;
    char release[32]; /* Of the program that wrote it. */
    uint64_t entries, size;
} cw_archive_facts;

/* What these two receive is borrowed. An error stops the work and becomes its result. */
typedef cw_error *cw_piece_fn(void *context, const void *bytes, size_t size);
typedef cw_error *cw_archive_entry_fn(void *context, const cw_archive_entry *entry);

typedef struct cw_archive_writer cw_archive_writer;

cw_archive_writer *cw_archive_writer_new(cw_archive_origin origin, cw_piece_fn *emit,
                                         void *context);
CW_MUST_USE cw_error *cw_archive_add(cw_archive_writer *writer, const cw_archive_entry *entry);

/* Without this, no reader accepts what was written. */
CW_MUST_USE cw_error *cw_archive_seal(cw_archive_writer *writer);
void cw_archive_writer_free(cw_archive_writer *writer);

typedef struct cw_archive_reader cw_archive_reader;

/* `take` may be NULL. The entries that it gets are sound only if cw_archive_verify() says so. */
cw_archive_reader *cw_archive_reader_new(cw_archive_entry_fn *take, void *context);

/* Takes the next bytes, cut anywhere. After an error only freeing is left. Its own errors are
 * CW_CORRUPT for damage and CW_FAILED for a newer format, and read well after a file's name. */
CW_MUST_USE cw_error *cw_archive_feed(cw_archive_reader *reader, const void *bytes, size_t size);

/* Known from the first entry on. */
cw_archive_origin cw_archive_origin_of(const cw_archive_reader *reader);

/* After the last byte. */
CW_MUST_USE cw_error *cw_archive_verify(const cw_archive_reader *reader, cw_archive_facts *facts);

/* Accepts NULL. */
void cw_archive_reader_free(cw_archive_reader *reader);
