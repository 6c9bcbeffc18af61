/* The limits on a request's blocks, which are checked before it is acknowledged. A few bytes of a
 * block can stand for a great many records, so its size on the wire bounds nothing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/array.h"

/* What the batches of one request have used so far. Zeroed, it is nothing. */
typedef struct {
    uint64_t records;
    uint64_t content; /* Bytes, after decompression. */
    cw_array body;    /* Scratch. */
} cw_block_limits;

/* NULL, or static text that names the limit which the block passes. It must be one that
 * cw_block_is_recognised(). Damage is no fault here: the worker counts it as a loss. */
const char *cw_block_limits_check(cw_block_limits *limits, const void *block, size_t size);

void cw_block_limits_free(cw_block_limits *limits);
