#include "aggregator/analysis/picks.h"

#include "tests/support.h"

enum {
    OPS = 700001, /* More than a picker holds. */
    STRIDE = 7919,
};

/* Operations of 1 ns move 1 to OPS bytes, each size once, in a scrambled order. */
static int64_t picked_bytes(int64_t place, bool *is_thinned)
{
    cw_picker picker;
    cw_picker_init(&picker, place);
    for (int64_t seq = 0; seq < OPS; seq++) {
        int64_t bytes = seq * STRIDE % OPS + 1;
        cw_cell cell = {.known_bytes = bytes, .timed_bytes = (double)bytes, .time_ns = 1};
        cw_picker_add_op(&picker, &cell, &(cw_op){.seq = seq});
        assert_true(picker.sample_count < OPS - 1);
    }
    cw_array picks = {0};
    cw_picker_take(&picker, &picks);
    assert_int_equal(picks.count, 1);
    int64_t bytes = CW_AT(&picks, cw_sample, 0)->cell.known_bytes;
    *is_thinned = picker.is_thinned;
    cw_array_free(&picks);
    cw_picker_free(&picker);
    return bytes;
}

TEST(the_ends_stay_exact_in_bounded_memory)
{
    bool is_thinned;
    assert_int_equal(picked_bytes(1000, &is_thinned), OPS - 999);
    assert_false(is_thinned);
    assert_int_equal(picked_bytes(-3, &is_thinned), 3);
    assert_false(is_thinned);
}

TEST(the_middle_of_too_many_is_marked_as_an_estimate)
{
    bool is_thinned;
    assert_in_range(picked_bytes(CW_MIDDLE, &is_thinned), OPS / 2 - STRIDE, OPS / 2 + STRIDE);
    assert_true(is_thinned);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ends_stay_exact_in_bounded_memory),
        cmocka_unit_test(the_middle_of_too_many_is_marked_as_an_estimate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
