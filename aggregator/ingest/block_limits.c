#include "aggregator/ingest/block_limits.h"

#include "proto/block.h"
#include "proto/limits.h"
#include "proto/outline.h"

const char *cw_block_limits_check(cw_block_limits *limits, const void *block, size_t size)
{
    uint64_t content = cw_block_content_size(block, size);
    if (content > CW_MAX_BLOCK_SIZE)
        return "its block, decompressed, is larger than the limit of 64 MiB";
    limits->content += content;
    if (limits->content > CW_MAX_REQUEST_CONTENT)
        return "the request's blocks, decompressed, are larger than the limit of 256 MiB";
    cw_block_outline outline = cw_block_outline_of(block, size, &limits->body);
    if (outline.rows > CW_MAX_BATCH_RECORDS)
        return "it has more records than the limit of 65536";
    if (outline.longest_text > CW_MAX_TEXT_SIZE)
        return "it has a text that is longer than the limit of 16384 bytes";
    /* A text costs the worker about as much as a record. */
    limits->records += outline.rows > outline.texts ? outline.rows : outline.texts;
    if (limits->records > CW_MAX_REQUEST_RECORDS)
        return "the request has more records or texts than the limit of 1048576";
    return NULL;
}

void cw_block_limits_free(cw_block_limits *limits)
{
    cw_array_free(&limits->body);
}
