/* Clocks are planted, operations are timed by them, and the estimate must undo them. */
#include "aggregator/analysis/clocks.h"

#include <math.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/memory.h"
#include "tests/support.h"

#define EPOCH_NS INT64_C(1790000000000000000)
#define MICROSECOND INT64_C(1000)

static const struct {
    int64_t offset_ns;
    double drift;
} planted[] = {
    {0, 20e-6},     {60 * CW_SECOND, -100e-6}, {-41 * CW_SECOND, 300e-6},
    {-EPOCH_NS, 0}, /* It counts from its boot. */
    {7, -5e-6},
};

static cw_clock_samples samples;
static cw_map clocks;

static int64_t read_clock(int64_t rank, int64_t true_ns)
{
    return EPOCH_NS + planted[rank].offset_ns + true_ns +
           llround((double)true_ns * planted[rank].drift);
}

static cw_op timed(int64_t rank, const char *group, const char *type, int64_t seq, int64_t end_ns,
                   int64_t elapsed_ns)
{
    cw_op op;
    cw_row_clear(cw_kind_schema(CW_OP), &op);
    op.origin = CW_ORIGIN_FILE;
    op.rank = rank;
    op.group = cw_symbol_of(group);
    op.type = cw_symbol_of(type);
    op.seq = seq;
    op.start_ns = read_clock(rank, end_ns - elapsed_ns);
    op.end_ns = read_clock(rank, end_ns);
    return op;
}

static void add(cw_op op)
{
    cw_clock_samples_add(&samples, &op);
}

static void add_message(int64_t from, int64_t to, int64_t seq, int64_t end_ns, int64_t late_ns)
{
    cw_op send = timed(from, "pp", "send", seq, end_ns, 50 * MICROSECOND);
    cw_op recv = timed(to, "pp", "recv", seq, end_ns + late_ns, late_ns ? 10 : CW_MILLISECOND);
    send.peer = to;
    recv.peer = from;
    add(send);
    add(recv);
}

static void assert_aligned(int64_t rank, int64_t reference, int64_t true_ns, int64_t within_ns)
{
    cw_clock clock = cw_clock_of(&clocks, rank);
    assert_int_equal(clock.reference, reference);
    int64_t miss_ns =
        cw_clock_line_at(&clock.line, read_clock(rank, true_ns)) - read_clock(reference, true_ns);
    assert_in_range(llabs(miss_ns), 0, within_ns);
}

static int set_up(void **state)
{
    (void)state;
    cw_clock_samples_init(&samples);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    cw_clock_samples_free(&samples);
    cw_map_free(&clocks);
    return 0;
}

TEST(offset_and_drift_are_found_through_a_chain_of_groups_despite_outliers)
{
    static const struct {
        const char *name;
        int64_t members[2];
    } groups[] = {{"a", {0, 4}}, {"b", {4, 2}}, {"c", {2, 3}}, {"d", {3, 1}}};
    uint64_t seed = 1;
    for (int64_t seq = 0; seq < 20000; seq++) {
        for (size_t i = 0; i < 2 * CW_COUNT(groups); i++) {
            bool is_outlier = random_below(&seed, 10) == 0;
            int64_t late_ns = (int64_t)random_below(&seed, is_outlier ? 5000000 : 20000);
            add(timed(groups[i / 2].members[i % 2], groups[i / 2].name, "all_reduce", seq,
                      seq * 180 * CW_MILLISECOND + late_ns, 100 * MICROSECOND + late_ns));
        }
    }
    cw_clocks_estimate(&samples, &clocks);
    for (int64_t rank = 0; rank < 5; rank++) {
        assert_aligned(rank, 0, 0, 40 * MICROSECOND);
        assert_aligned(rank, 0, 3600 * CW_SECOND, 40 * MICROSECOND);
    }
}

TEST(long_transfers_that_end_unevenly_do_not_move_the_offset)
{
    for (int64_t seq = 0; seq < 120; seq++) {
        bool is_large = seq % 4 < 2;
        int64_t end_ns = seq * CW_SECOND, took_ns = is_large ? 90 * CW_MILLISECOND : 9000;
        add(timed(0, "g", "all_gather", seq, end_ns, took_ns));
        add(timed(1, "g", "all_gather", seq, end_ns + (is_large ? 8 * CW_MILLISECOND : 0),
                  took_ns));
    }
    cw_clocks_estimate(&samples, &clocks);
    assert_aligned(1, 0, 60 * CW_SECOND, 5);
}

TEST(messages_serve_where_nothing_else_does_even_if_receivers_are_mostly_late)
{
    for (int64_t seq = 0; seq < 100; seq++) {
        add_message(0, 1, seq, seq * CW_SECOND, 3 * CW_MILLISECOND);
        add_message(1, 0, seq, seq * CW_SECOND, seq % 3 ? (seq % 7 + 1) * CW_MILLISECOND : 0);
        add(timed(1, "g", "barrier", seq, seq * CW_SECOND, 9000));
        add(timed(2, "g", "barrier", seq, seq * CW_SECOND, 9000));
    }
    cw_clocks_estimate(&samples, &clocks);
    assert_aligned(1, 0, 99 * CW_SECOND, 10);
    assert_aligned(2, 0, 0, 10);
    assert_true(cw_clock_of(&clocks, 1).by_messages);
}

TEST(ends_that_need_not_agree_connect_nothing)
{
    for (int64_t rank = 0; rank < 2; rank++) {
        add(timed(rank, "g", "broadcast", 0, CW_SECOND, 9000));
        cw_op unobserved = timed(rank, "g", "all_reduce", 1, 2 * CW_SECOND, 9000);
        unobserved.flags = CW_END_UNOBSERVED;
        add(unobserved);
        add(timed(rank + 2, "h", "all_reduce", 0, CW_SECOND, 9000));
    }
    cw_clocks_estimate(&samples, &clocks);
    assert_int_equal(cw_clock_of(&clocks, 1).reference, 1);
    assert_int_equal(cw_clock_of(&clocks, 2).reference, 2);
    assert_aligned(3, 2, CW_SECOND, 0);
}

TEST(numbers_that_pair_the_wrong_calls_are_refused)
{
    uint64_t seed = 2;
    for (int64_t seq = 1, end_ns = 0; seq < 100; seq++) {
        end_ns += (int64_t)random_below(&seed, CW_SECOND);
        add(timed(0, "g", "all_reduce", seq, end_ns, 9000));
        add(timed(1, "g", "all_reduce", seq - 1, end_ns, 9000));
    }
    cw_clocks_estimate(&samples, &clocks);
    assert_int_equal(cw_clock_of(&clocks, 1).reference, 1);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(offset_and_drift_are_found_through_a_chain_of_groups_despite_outliers),
        CASE(long_transfers_that_end_unevenly_do_not_move_the_offset),
        CASE(messages_serve_where_nothing_else_does_even_if_receivers_are_mostly_late),
        CASE(ends_that_need_not_agree_connect_nothing),
        CASE(numbers_that_pair_the_wrong_calls_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
