/* What goes in through the C API comes out of the reader. */
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "tests/agent/collectors/rings.h"

static void write_one_of_each(void)
{
    commwatch_rank *rank = init_rank();
    commwatch_group *group = open_group(rank, "dp-1");
    commwatch_step_begin(rank, 7);
    int64_t start = commwatch_now();
    commwatch_op op = make_op(group, COMMWATCH_BROADCAST, 2, 4096);
    op.name = commwatch_name_of("my_broadcast");
    op.dtype = commwatch_name_of("float32");
    op.algorithm = commwatch_name_of("tree");
    op.count = 1024;
    op.stream = 3;
    op.enqueue_ns = start - 50;
    op.flags = COMMWATCH_END_UNOBSERVED | COMMWATCH_HAS_HOST_TIMES;
    op.outside_ns = 11;
    op.blocked_ns = 12;
    commwatch_op_record(&op, start, start + 1000);
    commwatch_transfer(&op, 0, 512, commwatch_name_of("rdma"), start + 100, start + 400);
    commwatch_transfer(&op, 2, 256, 0, 0, 0);
    commwatch_compute(rank, commwatch_name_of("matmul"), 0, start + 5, start + 25);
    commwatch_step_begin(rank, COMMWATCH_UNKNOWN);
    commwatch_op_record(&op, start, start + 1);
    commwatch_finish(rank);
}

TEST(every_field_arrives)
{
    int64_t before = cw_wall_ns();
    cw_records got = records_of(write_one_of_each);
    const cw_op *op = OP(&got, 0);
    assert_in_range(op->start_ns, before - CW_SECOND, cw_wall_ns() + CW_SECOND);
    cw_op expected = {
        .position = 0,
        .origin = CW_NULL,
        .rank = 5,
        .start_ns = op->start_ns,
        .end_ns = op->start_ns + 1000,
        .group = cw_symbol_of("dp-1"),
        .seq = 0,
        .type = cw_symbol_of("broadcast"),
        .peer = 7,
        .space = CW_SPACE_GROUP,
        .step = 7,
        .bytes = 4096,
        .flags = CW_END_UNOBSERVED,
        .order = 0,
        .enqueue_ns = op->start_ns - 50,
        .blocked_ns = 12,
        .outside_ns = 11,
        .count = 1024,
        .stream = 3,
        .dtype = cw_symbol_of("float32"),
        .algorithm = cw_symbol_of("tree"),
        .name = cw_symbol_of("my_broadcast"),
        .epoch = CW_NULL,
        .connection = CW_NULL,
        .model = CW_NULL,
        .transit_ns = CW_NULL,
        .wait_ns = CW_NULL,
        .sync_ns = CW_NULL,
        .caller = CW_NULL,
    };
    assert_memory_equal(op, &expected, sizeof expected);
    assert_string_equal(text_of(&got, op->name), "my_broadcast");
    assert_int_equal(OP(&got, 1)->step, CW_NULL); /* It began before the open step. */

    const cw_task *tasks = got.of[CW_TASK].items;
    assert_int_equal(COUNT(&got, CW_TASK), 2);
    assert_true(tasks[0].peer == 1 && tasks[0].bytes == 512 && tasks[0].seq == 0);
    assert_int_equal(tasks[0].end_ns - tasks[0].start_ns, 300);
    assert_string_equal(text_of(&got, tasks[0].link), "rdma");
    assert_true(tasks[1].peer == 7 && tasks[1].start_ns == op->start_ns);
    assert_int_equal(tasks[1].end_ns, CW_NULL);

    const cw_compute *compute = got.of[CW_COMPUTE].items;
    assert_true(compute->step == 7 && compute->end_ns - compute->start_ns == 20);
    const cw_step *steps = got.of[CW_STEP].items;
    assert_int_equal(COUNT(&got, CW_STEP), 2);
    assert_true(steps[0].step == 7 && steps[1].step == 8 && steps[0].end_ns == steps[1].start_ns);

    const cw_member *member = got.of[CW_MEMBER].items;
    assert_true(member->rank == 5 && member->local_rank == 1 && member->size == 3);
    assert_string_equal(text_of(&got, member->role), "dp");
    const cw_process *process = got.of[CW_PROCESS].items;
    assert_true(process->rank == 5 && process->world_size == 8 && process->covers == 31);
    assert_int_equal(heartbeat(&got)->liveness, CW_EXITED);
    assert_int_equal(lost(&got, NULL), 0);
    cw_records_free(&got);
}

static void write_messages(void)
{
    commwatch_group *group = open_group(init_rank(), "pp");
    run_op(group, COMMWATCH_SEND, 0, 1);
    run_op(group, COMMWATCH_SEND, 2, 1);
    run_op(group, COMMWATCH_RECV, 0, 1);
    run_op(group, COMMWATCH_BARRIER, 0, 0);

    commwatch_op op = make_op(group, COMMWATCH_SEND, 0, 1);
    commwatch_op_begin(&op, COMMWATCH_NOW);
    commwatch_op_cancel(&op);
    commwatch_op_end(&op, COMMWATCH_NOW);
    commwatch_op_begin(&op, COMMWATCH_NOW);
    commwatch_op_abandon(&op);
    run_op(group, COMMWATCH_SEND, 0, 1);

    op = make_op(group, COMMWATCH_RECV, COMMWATCH_UNKNOWN, COMMWATCH_UNKNOWN);
    commwatch_op_begin(&op, COMMWATCH_NOW);
    op.peer = 0;
    commwatch_op_end(&op, COMMWATCH_NOW);

    op = make_op(group, COMMWATCH_ALL_GATHER, 0, 1);
    op.flags = COMMWATCH_HAS_SEQ | COMMWATCH_SEQ_BY_TYPE;
    op.seq = 40;
    commwatch_op_record(&op, COMMWATCH_NOW, COMMWATCH_NOW);
}

TEST(messages_are_numbered_by_peer_and_direction)
{
    /* The cancelled send gave its number back; the abandoned one kept it. */
    static const int64_t expected[][3] = {
        {1, 0, CW_SPACE_PAIR},
        {7, 0, CW_SPACE_PAIR},
        {1, 0, CW_SPACE_PAIR},
        {CW_NULL, 0, CW_SPACE_GROUP},
        {1, 2, CW_SPACE_PAIR},
        {1, 1, CW_SPACE_PAIR},
        {CW_NULL, 40, CW_SPACE_FUNCTION},
    };
    cw_records got = records_of(write_messages);
    assert_int_equal(COUNT(&got, CW_OP), 7);
    for (size_t i = 0; i < 7; i++) {
        const cw_op *op = OP(&got, i);
        int64_t found[] = {op->peer, op->seq, op->space};
        assert_memory_equal(found, expected[i], sizeof found);
    }
    assert_int_equal(OP(&got, 5)->bytes, CW_NULL);
    assert_int_equal(OP(&got, 6)->order, 1);
    assert_int_equal(lost(&got, "operation not followed"), 1);
    cw_records_free(&got);
}

static void write_two_ranks(void)
{
    commwatch_options options = {.size = sizeof options, .world_size = 8};
    commwatch_group_options group = {.size = sizeof group, .id = "g", .member_count = 2};
    for (int i = 0; i < 2; i++) {
        options.rank = 2 + i;
        options.flags = COMMWATCH_HAS_DEVICE;
        options.device = 6 + i;
        group.local_rank = i;
        commwatch_rank *rank = commwatch_init(&options);
        CHECK(rank == commwatch_init(&options));
        CHECK(rank == commwatch_init(NULL)); /* The first has left by then. */
        run_op(commwatch_group_open(rank, &group), COMMWATCH_SEND, 1 - i, 8);
        if (i == 0)
            commwatch_finish(rank);
    }
}

TEST(one_process_holds_several_ranks)
{
    cw_records got = records_of(write_two_ranks);
    assert_int_equal(COUNT(&got, CW_PROCESS), 2);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(CW_AT(&got.of[CW_PROCESS], cw_process, i)->device, 6 + i);
        assert_int_equal(OP(&got, i)->rank, 2 + i);
        assert_int_equal(OP(&got, i)->peer, 1 - i);
        assert_int_equal(OP(&got, i)->flags, CW_PEER_IS_LOCAL);
        assert_int_equal(CW_AT(&got.of[CW_PROGRESS], cw_progress, i)->liveness,
                         i ? CW_DIED : CW_EXITED);
    }
    cw_records_free(&got);
}

static void misuse(void)
{
    CHECK(!commwatch_init(&(commwatch_options){0}));
    commwatch_rank *rank = init_rank();
    commwatch_group *group = open_group(rank, "g");
    run_op(commwatch_group_open(rank, NULL), COMMWATCH_BARRIER, 0, 0);
    run_op(open_group(rank, NULL), COMMWATCH_BARRIER, 0, 0);
    run_op(group, COMMWATCH_SEND, 3, 1);
    run_op(group, COMMWATCH_RECV, -7, 1);
    run_op(group, 0, 0, 1);
    run_op(group, 60000, 0, 1);
    commwatch_compute(rank, 0, 0, 2000, 1000);
    commwatch_op_begin(NULL, COMMWATCH_NOW);
    commwatch_op_begin(&(commwatch_op){.group = group}, COMMWATCH_NOW);

    char text[300];
    for (int i = 0; i < 1100; i++) {
        snprintf(text, sizeof text, "%0250d", i);
        CHECK((commwatch_name_of(text) == COMMWATCH_OTHER) == (i >= 1024 - 14));
    }
    CHECK(commwatch_name_of("all_reduce") == COMMWATCH_ALL_REDUCE && !commwatch_name_of(NULL));
}

TEST(misuse_is_counted_and_harmless)
{
    cw_records got = records_of(misuse);
    assert_int_equal(COUNT(&got, CW_OP) + COUNT(&got, CW_COMPUTE), 0);
    assert_int_equal(lost(&got, "group not recorded"), 2);
    assert_int_equal(lost(&got, "invalid record"), 5);
    cw_records_free(&got);
}

/* From no time at all to twice the stopwatch's range. Each is followed by a record of the clock's
 * readings just inside its two ends. */
static void time_short_operations(void)
{
    commwatch_rank *rank = init_rank();
    commwatch_group *group = open_group(rank, "world");
    for (int64_t length_ns = 0; length_ns < 40000; length_ns += 100) {
        commwatch_op op = make_op(group, COMMWATCH_BARRIER, 0, -1);
        commwatch_op_begin(&op, COMMWATCH_NOW);
        int64_t first_ns = commwatch_now(), last_ns = first_ns;
        while (last_ns - first_ns < length_ns)
            last_ns = commwatch_now();
        commwatch_op_end(&op, COMMWATCH_NOW);
        commwatch_compute(rank, 0, 0, first_ns, last_ns);
    }
}

TEST(the_ends_of_short_operations_agree_with_the_clock)
{
    const int64_t leeway_ns = 500;
    cw_records got = records_of(time_short_operations);
    assert_int_equal(COUNT(&got, CW_OP), 400);
    for (size_t i = 1; i < 400; i++) {
        const cw_compute *inside = CW_AT(&got.of[CW_COMPUTE], cw_compute, i - 1);
        const cw_op *op = OP(&got, i - 1);
        assert_true(op->start_ns <= inside->start_ns);
        assert_in_range(op->end_ns, op->start_ns + (inside->end_ns - inside->start_ns) - leeway_ns,
                        OP(&got, i)->start_ns + leeway_ns);
    }
    cw_records_free(&got);
}

static void write_many_groups(void)
{
    commwatch_rank *rank = init_rank();
    commwatch_group *held = open_group(rank, "held");
    commwatch_op pending = make_op(held, COMMWATCH_BARRIER, 0, -1);
    commwatch_op_begin(&pending, COMMWATCH_NOW);
    commwatch_group_close(held);
    for (int i = 0; i < 10000; i++) {
        char id[16];
        snprintf(id, sizeof id, "%d", i);
        commwatch_group *group = open_group(rank, id);
        run_op(group, COMMWATCH_ALL_REDUCE, 0, i);
        commwatch_group_close(group);
        if (i % 1000 == 999 && getenv("PAUSE"))
            pause_writer();
    }
    commwatch_op_end(&pending, COMMWATCH_NOW);
}

TEST(entries_of_closed_groups_are_used_again)
{
    setenv("PAUSE", "1", 1);
    pid_t pid = start_writer(write_many_groups);
    cw_ring_reader *reader = open_ring(0);
    cw_records got = {0};
    for (int round = 0; round < 10; round++) {
        drain(reader, &got);
        resume_writer();
    }
    join_writer(pid);
    drain(reader, &got);
    cw_ring_reader_final(reader, &got);
    assert_int_equal(COUNT(&got, CW_MEMBER), 10001);
    assert_int_equal(COUNT(&got, CW_OP), 10001);
    for (int i = 0; i < 10000; i++)
        assert_int_equal(strtol(text_of(&got, OP(&got, i)->group), NULL, 10), OP(&got, i)->bytes);
    assert_string_equal(text_of(&got, OP(&got, 10000)->group), "held");
    assert_int_equal(lost(&got, NULL), 0);
    cw_ring_reader_close(reader);
    cw_records_free(&got);
}

TEST(with_no_agent_groups_beyond_the_table_are_counted)
{
    cw_records got = records_of(write_many_groups);
    assert_int_equal(COUNT(&got, CW_OP), CW_RING_GROUPS);
    assert_int_equal(lost(&got, "group not recorded"), 10001 - CW_RING_GROUPS);
    cw_records_free(&got);
}

static void go_through_large_groups(void)
{
    enum {
        MEMBERS = 4096
    };
    static const int32_t members[MEMBERS];
    commwatch_rank *rank = init_rank();
    commwatch_group_options options = {
        .size = sizeof options, .id = "large", .member_count = MEMBERS, .members = members};
    for (int i = 0; i < 1000; i++)
        commwatch_group_close(commwatch_group_open(rank, &options));
    struct mallinfo2 heap = mallinfo2();
    CHECK(heap.uordblks + heap.hblkhd < 500 * sizeof members);
}

TEST(closed_groups_give_their_memory_back)
{
    run_writer(go_through_large_groups);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RING_TEST(every_field_arrives),
        RING_TEST(messages_are_numbered_by_peer_and_direction),
        RING_TEST(one_process_holds_several_ranks),
        RING_TEST(misuse_is_counted_and_harmless),
        RING_TEST(the_ends_of_short_operations_agree_with_the_clock),
        RING_TEST(entries_of_closed_groups_are_used_again),
        RING_TEST(with_no_agent_groups_beyond_the_table_are_counted),
        RING_TEST(closed_groups_give_their_memory_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
