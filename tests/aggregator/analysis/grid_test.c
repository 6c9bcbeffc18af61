#include "aggregator/analysis/grid.h"

#include "common/clock.h"
#include "proto/model.h"
#include "tests/support.h"

/* The ranks' clocks are a minute apart. */
static int64_t bits_for(int64_t ranks, int64_t each, int64_t gap_ns)
{
    cw_records records = {0};
    for (int64_t i = 0; i < ranks * each; i++) {
        cw_op *op = cw_records_add(&records, CW_OP);
        op->rank = i % ranks;
        op->start_ns = op->rank * 60 * CW_SECOND + i / ranks * gap_ns;
    }
    int64_t bits = cw_slice_bits_for(&records.of[CW_OP]);
    cw_records_free(&records);
    return bits;
}

TEST(slices_are_wide_only_where_ranks_make_few_calls_for_long)
{
    assert_int_equal(bits_for(4, 500, CW_SECOND / 2), CW_WIDE_SLICE_BITS);
    assert_int_equal(bits_for(4, 5000, CW_SECOND / 50), CW_SLICE_BITS);
    assert_int_equal(bits_for(1000, 10, CW_SECOND / 2), CW_SLICE_BITS);
    assert_int_equal(bits_for(4, 10, 100 * CW_SECOND), CW_SLICE_BITS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slices_are_wide_only_where_ranks_make_few_calls_for_long),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
