/* The bytes of a file or pipe, unzipped if they are gzip. ISA-L does that three times as fast as
 * zlib, which for a large trace is most of the work. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

typedef struct cw_unzip cw_unzip;

/* Borrows `fd`. */
cw_unzip *cw_unzip_new(int fd);
void cw_unzip_free(cw_unzip *unzip);

/* Sets `*size` to less than `room` only at the end, or with the error that ended the content early:
 * CW_CORRUPT for damaged gzip, else the system's. Do not call it again after either. */
CW_MUST_USE cw_error *cw_unzip_read(cw_unzip *unzip, void *data, size_t room, size_t *size);

/* How much of the file, as it lies on disk, has been used. */
uint64_t cw_unzip_offset(const cw_unzip *unzip);

/* CW_CORRUPT if so many bytes of gzip data may not unpack to so many. */
CW_MUST_USE cw_error *cw_unzip_check_size(uint64_t packed, uint64_t unpacked);
