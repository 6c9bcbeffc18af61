/* zstd with one context for each thread, since making a context costs more than a small block. */
#pragma once

#include "common/array.h"
#include "common/error.h"

/* Appends one frame that states its content's size. */
void cw_compress(const void *data, size_t size, cw_array *bytes);

/* Appends the content of an untrusted frame, if it is no larger than `max_size`. */
CW_MUST_USE cw_error *cw_decompress(const void *data, size_t size, size_t max_size,
                                    cw_array *bytes);
