#include "aggregator/analysis/projection/scaling.h"

#include <math.h>

#include "common/memory.h"
#include "tests/support.h"

/* Textbook systems: 6 us to launch, 9 us for a hop, and 25 GB/s out of a node. */
static double planted(cw_cost_pattern pattern, cw_reach reach, double bytes, double speedup)
{
    double n = (double)reach.ranks, nodes = (double)reach.nodes, local = n / nodes;
    double wire = bytes / 25e9 / speedup;
    if (pattern == CW_PATTERN_TREE)
        return 6e-6 + 9e-6 * log2(nodes) + 2 * wire * (n - 1) / n;
    if (pattern == CW_PATTERN_RING)
        return 6e-6 + (n - 1) * (9e-6 + wire / n);
    return 6e-6 + (n - local) * (9e-6 + local * wire / n);
}

static const cw_cost_pattern patterns[] = {CW_PATTERN_TREE, CW_PATTERN_RING, CW_PATTERN_DIRECT};

static cw_reach four_each(int64_t nodes)
{
    return (cw_reach){nodes, 4 * nodes};
}

/* From 2 nodes up, and sizes from 2^first to 2^last. */
static cw_array measure(cw_cost_pattern pattern, int64_t most_nodes, int first, int last)
{
    cw_array timings = {0};
    for (int64_t nodes = 2; nodes <= most_nodes; nodes *= 2) {
        for (int power = first; power <= last; power++) {
            double bytes = ldexp(1, power);
            *CW_PUSH(&timings, cw_timing) =
                (cw_timing){four_each(nodes), bytes, planted(pattern, four_each(nodes), bytes, 1)};
        }
    }
    return timings;
}

static void assert_near(double value, double truth, double share)
{
    if (!(fabs(value / truth - 1) <= share))
        fail_msg("%g is not within %g%% of %g", value, 100 * share, truth);
}

/* Frees the timings. */
static cw_scaling fit(cw_cost_pattern pattern, cw_array timings)
{
    cw_scaling scaling;
    cw_scaling_fit(&scaling, pattern, &timings);
    cw_array_free(&timings);
    return scaling;
}

static void assert_recovers(const cw_scaling *scaling, cw_reach target, double speedup,
                            double share)
{
    for (int power = 12; power <= 30; power++) {
        double truth = planted(scaling->cost.pattern, target, ldexp(1, power), speedup);
        cw_estimate estimate = cw_scaling_estimate(scaling, target, ldexp(1, power), speedup);
        assert_near(estimate.seconds, truth, share);
        assert_true(estimate.low_s < truth && truth < estimate.high_s);
    }
}

TEST(a_textbook_system_is_recovered_at_any_scale_density_and_speed)
{
    for (size_t i = 0; i < CW_COUNT(patterns); i++) {
        for (int64_t most = 4; most <= 64; most *= 4) {
            cw_scaling scaling = fit(patterns[i], measure(patterns[i], most, 12, 30));
            assert_recovers(&scaling, four_each(384), 1, 1e-4);
            assert_recovers(&scaling, four_each(3), 1, 1e-4);
            assert_recovers(&scaling, (cw_reach){384, 3072}, 1, 1e-4);
            assert_recovers(&scaling, four_each(384), 4, 1e-4);
            assert_true(most == 4 || scaling.backtest_error < 1e-4);
            cw_scaling_free(&scaling);
        }
    }
}

TEST(one_congested_scale_does_not_move_the_estimate)
{
    for (size_t i = 0; i < CW_COUNT(patterns); i++) {
        for (int64_t congested = 2; congested <= 32; congested *= 2) {
            cw_array timings = measure(patterns[i], 32, 12, 30);
            CW_EACH (cw_timing, timing, &timings)
                timing->seconds *= timing->reach.nodes == congested ? 8 : 1;
            cw_scaling scaling = fit(patterns[i], timings);
            assert_recovers(&scaling, four_each(512), 1, 0.02);
            cw_scaling_free(&scaling);
        }
    }
}

/* A protocol that is slow for shares of 16 to 64 KiB hits larger buffers at a larger scale. */
TEST(a_protocol_switch_moves_with_the_share_of_each_rank)
{
    cw_array timings = measure(CW_PATTERN_RING, 16, 12, 30);
    CW_EACH (cw_timing, timing, &timings) {
        double share = timing->bytes / (double)timing->reach.ranks;
        timing->seconds *= share >= 16384 && share <= 65536 ? 3 : 1;
    }
    cw_scaling scaling = fit(CW_PATTERN_RING, timings);
    cw_reach target = four_each(256);
    assert_near(cw_scaling_estimate(&scaling, target, 0x1p25, 1).seconds,
                3 * planted(CW_PATTERN_RING, target, 0x1p25, 1), 0.02);
    assert_near(cw_scaling_estimate(&scaling, target, 0x1p20, 1).seconds,
                planted(CW_PATTERN_RING, target, 0x1p20, 1), 0.02);
    cw_scaling_free(&scaling);
}

TEST(one_size_is_enough_if_three_scales_have_it)
{
    for (size_t i = 0; i < CW_COUNT(patterns); i++) {
        for (int power = 12; power <= 30; power += 18) {
            cw_scaling scaling = fit(patterns[i], measure(patterns[i], 8, power, power));
            assert_near(cw_scaling_estimate(&scaling, four_each(384), ldexp(1, power), 1).seconds,
                        planted(patterns[i], four_each(384), ldexp(1, power), 1), 0.1);
            cw_scaling_free(&scaling);
        }
    }
}

TEST(under_noise_the_range_holds_the_truth_and_widens_with_distance)
{
    uint64_t seed = 1;
    int inside = 0, all = 0;
    for (size_t round = 0; round < 30; round++) {
        cw_cost_pattern pattern = patterns[round % CW_COUNT(patterns)];
        cw_array timings = measure(pattern, 16, 12, 30);
        CW_EACH (cw_timing, timing, &timings) {
            timing->seconds *= 0.9 + (double)random_below(&seed, 200) / 1000;
            timing->seconds *= random_below(&seed, 20) ? 1 : 6;
        }
        cw_scaling scaling = fit(pattern, timings);
        for (int power = 12; power <= 30; power++, all++) {
            cw_estimate far = cw_scaling_estimate(&scaling, four_each(512), ldexp(1, power), 1);
            double truth = planted(pattern, four_each(512), ldexp(1, power), 1);
            inside += far.low_s <= truth && truth <= far.high_s;
        }
        cw_scaling_free(&scaling);
    }
    assert_true(inside >= 0.95 * all);

    cw_scaling scaling = fit(CW_PATTERN_TREE, measure(CW_PATTERN_TREE, 16, 12, 30));
    cw_estimate near = cw_scaling_estimate(&scaling, four_each(32), 4096, 1);
    cw_estimate far = cw_scaling_estimate(&scaling, four_each(2048), 4096, 1);
    assert_true(far.high_s / far.low_s > near.high_s / near.low_s);
    cw_scaling_free(&scaling);
}

TEST(the_back_test_has_not_seen_the_largest_scale)
{
    cw_array timings = measure(CW_PATTERN_RING, 16, 12, 30);
    CW_EACH (cw_timing, timing, &timings)
        timing->seconds *= timing->reach.nodes == 16 ? 2 : 1;
    cw_scaling scaling = fit(CW_PATTERN_RING, timings);
    assert_near(scaling.backtest_error, 0.5, 1e-4);
    assert_near(cw_scaling_estimate(&scaling, four_each(64), 0x1p20, 1).backtest_error, -0.5, 1e-4);
    cw_scaling_free(&scaling);
}

TEST(repeats_count_by_their_median_and_sizes_between_are_interpolated)
{
    cw_timing given[] = {
        {{1, 8}, 400, 8},
        {{1, 8}, 100, 50},
        {{1, 8}, 100, 2},
        {{1, 8}, 100, 1},
    };
    cw_array timings = {.items = given, .count = CW_COUNT(given)};
    cw_timings_merge(&timings);
    assert_int_equal(timings.count, 2);
    assert_near(cw_timings_at(&timings, 10), 2, 1e-9);
    assert_near(cw_timings_at(&timings, 200), 4, 1e-9);
    assert_near(cw_timings_at(&timings, 800), 16, 1e-9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_textbook_system_is_recovered_at_any_scale_density_and_speed),
        cmocka_unit_test(one_congested_scale_does_not_move_the_estimate),
        cmocka_unit_test(a_protocol_switch_moves_with_the_share_of_each_rank),
        cmocka_unit_test(one_size_is_enough_if_three_scales_have_it),
        cmocka_unit_test(under_noise_the_range_holds_the_truth_and_widens_with_distance),
        cmocka_unit_test(the_back_test_has_not_seen_the_largest_scale),
        cmocka_unit_test(repeats_count_by_their_median_and_sizes_between_are_interpolated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
