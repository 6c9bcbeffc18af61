#include "aggregator/analysis/bars.h"

#include "tests/support.h"

static void add(cw_array *bars, int64_t start_ns, int64_t end_ns)
{
    size_t item = bars->count;
    *CW_PUSH(bars, cw_bar) = (cw_bar){.start_ns = start_ns, .end_ns = end_ns, .item = item};
}

TEST(overlapping_bars_take_rows_of_their_own_up_to_a_limit)
{
    cw_array bars = {0};
    add(&bars, 10, 20);
    add(&bars, 0, 10);
    add(&bars, 2, 8);
    add(&bars, 3, 30);
    assert_int_equal(cw_bars_stack(&bars, 4), 3);
    const int rows[] = {0, 1, 2, 0}, crowded[] = {0, 1, 1, 0};
    for (size_t i = 0; i < bars.count; i++)
        assert_int_equal(CW_AT(&bars, cw_bar, i)->row, rows[i]);
    assert_int_equal(cw_bars_stack(&bars, 2), 2);
    for (size_t i = 0; i < bars.count; i++)
        assert_int_equal(CW_AT(&bars, cw_bar, i)->row, crowded[i]);
    cw_array_free(&bars);
}

TEST(a_window_shows_what_reaches_into_it_and_moments_inside)
{
    cw_range window = {10, 20};
    assert_true(cw_window_shows(window, 0, 11) && cw_window_shows(window, 19, 40));
    assert_true(cw_window_shows(window, 0, 40) && cw_window_shows(window, 10, 10));
    assert_false(cw_window_shows(window, 0, 10) || cw_window_shows(window, 20, 20));
}

TEST(a_merged_bar_is_named_for_its_longest_and_a_long_one_is_left_alone)
{
    cw_array bars = {0};
    add(&bars, 0, 1);
    add(&bars, 2, 6);
    add(&bars, 7, 8);
    add(&bars, 9, 60);
    cw_bars_stack(&bars, 1);
    cw_bars_merge(&bars, (cw_range){0, 100}, 10);
    const cw_bar *merged = bars.items;
    assert_int_equal(bars.count, 2);
    assert_true(merged[0].count == 3 && merged[0].item == 1);
    assert_true(merged[0].end_ns == 8 && merged[0].busy_ns == 6);
    assert_true(merged[1].count == 1 && merged[1].start_ns == 9);
    cw_array_free(&bars);
}

TEST(merging_is_bounded_and_loses_nothing)
{
    for (uint64_t seed = 1, round = 0; round < 300; round++) {
        cw_array bars = {0};
        int64_t cells = 1 + (int64_t)random_below(&seed, 20), count = 500, busy_ns = 0;
        for (int64_t i = 0; i < count; i++) {
            int64_t start_ns = (int64_t)random_below(&seed, 10000);
            int64_t length_ns = (int64_t)random_below(&seed, 1 + round * 20);
            add(&bars, start_ns, start_ns + length_ns);
            busy_ns += length_ns;
        }
        CW_AT(&bars, cw_bar, 0)->stays = true;
        int rows = cw_bars_stack(&bars, 3), stayed = 0;
        cw_bars_merge(&bars, (cw_range){0, 10000}, cells);
        assert_true((int64_t)bars.count <= 2 * cells * rows + 1);
        CW_EACH (const cw_bar, bar, &bars) {
            count -= bar->count;
            busy_ns -= bar->busy_ns;
            stayed += bar->item == 0 && bar->count == 1;
        }
        assert_true(count == 0 && busy_ns == 0 && stayed == 1);
        cw_array_free(&bars);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlapping_bars_take_rows_of_their_own_up_to_a_limit),
        cmocka_unit_test(a_window_shows_what_reaches_into_it_and_moments_inside),
        cmocka_unit_test(a_merged_bar_is_named_for_its_longest_and_a_long_one_is_left_alone),
        cmocka_unit_test(merging_is_bounded_and_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
