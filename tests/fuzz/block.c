/* A block either gives an error and no rows, or rows that survive being encoded again. */
#include <string.h>

#include "proto/block.h"
#include "tests/fuzz/sample.h"
#include "tests/fuzz/tools.h"

void cw_fuzz_block(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    (void)target;
    cw_records first = {0}, second = {0};
    cw_array block = {0};
    cw_error *error = cw_records_decode(data, size, CW_MAX_BATCH_RECORDS, &first);
    REQUIRE(cw_records_count(&first) <= (error ? 0 : CW_MAX_BATCH_RECORDS));
    cw_error_free(error);
    cw_records_encode(&first, &block);
    cw_fuzz_ok(cw_records_decode(block.items, block.count, CW_MAX_BATCH_RECORDS, &second));
    for (cw_kind kind = 0; kind < CW_KIND_COUNT; kind++) {
        const cw_array *was = &first.of[kind], *is = &second.of[kind];
        size_t bytes = was->count * cw_row_size(cw_kind_schema(kind));
        REQUIRE(was->count == is->count && (!bytes || memcmp(was->items, is->items, bytes) == 0));
    }
    cw_array_free(&block);
    cw_records_free(&first);
    cw_records_free(&second);
}

bool cw_fuzz_block_seed(size_t index, cw_array *bytes)
{
    cw_records records = cw_fuzz_sample(index);
    if (index % 4)
        cw_fuzz_plain_block(&records, bytes);
    else
        cw_records_encode(&records, bytes);
    cw_records_free(&records);
    return index < 8;
}
