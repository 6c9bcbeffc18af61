/* The plugin when NCCL loses events, promises channels that never come or gives wrong stamps. */
#include "tests/agent/collectors/nccl/scene.h"

enum {
    A_SECOND = 10, /* In sweeps. */
    TWO_MINUTES = 1200,
    QUEUED_OR_LOST = CW_NOT_STARTED | CW_END_UNOBSERVED,
};

/* What is there once the writer has paused. */
static cw_records while_alive(void (*body)(void))
{
    pid_t writer = start_writer(body);
    cw_ring_reader *reader = open_ring(0);
    cw_records records = look(reader);
    cw_ring_reader_close(reader);
    resume_writer();
    join_writer(writer);
    assert_int_equal(unlink(ring_path(0)), 0);
    return records;
}

static void sweep_and_pause(int sweeps)
{
    virtual_time_sweep(sweeps);
    pause_writer();
}

static void run_partly(uint64_t seq, int promised, int started, int stopped)
{
    void *channels[256];
    host_task task = all_reduce(seq, promised);
    issue(&task, 1);
    start_channels(&task, 0, started, channels);
    pass(2 * MS);
    stop_channels(channels, stopped);
    pass(MS);
}

static void lose_and_go_on(void)
{
    open_scene();
    run_partly(0, 4, 4, 3);
    run_partly(1, 4, 4, 0);
    run_partly(2, 1, 0, 0);
    run_partly(3, 4, 4, 4);
    sweep_and_pause(A_SECOND);
}

TEST(an_operation_is_over_once_a_later_kernel_runs)
{
    cw_records records = while_alive(lose_and_go_on);
    assert_int_equal(op_numbered(&records, 0)->flags, CW_END_UNOBSERVED);
    assert_int_equal(cw_op_elapsed_ns(op_numbered(&records, 0)), 2 * MS);
    assert_int_equal(op_numbered(&records, 1)->flags, CW_END_UNOBSERVED | CW_UNTIMED);
    assert_int_equal(op_numbered(&records, 2)->flags, CW_END_UNOBSERVED | CW_UNTIMED);
    assert_int_equal(op_numbered(&records, 3)->flags, CW_NULL);
    assert_int_equal(lost(&records, NULL), 3);
    cw_records_free(&records);
}

static int started_in_hang, stopped_in_hang;

/* Another communicator goes on meanwhile, and so does the host with this one. */
static void hang(void)
{
    open_scene();
    run_partly(0, 4, started_in_hang, stopped_in_hang);
    run_partly(1, 4, 0, 0);
    context = host_init(2, 2, 0, NULL);
    for (uint64_t seq = 2; seq < 3000; seq++)
        run_task(all_reduce(seq, 4), 40 * MS);
    sweep_and_pause(TWO_MINUTES);
}

TEST(no_time_ends_a_hang)
{
    const int64_t cases[][3] = {{0, 0, QUEUED_OR_LOST}, {4, 0, CW_NULL}, {4, 3, CW_END_UNOBSERVED}};
    for (size_t i = 0; i < CW_COUNT(cases); i++) {
        started_in_hang = (int)cases[i][0];
        stopped_in_hang = (int)cases[i][1];
        cw_records records = while_alive(hang);
        assert_int_equal(op_numbered(&records, 0)->end_ns, CW_NULL);
        assert_int_equal(op_numbered(&records, 0)->flags, cases[i][2]);
        assert_int_equal(op_numbered(&records, 1)->flags, QUEUED_OR_LOST);
        assert_int_equal(lost(&records, NULL), 0);
        cw_records_free(&records);
    }
}

static void start_after_a_long_queue(void)
{
    open_scene();
    void *channel;
    host_task tasks[] = {all_reduce(0, 1), all_reduce(1, 1)};
    tasks[1].function = "Broadcast";
    issue(&tasks[0], 1);
    issue(&tasks[1], 1);
    virtual_time_sweep(A_SECOND);
    start_channels(&tasks[0], 0, 1, &channel);
    sweep_and_pause(A_SECOND);
}

TEST(no_doubt_stays_on_what_has_started_or_what_others_can_finish_alone)
{
    cw_records records = while_alive(start_after_a_long_queue);
    assert_int_equal(op_numbered(&records, 0)->flags, CW_NULL);
    assert_int_equal(op_numbered(&records, 1)->flags, CW_NOT_STARTED | CW_PEER_IS_LOCAL);
    cw_records_free(&records);
}

static void wait_long(void)
{
    open_scene();
    void *channels[2];
    host_task task = all_reduce(0, 2);
    issue(&task, 1);
    start_channels(&task, 0, 2, channels);
    stop_channels(channels, 1);
    virtual_time_sweep(TWO_MINUTES);
    pass(120000 * MS);
    stop_channels(channels + 1, 1);
}

TEST(a_long_wait_that_ends_is_timed_in_full)
{
    cw_records records = records_of(wait_long);
    assert_int_equal(cw_op_elapsed_ns(op_numbered(&records, 0)), 120000 * MS);
    assert_int_equal(op_numbered(&records, 0)->flags, CW_NULL);
    cw_records_free(&records);
}

static void wait_behind_a_sibling(void)
{
    open_scene();
    void *channels[2];
    host_task tasks[] = {all_reduce(0, 1), all_reduce(1, 2)};
    issue(tasks, 2);
    start_channels(&tasks[0], 0, 1, channels);
    pass(US);
    start_channels(&tasks[1], 1, 1, channels + 1);
    stop_channels(channels + 1, 1);
    sweep_and_pause(TWO_MINUTES);
}

TEST(an_operation_whose_channel_is_held_by_another_stays_pending)
{
    cw_records records = while_alive(wait_behind_a_sibling);
    assert_int_equal(op_numbered(&records, 0)->end_ns, CW_NULL);
    assert_int_equal(op_numbered(&records, 1)->end_ns, CW_NULL);
    cw_records_free(&records);
}

static int promised, reported;

static void end_with_a_wrong_count(void)
{
    open_scene();
    run_partly(0, promised, reported, reported);
    sweep_and_pause(reported == 256 ? 0 : A_SECOND);
}

TEST(a_wrong_number_of_channels_leaves_nothing_pending)
{
    const int cases[][2] = {{16, 12}, {0, 8}, {256, 256}, {112, 112}, {2, 4}, {0, 0}};
    for (size_t i = 0; i < CW_COUNT(cases); i++) {
        promised = cases[i][0];
        reported = cases[i][1];
        cw_records records = while_alive(end_with_a_wrong_count);
        assert_int_not_equal(op_numbered(&records, 0)->end_ns, CW_NULL);
        assert_int_equal(cw_op_elapsed_ns(op_numbered(&records, 0)), reported ? 2 * MS : CW_NULL);
        assert_int_equal(lost(&records, NULL), !reported);
        cw_records_free(&records);
    }
}

static void queue_after_wrapped_counts(void)
{
    open_scene();
    run_partly(0, 256, 256, 256);
    run_partly(1, 256, 0, 0);
    sweep_and_pause(TWO_MINUTES);
}

TEST(a_count_of_zero_is_waited_for_once_it_has_meant_channels)
{
    cw_records records = while_alive(queue_after_wrapped_counts);
    assert_int_equal(op_numbered(&records, 1)->flags, QUEUED_OR_LOST);
    cw_records_free(&records);
}

static void always_too_few(void)
{
    open_scene();
    for (uint64_t seq = 0; seq < 20000; seq++)
        run_partly(seq, 4, 3, 3);
    host_finalize(context);
}

TEST(the_pool_does_not_fill_between_sweeps)
{
    cw_records records = records_of(always_too_few);
    assert_int_equal(COUNT(&records, CW_OP), 20000);
    CW_EACH (const cw_op, op, &records.of[CW_OP])
        assert_true(op->flags == CW_NULL && cw_op_elapsed_ns(op) == 2 * MS);
    assert_int_equal(lost(&records, NULL), 0);
    cw_records_free(&records);
}

static void abort_in_a_hang(void)
{
    open_scene();
    run_partly(0, 2, 2, 2);
    run_partly(1, 2, 2, 0);
    run_partly(2, 2, 0, 0);
    host_finalize(context);
}

TEST(an_abort_drops_what_was_pending_and_is_no_goodbye)
{
    cw_records records = records_of(abort_in_a_hang);
    assert_int_equal(COUNT(&records, CW_OP), 1);
    assert_int_equal(lost(&records, NULL), 2);
    assert_int_equal(heartbeat(&records)->liveness, CW_DIED);
    cw_records_free(&records);
}

/* Each is the start and the stop of one channel, from now. The other channel takes 2 ms. */
static const int64_t wrong_stamps[][2] = {
    {-300 * MS, -298 * MS},
    {-5000 * MS, MS},
    {MS, -20 * MS},
    {INT64_MAX, MS},
};

static void one_wrong_channel(void)
{
    open_scene();
    run_task(all_reduce(100, 1), MS);
    for (size_t i = 0; i < 2 * CW_COUNT(wrong_stamps); i++) {
        pass(50 * MS);
        host_task task = all_reduce(i, 1 + (int)i % 2);
        issue(&task, 1);
        const int64_t *wrong = wrong_stamps[i / 2];
        void *channel = host_start_channel(context, task.handle, 9 + (int)i, gpu_now() + wrong[0]);
        host_stop_channel(channel, gpu_now() + wrong[1]);
        run_channels(&task, task.channels - 1, 2 * MS);
    }
}

TEST(wrong_stamps_never_become_a_duration)
{
    cw_records records = records_of(one_wrong_channel);
    for (int64_t seq = 0; seq < 2 * (int64_t)CW_COUNT(wrong_stamps); seq++)
        assert_int_equal(cw_op_elapsed_ns(op_numbered(&records, seq)), seq % 2 ? 2 * MS : CW_NULL);
    assert_int_equal(lost(&records, NULL), CW_COUNT(wrong_stamps));
    cw_records_free(&records);
}

static bool sends_to_self;

/* The stamps are 30 ms older than NCCL's word of their operation. */
static void announce_late(void)
{
    open_scene();
    host_task copy = message("Send", 1, 1);
    if (sends_to_self)
        issue(&copy, 1);
    run_task(all_reduce(100, 1), MS);
    for (int channels = 1; channels <= 2; channels++) {
        pass(50 * MS);
        host_task task = all_reduce((uint64_t)channels, channels);
        issue(&task, 1);
        host_stop_channel(host_start_channel(context, task.handle, 9, gpu_now() - 30 * MS),
                          gpu_now() - 29 * MS);
        run_channels(&task, channels - 1, 2 * MS);
    }
}

TEST(stamps_from_just_before_the_call_are_the_last_resort_unless_they_can_have_slipped)
{
    for (int i = 0; i < 2; i++) {
        sends_to_self = i;
        cw_records records = records_of(announce_late);
        assert_int_equal(cw_op_elapsed_ns(op_numbered(&records, 1)), sends_to_self ? CW_NULL : MS);
        assert_int_equal(cw_op_elapsed_ns(op_numbered(&records, 2)), 2 * MS);
        cw_records_free(&records);
    }
}

static void run_on_a_slow_timer(void)
{
    open_scene();
    uint64_t stamp = gpu_now();
    for (uint64_t seq = 0; seq < 100; seq++, stamp += MS) {
        host_task task = all_reduce(seq, 1);
        issue(&task, 1);
        host_stop_channel(host_start_channel(context, task.handle, 0, stamp), stamp + 320 * US);
        pass(100 * MS);
    }
}

TEST(a_timer_that_falls_behind_still_gives_lengths)
{
    cw_records records = records_of(run_on_a_slow_timer);
    for (int64_t seq = 0; seq < 100; seq++)
        assert_int_equal(cw_op_elapsed_ns(op_numbered(&records, seq)), 320 * US);
    cw_records_free(&records);
}

enum {
    AHEAD = 10
};

/* Channel 1 gives each operation the stamps of the one before. The host enqueues ten at a time, so
 * that only the first of them has stamps from before its call. */
static void slip(void)
{
    open_scene();
    uint64_t before[2] = {gpu_now(), gpu_now() + MS};
    run_task(all_reduce(1000, 2), MS);
    for (uint64_t seq = 0; seq < 10 * AHEAD; seq += AHEAD) {
        pass(50 * MS);
        host_task tasks[AHEAD];
        for (int i = 0; i < AHEAD; i++) {
            tasks[i] = all_reduce(seq + (uint64_t)i, 2);
            issue(&tasks[i], 1);
        }
        for (int i = 0; i < AHEAD; i++) {
            host_stop_channel(host_start_channel(context, tasks[i].handle, 1, before[0]),
                              before[1]);
            before[0] = gpu_now();
            run_channels(&tasks[i], 1, (1 + i) * MS);
            before[1] = gpu_now();
            pass(3 * MS);
        }
    }
}

TEST(a_channel_that_has_slipped_is_left_out)
{
    cw_records records = records_of(slip);
    for (int64_t seq = 0; seq < 10 * AHEAD; seq++)
        assert_int_equal(cw_op_elapsed_ns(op_numbered(&records, seq)), (1 + seq % AHEAD) * MS);
    cw_records_free(&records);
}

static void hang_beside_a_slipped_channel(void)
{
    open_scene();
    void *channels[2];
    host_task tasks[] = {all_reduce(0, 2), all_reduce(1, 2)};
    issue(&tasks[0], 1);
    issue(&tasks[1], 1);
    start_channels(&tasks[0], 0, 1, channels);
    start_channels(&tasks[1], 1, 1, channels + 1);
    sweep_and_pause(TWO_MINUTES);
}

TEST(a_slipped_start_does_not_end_the_hang_before_it)
{
    cw_records records = while_alive(hang_beside_a_slipped_channel);
    assert_int_equal(op_numbered(&records, 0)->end_ns, CW_NULL);
    cw_records_free(&records);
}

static void repeat_events(void)
{
    open_scene();
    void *channels[2];
    host_task task = all_reduce(0, 2);
    issue(&task, 1);
    start_channels(&task, 0, 2, channels);
    start_channels(&task, 0, 1, channels);
    pass(MS);
    stop_channels(channels, 1);
    stop_channels(channels, 1);
    pass(MS);
    stop_channels(channels + 1, 1);
    pass(MS);
    stop_channels(channels, 2);
}

TEST(an_event_that_comes_twice_counts_once)
{
    cw_records records = records_of(repeat_events);
    assert_int_equal(cw_op_elapsed_ns(op_numbered(&records, 0)), 2 * MS);
    cw_records_free(&records);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RING_TEST(an_operation_is_over_once_a_later_kernel_runs),
        RING_TEST(no_time_ends_a_hang),
        RING_TEST(no_doubt_stays_on_what_has_started_or_what_others_can_finish_alone),
        RING_TEST(a_long_wait_that_ends_is_timed_in_full),
        RING_TEST(an_operation_whose_channel_is_held_by_another_stays_pending),
        RING_TEST(a_wrong_number_of_channels_leaves_nothing_pending),
        RING_TEST(a_count_of_zero_is_waited_for_once_it_has_meant_channels),
        RING_TEST(the_pool_does_not_fill_between_sweeps),
        RING_TEST(an_abort_drops_what_was_pending_and_is_no_goodbye),
        RING_TEST(wrong_stamps_never_become_a_duration),
        RING_TEST(
            stamps_from_just_before_the_call_are_the_last_resort_unless_they_can_have_slipped),
        RING_TEST(a_timer_that_falls_behind_still_gives_lengths),
        RING_TEST(a_channel_that_has_slipped_is_left_out),
        RING_TEST(a_slipped_start_does_not_end_the_hang_before_it),
        RING_TEST(an_event_that_comes_twice_counts_once),
    };
    return run_for_each_interface(tests, CW_COUNT(tests));
}
