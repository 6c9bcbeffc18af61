#include "proto/outline.h"

#include <zstd.h>

#include "proto/block.h"
#include "proto/compress.h"
#include "proto/varint.h"

enum {
    HEADER_SIZE = 2 /* The format, and whether the rest is compressed. */
};

uint64_t cw_block_content_size(const void *block, size_t size)
{
    const uint8_t *header = block;
    if (!header[1])
        return size - HEADER_SIZE;
    unsigned long long stated = ZSTD_getFrameContentSize(header + HEADER_SIZE, size - HEADER_SIZE);
    return stated == ZSTD_CONTENTSIZE_ERROR || stated == ZSTD_CONTENTSIZE_UNKNOWN ? 0 : stated;
}

cw_block_outline cw_block_outline_of(const void *block, size_t size, cw_array *scratch)
{
    const uint8_t *header = block;
    cw_cursor body = cw_cursor_over(header + HEADER_SIZE, size - HEADER_SIZE);
    if (header[1]) {
        scratch->count = 0;
        cw_error_free(cw_decompress(body.at, cw_cursor_left(&body), CW_MAX_BLOCK_SIZE, scratch));
        body = cw_cursor_over(scratch->items, scratch->count);
    }
    cw_block_outline outline = {0};
    for (uint64_t left = cw_get_varint(&body); left && !body.failed; left--) {
        cw_cursor text = cw_get_bytes(&body);
        outline.texts += !body.failed;
        if (cw_cursor_left(&text) > outline.longest_text)
            outline.longest_text = cw_cursor_left(&text);
    }
    while (cw_cursor_left(&body) && !body.failed) {
        cw_get_varint(&body);
        cw_cursor section = cw_get_bytes(&body);
        uint64_t rows = cw_get_varint(&section);
        outline.rows += rows > UINT32_MAX ? UINT32_MAX : rows;
    }
    return outline;
}
