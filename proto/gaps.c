#include "proto/gaps.h"

#include "proto/bits.h"
#include "proto/varint.h"

enum {
    START = CW_START_PLACE,
    END,
    FEWEST = 8,
    SAMPLED = 64,
    /* For each row. Tables that share their starts, as operations and tasks may, then no longer do.
     */
    LEAST_SAVED_BITS = 1,
};

bool cw_gaps_apply_to(const cw_schema *schema)
{
    return schema == cw_kind_schema(CW_COMPUTE) || schema == cw_kind_schema(CW_TASK) ||
           schema == cw_kind_schema(CW_OP);
}

/* No sum or difference of such times overflows, or lands on CW_NULL. */
static bool is_ordinary(int64_t time_ns)
{
    return time_ns > INT64_MIN / 4 && time_ns < INT64_MAX / 4;
}

bool cw_gaps_would_repay(const cw_schema *schema, const int64_t *rows, size_t count)
{
    size_t stride = schema->field_count;
    if (count < FEWEST || !cw_gaps_apply_to(schema))
        return false;
    for (const int64_t *row = rows; row < rows + count * stride; row += stride) {
        if (!is_ordinary(row[START]) || !is_ordinary(row[END]))
            return false;
    }
    int64_t saved_bits = 0;
    for (size_t i = 1; i < count; i += count / SAMPLED | 1) {
        const int64_t *row = rows + i * stride, *before = row - stride;
        saved_bits += cw_top_bit(cw_zigzag(row[START] - before[START]));
        saved_bits -= cw_top_bit(cw_zigzag(row[START] - before[END])) + LEAST_SAVED_BITS;
    }
    return saved_bits > 0;
}

void cw_gaps_measure(const cw_schema *schema, const int64_t *rows, size_t count, int64_t *gaps)
{
    int64_t ended_ns = rows[START];
    for (size_t i = 0; i < count; i++, rows += schema->field_count) {
        gaps[i] = rows[START] - ended_ns;
        ended_ns = rows[END];
    }
}

void cw_gaps_line_up(const cw_schema *schema, int64_t *rows, size_t count, int64_t first_ns)
{
    uint64_t ended_ns = (uint64_t)first_ns;
    for (size_t i = 0; i < count; i++, rows += schema->field_count) {
        if (rows[START] == CW_NULL || rows[END] == CW_NULL)
            continue;
        rows[START] = (int64_t)((uint64_t)rows[START] + ended_ns);
        ended_ns += (uint64_t)rows[END];
        rows[END] = (int64_t)ended_ns;
    }
}
