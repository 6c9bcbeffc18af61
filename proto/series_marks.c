/* Operations have a prediction for all that a step mark holds, so marks pass for them. */
#include <stdlib.h>

#include "common/memory.h"
#include "proto/series.h"

_Static_assert(sizeof(cw_step) == sizeof(cw_record) + 3 * sizeof(int64_t),
               "a new field follows the series as a column, which older readers skip");

void cw_series_encode_marks(const cw_step *marks, size_t count, cw_array *bytes)
{
    cw_op blank, *ops = cw_resize(NULL, count, sizeof *ops);
    cw_row_clear(cw_kind_schema(CW_OP), &blank);
    for (size_t i = 0; i < count; i++) {
        ops[i] = blank;
        *(cw_record *)&ops[i] = *(const cw_record *)&marks[i];
        ops[i].end_ns = marks[i].end_ns;
        ops[i].seq = marks[i].step;
        ops[i].wait_ns = marks[i].preparing_ns;
    }
    cw_series_encode(ops, count, &CW_MAP(cw_symbol, 1), bytes);
    free(ops);
}

bool cw_series_decode_marks(cw_cursor bytes, cw_step *marks, size_t count)
{
    cw_op *ops = cw_resize(NULL, count, sizeof *ops);
    bool is_read = cw_series_decode(bytes, &(cw_array){0}, ops, count);
    for (size_t i = 0; i < count && is_read; i++) {
        *(cw_record *)&marks[i] = *(const cw_record *)&ops[i];
        marks[i].end_ns = ops[i].end_ns;
        marks[i].step = ops[i].seq;
        marks[i].preparing_ns = ops[i].wait_ns;
    }
    free(ops);
    return is_read;
}
