#include "aggregator/analysis/median.h"

#include <math.h>

#include "tests/support.h"

TEST(selection_gives_what_sorting_would)
{
    for (uint64_t seed = 1, round = 0; round < 2000; round++) {
        cw_array values = {0}, sorted = {0};
        uint64_t count = 1 + random_below(&seed, 200), distinct = 1 + random_below(&seed, 300);
        for (uint64_t i = 0; i < count; i++)
            *CW_PUSH(&values, double) = *CW_PUSH(&sorted, double) =
                (double)(round % 2 ? random_below(&seed, distinct) : i % distinct);
        double median = cw_lower_median(&sorted);
        size_t index = random_below(&seed, count);
        assert_true(cw_select_value(&values, index) == *CW_AT(&sorted, double, index));
        assert_true(cw_select_median(&values) == median);
        cw_array_free(&values);
        cw_array_free(&sorted);
    }
}

TEST(selection_ends_whatever_the_values)
{
    double values[] = {NAN, NAN, NAN, NAN, NAN};
    assert_true(isnan(cw_select_median(&(cw_array){.items = values, .count = 5})));
    assert_true(isnan(cw_select_median(&(cw_array){0})));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(selection_gives_what_sorting_would),
        cmocka_unit_test(selection_ends_whatever_the_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
