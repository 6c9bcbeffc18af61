/* How much an untrusted block holds, found without decoding it. The block must be one that
 * cw_block_is_recognised(). Of a damaged one these count what comes before the damage. */
#pragma once

#include <stdint.h>

#include "common/array.h"

typedef struct {
    uint64_t rows; /* In all tables, known or not. */
    uint64_t texts;
    uint64_t longest_text;
} cw_block_outline;

/* The size of its body after decompression, as its header states it. */
uint64_t cw_block_content_size(const void *block, size_t size);

/* Overwrites `scratch`, an array of bytes. A body past CW_MAX_BLOCK_SIZE counts as damaged. */
cw_block_outline cw_block_outline_of(const void *block, size_t size, cw_array *scratch);
