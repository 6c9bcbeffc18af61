/* The plugin under the orders of events that NCCL has when nothing is lost. */
#include <string.h>

#include "tests/agent/collectors/nccl/scene.h"

/* The channels begin 32 ns apart and end 64 ns apart. NCCL sees the starts 6 ms late, in reverse.
 */
static void late_first_collective(void)
{
    open_scene();
    host_task task = all_reduce(0, 12);
    host_call(context, &task, 1);
    pass(300 * US);
    host_launch(context, &task, 1);
    pass(100 * US);
    uint64_t start = gpu_now();
    pass(6 * MS);
    void *channels[12];
    for (int i = 11; i >= 0; i--)
        channels[i] = host_start_channel(context, task.handle, 20 + i, start + 32 * i);
    pass(9 * MS + 704);
    for (int i = 0; i < 12; i++)
        host_stop_channel(channels[i], start + 15 * MS + 64 * i);
    host_finalize(context);
}

TEST(a_collective_runs_from_its_first_start_to_its_last_stop)
{
    cw_records records = records_of(late_first_collective);
    assert_int_equal(COUNT(&records, CW_OP), 1);
    const cw_op *op = OP(&records, 0);
    assert_int_equal(cw_op_elapsed_ns(op), 15 * MS + 11 * 64);
    assert_int_equal(op->start_ns - op->enqueue_ns, interface == 4 ? 100 * US : 400 * US);
    assert_int_equal(op->rank, 1);
    assert_int_equal(op->space, CW_SPACE_FUNCTION);
    assert_int_equal(op->bytes, 4096);
    assert_int_equal(op->flags, CW_NULL);
    assert_int_equal(op->stream == CW_NULL, interface == 4);
    assert_string_equal(text_of(&records, op->group), "0xacf9b1c2d3e4f5ab");
    assert_string_equal(text_of(&records, op->type), "all_reduce");
    assert_string_equal(text_of(&records, op->dtype), "float32");
    assert_string_equal(text_of(&records, op->algorithm), "RING");
    const cw_member *member = CW_AT(&records.of[CW_MEMBER], cw_member, 0);
    assert_true(member->local_rank == 1 && member->size == 4);
    assert_string_equal(text_of(&records, member->name), "tensor");
    assert_int_equal(lost(&records, NULL), 0);
    assert_int_equal(heartbeat(&records)->liveness, CW_EXITED);
    cw_records_free(&records);
}

static void pause_at_each_stage(void)
{
    open_scene();
    host_task task = all_reduce(7, 2);
    issue(&task, 1);
    pause_writer();
    void *channels[2];
    pass(MS);
    start_channels(&task, 0, 2, channels);
    pass(MS);
    stop_channels(channels, 1);
    pause_writer();
    pass(MS);
    stop_channels(channels + 1, 1);
    pause_writer();
}

TEST(enqueue_start_and_end_show_as_they_happen)
{
    const int64_t flags[] = {CW_NOT_STARTED, CW_NULL, CW_NULL};
    const int64_t elapsed_ns[] = {CW_NULL, CW_NULL, 2 * MS};
    pid_t writer = start_writer(pause_at_each_stage);
    cw_ring_reader *reader = open_ring(0);
    for (int stage = 0; stage < 3; stage++) {
        cw_records records = look(reader);
        const cw_op *op = op_numbered(&records, 7);
        assert_int_equal(op->flags, flags[stage]);
        assert_int_equal(cw_op_elapsed_ns(op), elapsed_ns[stage]);
        assert_int_equal(op->start_ns - op->enqueue_ns, stage ? MS : 0);
        cw_records_free(&records);
        resume_writer();
    }
    cw_ring_reader_close(reader);
    join_writer(writer);
}

static const struct {
    const char *function, *dtype, *type;
    int64_t bytes, peer;
} calls[] = {
    {"AllReduce", "ncclBfloat16", "all_reduce", 200, CW_NULL},
    {"AllGather", "ncclInt8", "all_gather", 400, CW_NULL},
    {"ReduceScatter", "ncclFloat64", "reduce_scatter", 3200, CW_NULL},
    {"Broadcast", "ncclInt8", "broadcast", 100, 2},
    {"Reduce", "Unknown", "reduce", 100, 2},
    {"AllReduce", "ncclFloat8e5m2", "all_reduce", 100, CW_NULL},
    {"AllReduce", "ncclFloat4", "all_reduce", CW_NULL, CW_NULL},
    {"AllToAllPivot", "ncclInt32", "other", 400, CW_NULL},
    {NULL, NULL, "other", CW_NULL, CW_NULL},
};

static void every_function(void)
{
    open_scene();
    for (size_t i = 0; i < CW_COUNT(calls); i++)
        run_task((host_task){calls[i].function, calls[i].dtype, NULL, 9, 100, 2, .channels = 1},
                 MS);
}

TEST(sizes_are_those_of_the_whole_buffer)
{
    cw_records records = records_of(every_function);
    assert_int_equal(COUNT(&records, CW_OP), CW_COUNT(calls));
    for (size_t i = 0; i < CW_COUNT(calls); i++) {
        const cw_op *op = OP(&records, i);
        bool is_known = strcmp(calls[i].type, "other") != 0;
        assert_string_equal(text_of(&records, op->type), calls[i].type);
        assert_int_equal(op->bytes, calls[i].bytes);
        assert_int_equal(op->peer, calls[i].peer);
        assert_int_equal(op->order, i);
        assert_int_equal(cw_has_flag(op->flags, CW_UNNUMBERED), !is_known);
        assert_true(!is_known || op->seq == 9);
    }
    cw_records_free(&records);
}

/* Twice: a send to and a receive from each of the four members. Those of self have no channels. */
static void all_to_all(void)
{
    open_scene();
    for (int round = 0; round < 2; round++) {
        host_task tasks[8];
        void *channels[8][2];
        for (int i = 0; i < 8; i++)
            tasks[i] = message(i % 2 ? "Recv" : "Send", i / 2, 2);
        issue(tasks, 8);
        for (int i = 0; i < 8; i++)
            start_channels(&tasks[i], i / 2 * 2, i / 2 == 1 ? 0 : 2, channels[i]);
        for (int i = 0; i < 8; i++) {
            pass(i % 2 ? 0 : MS);
            stop_channels(channels[i], i / 2 == 1 ? 0 : 2);
        }
    }
}

TEST(messages_are_numbered_by_pair_and_none_stays_pending)
{
    cw_records records = records_of(all_to_all);
    int64_t seen[4][2] = {0};
    assert_int_equal(COUNT(&records, CW_OP), 16);
    CW_EACH (const cw_op, op, &records.of[CW_OP]) {
        assert_int_equal(op->seq, seen[op->peer][op->type == cw_symbol_of("recv")]++);
        assert_int_equal(op->bytes, 4096);
        assert_int_not_equal(op->end_ns, CW_NULL);
        assert_int_equal(cw_op_elapsed_ns(op), op->peer == 1 ? CW_NULL : (op->peer + 1) * MS);
    }
    assert_int_equal(lost(&records, NULL), 0);
    cw_records_free(&records);
}

/* Channel 11 serves both. The poller is behind, and reports each channel's start with its stop. */
static void two_in_one_kernel(void)
{
    open_scene();
    host_task tasks[] = {all_reduce(0, 12), all_reduce(1, 13)};
    issue(tasks, 2);
    uint64_t start = gpu_now();
    pass(5 * MS);
    for (int channel = 23; channel >= 0; channel--) {
        for (int i = channel > 11; i <= (channel >= 11); i++)
            host_stop_channel(host_start_channel(context, tasks[i].handle, channel, start),
                              start + (channel > 11 ? 4 : 3) * MS);
    }
}

TEST(grouped_collectives_share_a_channel)
{
    cw_records records = records_of(two_in_one_kernel);
    assert_int_equal(cw_op_elapsed_ns(op_numbered(&records, 0)), 3 * MS);
    assert_int_equal(cw_op_elapsed_ns(op_numbered(&records, 1)), 4 * MS);
    cw_records_free(&records);
}

static void replay_a_graph(void)
{
    open_scene();
    host_task task = all_reduce(0, 4);
    task.is_captured = true;
    host_call(context, &task, 1);
    for (; task.seq < 3000; task.seq++) {
        pass(10 * MS);
        host_launch(context, &task, 1);
        pass(7 * US);
        run_channels(&task, 4, 20 * US + (int64_t)task.seq);
    }
}

TEST(each_replay_of_a_graph_is_an_operation_of_its_own_time)
{
    cw_records records = records_of(replay_a_graph);
    assert_int_equal(COUNT(&records, CW_OP), 3000);
    CW_EACH (const cw_op, op, &records.of[CW_OP]) {
        assert_int_equal(cw_op_elapsed_ns(op), 20 * US + op->seq);
        assert_int_equal(op->start_ns - op->enqueue_ns, 7 * US);
    }
    cw_records_free(&records);
}

enum {
    DEEP = 17000,
    POOL = 16384,
};

static void run_far_ahead(void)
{
    static host_task tasks[DEEP];
    open_scene();
    for (int i = 0; i < DEEP; i++) {
        tasks[i] = message("Send", 3, 1);
        issue(&tasks[i], 1);
    }
    for (int i = 0; i < DEEP; i++)
        run_channels(&tasks[i], 1, US);
    run_task(message("Send", 3, 1), MS);
}

TEST(what_the_pool_cannot_hold_is_counted_and_keeps_its_number)
{
    cw_records records = records_of(run_far_ahead);
    assert_int_equal(COUNT(&records, CW_OP), POOL + 1);
    assert_int_equal(lost(&records, NULL), DEEP - POOL);
    assert_int_equal(cw_op_elapsed_ns(op_numbered(&records, DEEP)), MS);
    cw_records_free(&records);
}

static void come_and_go(void)
{
    open_scene();
    void *first = context;
    host_task old = all_reduce(0, 1);
    issue(&old, 1);
    run_channels(&old, 1, MS);
    for (uint64_t id = 1; id <= 1500; id++) {
        host_finalize(context);
        host_unload();
        host_load(HOST_PLUGIN, interface);
        context = host_init(id, 2, (int)(id % 2), NULL);
        run_task(all_reduce(0, 1), MS);
    }
    CHECK(!host_start_channel(first, old.handle, 0, gpu_now()));
    host_task late = all_reduce(1, 1);
    host_call(first, &late, 1);
    host_launch(first, &late, 1);
    host_finalize(first);
}

TEST(the_rank_outlives_its_communicators_and_their_handles_do_not)
{
    cw_records records = records_of(come_and_go);
    assert_int_equal(COUNT(&records, CW_OP), 1501);
    assert_int_equal(COUNT(&records, CW_MEMBER), 1501);
    CW_EACH (const cw_op, op, &records.of[CW_OP])
        assert_true(op->rank == 1 && cw_op_elapsed_ns(op) == MS);
    assert_int_equal(heartbeat(&records)->liveness, CW_DIED);
    cw_records_free(&records);
}

static int expected_mask;

static void run_with_mask(void)
{
    open_scene();
    int calls_of_v5 = 1 << HOST_GROUP_API | 1 << HOST_COLL_API | 1 << HOST_P2P_API;
    CHECK(host_mask() == (expected_mask | (expected_mask && interface == 5 ? calls_of_v5 : 0)));
    const char *events = getenv("COMMWATCH_NCCL_EVENTS");
    CHECK(!*host_warning() == !(events && strstr(events, "kernal")));
    run_task(all_reduce(0, 2), MS);
    host_start_any(context, HOST_COLL, NULL); /* Another plugin may have set the mask. */
    host_finalize(context);
}

TEST(a_setting_chooses_the_events)
{
    const int least = 1 << HOST_GROUP | 1 << HOST_COLL | 1 << HOST_P2P;
    const int kernels = 1 << HOST_KERNEL_CH, network = 1 << HOST_PROXY_OP | 1 << HOST_PROXY_STEP;
    const struct {
        const char *value;
        int mask;
    } cases[] = {
        {"", least | kernels | network},
        {"calls", least},
        {"Kernels", least | kernels},
        {"network", least | network},
        {"network, kernels", least | kernels | network},
        {"kernal", least | kernels | network},
    };
    for (size_t i = 0; i < CW_COUNT(cases); i++) {
        setenv("COMMWATCH_NCCL_EVENTS", cases[i].value, 1);
        expected_mask = cases[i].mask;
        cw_records records = records_of(run_with_mask);
        assert_int_not_equal(OP(&records, 0)->end_ns, CW_NULL);
        assert_int_equal(cw_op_elapsed_ns(OP(&records, 0)), expected_mask & kernels ? MS : CW_NULL);
        cw_records_free(&records);
    }
}

TEST(it_asks_for_nothing_if_disabled_or_without_a_ring)
{
    expected_mask = 0;
    setenv("COMMWATCH_DISABLE", "1", 1);
    run_writer(run_with_mask);
    assert_int_equal(count_rings(), 0);
    unsetenv("COMMWATCH_DISABLE");
    setenv("COMMWATCH_RINGS", "/dev/null/rings", 1);
    run_writer(run_with_mask);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RING_TEST(a_collective_runs_from_its_first_start_to_its_last_stop),
        RING_TEST(enqueue_start_and_end_show_as_they_happen),
        RING_TEST(sizes_are_those_of_the_whole_buffer),
        RING_TEST(messages_are_numbered_by_pair_and_none_stays_pending),
        RING_TEST(grouped_collectives_share_a_channel),
        RING_TEST(each_replay_of_a_graph_is_an_operation_of_its_own_time),
        RING_TEST(what_the_pool_cannot_hold_is_counted_and_keeps_its_number),
        RING_TEST(the_rank_outlives_its_communicators_and_their_handles_do_not),
        RING_TEST(a_setting_chooses_the_events),
        RING_TEST(it_asks_for_nothing_if_disabled_or_without_a_ring),
    };
    return run_for_each_interface(tests, CW_COUNT(tests));
}
