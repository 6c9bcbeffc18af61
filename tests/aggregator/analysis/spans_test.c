#include "aggregator/analysis/spans.h"

#include <stdbool.h>

#include "tests/support.h"

enum {
    LENGTH = 60
};

static cw_array random_spans(uint64_t *seed, bool covered[LENGTH])
{
    cw_array spans = {0};
    for (uint64_t left = random_below(seed, 12); left; left--) {
        int64_t start = (int64_t)random_below(seed, LENGTH - 10);
        int64_t end = start + (int64_t)random_below(seed, 10);
        cw_spans_add(&spans, start, end);
        for (int64_t at = start; at < end; at++)
            covered[at] = true;
    }
    cw_spans_merge(&spans);
    return spans;
}

TEST(a_difference_is_what_one_covers_and_the_other_does_not)
{
    for (uint64_t seed = 1, round = 0; round < 2000; round++) {
        bool in_spans[LENGTH] = {0}, in_holes[LENGTH] = {0};
        cw_array spans = random_spans(&seed, in_spans), holes = random_spans(&seed, in_holes);
        cw_array left = cw_spans_without(&spans, &holes);
        for (int64_t at = 0; at < LENGTH; at++)
            assert_int_equal(cw_ranges_contain(&left, at), in_spans[at] && !in_holes[at]);
        for (size_t i = 1; i < left.count; i++)
            assert_true(CW_AT(&left, cw_range, i - 1)->end < CW_AT(&left, cw_range, i)->first);
        cw_array_free(&spans);
        cw_array_free(&holes);
        cw_array_free(&left);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_difference_is_what_one_covers_and_the_other_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
