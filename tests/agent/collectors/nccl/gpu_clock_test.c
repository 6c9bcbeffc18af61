/* A GPU's clock, learnt from sightings that are late by a known amount. */
#include "agent/collectors/nccl/gpu_clock.h"

#include <stdlib.h>

#include "tests/support.h"

#define US INT64_C(1000)
#define MS INT64_C(1000000)
#define SECOND (1000 * MS)

typedef struct {
    double tick_ns; /* The truth. */
    int64_t first_tick;
    int64_t now_ns;
    uint64_t seed;
    cw_gpu_clock clock;
    cw_tick_map map;
} gpu;

static void open_gpu(gpu *g, cw_tick_kind kind, double tick_ns, int64_t first_tick, uint64_t seed)
{
    *g = (gpu){tick_ns, first_tick, 1000 * SECOND, .seed = seed};
    cw_gpu_clock_init(&g->clock, kind);
}

static int64_t tick_at(const gpu *g, int64_t host_ns)
{
    return g->first_tick + (int64_t)((double)host_ns / g->tick_ns);
}

static void see(gpu *g, int64_t length_ns, int64_t start_late_ns, int64_t stop_late_ns)
{
    int64_t start_ns = g->now_ns;
    g->now_ns += length_ns;
    const cw_sighting seen[] = {{tick_at(g, start_ns), start_ns + start_late_ns},
                                {tick_at(g, g->now_ns), g->now_ns + stop_late_ns}};
    cw_gpu_clock_learn(&g->clock, seen, 2, &g->map);
}

/* Mostly 2 to 30 us, and one time in ten up to 20 ms. */
static int64_t lateness(gpu *g)
{
    return 2 * US + (int64_t)random_below(&g->seed, random_below(&g->seed, 10) ? 28 * US : 20 * MS);
}

/* No floor may ever be above the truth, or a good stamp would be rejected. */
static void run(gpu *g, int64_t length_ns, int64_t period_ns)
{
    for (int64_t end_ns = g->now_ns + length_ns; g->now_ns < end_ns; g->now_ns += period_ns / 2) {
        see(g, period_ns / 2, lateness(g), lateness(g));
        assert_true(cw_tick_floor(&g->map, g->now_ns + SECOND) <= tick_at(g, g->now_ns + SECOND));
    }
}

static int64_t error_ns(const gpu *g)
{
    return llabs(cw_tick_time(&g->map, tick_at(g, g->now_ns)) - g->now_ns);
}

TEST(nanoseconds_are_exact_from_the_first_operation)
{
    const int64_t epoch = INT64_C(1770891945542499584);
    gpu g;
    open_gpu(&g, CW_TICKS_UNKNOWN, 1, epoch, 1);
    see(&g, 2 * MS, 0, 18 * MS);
    assert_int_equal(cw_tick_span(&g.map, 1209056), 1209056);
    open_gpu(&g, CW_TICKS_NVIDIA, 1.0002, 5, 1);
    run(&g, 60 * SECOND, 10 * MS);
    assert_int_equal(cw_tick_span(&g.map, 600 * SECOND + 32), 600 * SECOND + 32);
}

TEST(the_offset_follows_drift_and_not_lateness)
{
    const double drifts[] = {0, 100e-6, -100e-6, 400e-6};
    const int64_t periods_ns[] = {MS, 100 * MS, 2 * SECOND};
    for (uint64_t i = 0; i < 12; i++) {
        gpu g;
        open_gpu(&g, CW_TICKS_NVIDIA, 1 + drifts[i % 4], 38 * SECOND, i + 1);
        run(&g, 60 * SECOND, periods_ns[i / 4]);
        for (int second = 0; second < 60; second++) {
            run(&g, SECOND, periods_ns[i / 4]);
            assert_in_range(error_ns(&g), 0, periods_ns[i / 4] < SECOND ? 40 * US : 300 * US);
        }
    }
}

TEST(any_rate_of_ticks_is_fitted)
{
    const double units_ns[] = {10, 40, 20, 1, 1000 / 27.0, 12.5};
    for (uint64_t i = 0; i < 120; i++) {
        double unit_ns = units_ns[i % 6];
        gpu g;
        open_gpu(&g, i / 6 % 2 ? CW_TICKS_AMD : CW_TICKS_UNKNOWN, unit_ns, 198020761006141, i + 1);
        see(&g, MS, 20 * MS, 19 * MS);
        g.now_ns += 20 * MS;
        run(&g, 2 * SECOND, 5 * MS);
        assert_float_equal(g.map.unit_ns / unit_ns, 1, (i % 6 < 2 ? 0 : 1e-3));
        run(&g, 20 * SECOND, 5 * MS);
        assert_float_equal(g.map.unit_ns / unit_ns, 1, 1e-5);
        assert_in_range(error_ns(&g), 0, 40 * US);
    }
}

TEST(the_usual_rate_holds_from_the_first_operation)
{
    gpu g;
    open_gpu(&g, CW_TICKS_AMD, 10, 1, 1);
    see(&g, 5 * MS, 0, 15 * MS);
    assert_int_equal(cw_tick_span(&g.map, 500000), 5 * MS);
    open_gpu(&g, CW_TICKS_UNKNOWN, 10, 1, 1);
    see(&g, 5 * MS, 30 * US, 80 * US);
    assert_int_equal(cw_tick_span(&g.map, 500000), 5 * MS);
}

TEST(a_step_either_way_is_followed_and_changes_no_duration)
{
    for (int64_t sign = -1; sign <= 1; sign += 2) {
        gpu g;
        open_gpu(&g, CW_TICKS_AMD, 10, 1000 * SECOND, 7);
        run(&g, 20 * SECOND, 10 * MS);
        g.first_tick += sign * SECOND;
        for (int i = 0; i < 4000; i++) {
            see(&g, 10 * MS, lateness(&g), lateness(&g));
            assert_int_equal(cw_tick_span(&g.map, 100), 1000);
            assert_true(i < 210 || error_ns(&g) < 40 * US);
        }
    }
}

TEST(one_wild_stamp_is_passed_over)
{
    gpu g;
    open_gpu(&g, CW_TICKS_NVIDIA, 1, 1, 3);
    run(&g, SECOND, 10 * MS);
    g.first_tick += 3600 * SECOND;
    see(&g, MS, 0, 0);
    assert_int_equal(error_ns(&g), 0);
    g.first_tick -= 3600 * SECOND;
    run(&g, 10 * MS, 10 * MS);
    assert_in_range(error_ns(&g), 0, 40 * US);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nanoseconds_are_exact_from_the_first_operation),
        cmocka_unit_test(the_offset_follows_drift_and_not_lateness),
        cmocka_unit_test(any_rate_of_ticks_is_fitted),
        cmocka_unit_test(the_usual_rate_holds_from_the_first_operation),
        cmocka_unit_test(a_step_either_way_is_followed_and_changes_no_duration),
        cmocka_unit_test(one_wild_stamp_is_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
