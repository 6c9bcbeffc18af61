#include "aggregator/analysis/lanes.h"
#include "tests/support.h"

enum {
    TICKS = 400
};

/* What a rank does in each nanosecond. */
typedef struct {
    bool computing[TICKS], communicating[TICKS], in_library[TICKS];
} timeline;

typedef struct {
    int64_t computing, communication, overlapped, outside;
} totals;

static int64_t count(const bool *ticks, int64_t start, int64_t end)
{
    int64_t sum = 0;
    for (int64_t at = start; at < end; at++)
        sum += ticks[at];
    return sum;
}

static totals sweep_random_intervals(timeline *truth, uint64_t *seed)
{
    cw_lanes lanes = cw_lanes_empty(0);
    totals found = {0};
    for (int64_t start = 0; start < TICKS - 40; start += (int64_t)random_below(seed, 15)) {
        int64_t end = start + 1 + (int64_t)random_below(seed, 39);
        bool is_op = random_below(seed, 2);
        for (int64_t at = start; at < end; at++)
            (is_op ? truth->communicating : truth->computing)[at] = true;
        cw_op op = {.start_ns = start,
                    .end_ns = end,
                    .blocked_ns = count(truth->in_library, start, end),
                    .outside_ns = start - count(truth->in_library, 0, start)};
        cw_lane_gain gain =
            is_op ? cw_lanes_add_op(&lanes, &op)
                  : cw_lanes_add_compute(&lanes, &(cw_compute){.start_ns = start, .end_ns = end});
        *(is_op ? &found.communication : &found.computing) += gain.covered_ns;
        found.overlapped += gain.overlapped_ns;
        found.outside += is_op ? gain.outside_ns : 0;
    }
    return found;
}

TEST(unions_and_overlaps_equal_a_count_of_nanoseconds)
{
    for (uint64_t round = 0; round < 500; round++) {
        uint64_t seed = round;
        timeline truth = {0};
        for (int at = 1; at < TICKS; at++)
            truth.in_library[at] = truth.in_library[at - 1] != (random_below(&seed, 12) == 0);
        totals found = sweep_random_intervals(&truth, &seed), expected = {0};
        for (int at = 0; at < TICKS; at++) {
            expected.computing += truth.computing[at];
            expected.communication += truth.communicating[at];
            expected.overlapped += truth.communicating[at] && truth.computing[at];
            expected.outside += truth.communicating[at] && !truth.in_library[at];
        }
        assert_memory_equal(&found, &expected, sizeof found);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unions_and_overlaps_equal_a_count_of_nanoseconds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
