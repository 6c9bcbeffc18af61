/* One file of the spool. Numbers are little-endian.
 *
 *   header  "CWSPOOL\n", u32 format version
 *   entry   u32 size, u64 XXH3 of the bytes seeded with the size, the bytes
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/array.h"

enum {
    CW_SEGMENT_VERSION = 1,
    CW_SEGMENT_HEADER_SIZE = 12,
    CW_ENTRY_HEADER_SIZE = 12,
};

/* Segments are named after their numbers. The first says whether this is such a name. */
bool cw_segment_number(const char *name, uint64_t *number);
int cw_segment_open(int folder, uint64_t number);
void cw_segment_remove(int folder, uint64_t number);

/* Makes an empty segment whose name is on disk. Like open(), it gives -1 and sets errno. */
int cw_segment_create(int folder, uint64_t number);

/* 0 if the header is torn or damaged. */
uint32_t cw_segment_version(int fd);

/* Writes an entry at `offset` and syncs it. Returns an errno. */
int cw_segment_write(int fd, uint64_t offset, const cw_array *entry);

/* Replaces `entry` with the one at `*offset`, in a segment of `size` bytes. Even if that is damaged
 * (false), the offset moves on, to where the next one may be. */
bool cw_segment_read(int fd, uint64_t size, uint64_t *offset, cw_array *entry);
