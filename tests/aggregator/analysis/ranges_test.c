#include "aggregator/analysis/ranges.h"
#include "tests/support.h"

enum {
    POSITIONS = 120
};

TEST(a_set_of_ranges_behaves_as_a_bitmap)
{
    for (uint64_t round = 0; round < 300; round++) {
        uint64_t seed = round;
        bool present[POSITIONS] = {0};
        cw_array set = {0}, fresh = {0};
        for (int i = 0; i < 25; i++) {
            int64_t first = (int64_t)random_below(&seed, POSITIONS - 20);
            cw_range range = {first, first + (int64_t)random_below(&seed, 20)};
            fresh.count = 0;
            cw_ranges_add(&set, range, &fresh);
            int64_t absent = 0, missing = 0;
            size_t runs = 0;
            for (int64_t at = 0; at < POSITIONS; at++) {
                bool added = at >= range.first && at < range.end;
                assert_int_equal(cw_ranges_contain(&fresh, at), added && !present[at]);
                present[at] |= added;
                assert_int_equal(cw_ranges_contain(&set, at), present[at]);
                runs += present[at] && (at == 0 || !present[at - 1]);
                absent += !present[at];
                missing = present[at] ? absent : missing;
            }
            assert_int_equal(set.count, runs);
            assert_int_equal(cw_ranges_missing(&set), missing);
        }
        cw_array_free(&set);
        cw_array_free(&fresh);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_set_of_ranges_behaves_as_a_bitmap)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
