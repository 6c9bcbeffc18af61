/* Several collectors in one process, and operations that wait in a device's queue. */
#include <pthread.h>
#include <string.h>

#include "common/memory.h"
#include "tests/agent/collectors/rings.h"

static const uint32_t plugin_flags =
    COMMWATCH_IN_LIBRARY | COMMWATCH_TRANSIENT | COMMWATCH_RANK_IS_GUESS;

static commwatch_rank *join(const char *collector, uint32_t flags, int32_t rank, int32_t world_size)
{
    return commwatch_init(&(commwatch_options){.size = sizeof(commwatch_options),
                                               .flags = flags,
                                               .rank = rank,
                                               .world_size = world_size,
                                               .collector = collector,
                                               .versions = collector});
}

static commwatch_group *open_unlisted(commwatch_rank *rank, const char *id)
{
    commwatch_group_options options = {.size = sizeof options, .member_count = 3, .id = id};
    return commwatch_group_open(rank, &options);
}

static const void *last(const cw_records *records, cw_kind kind)
{
    assert_true(COUNT(records, kind));
    return cw_records_at(records, kind, COUNT(records, kind) - 1);
}

/* The state of a paused writer, which is then let go on. */
static cw_records look(cw_ring_reader *reader)
{
    cw_records got = {0};
    drain(reader, &got);
    cw_ring_reader_snapshot(reader, &got);
    resume_writer();
    return got;
}

static void write_with_both(void)
{
    commwatch_rank *hooks = join("hooks", COMMWATCH_IN_FRAMEWORK, 5, 8);
    commwatch_options options = {.size = sizeof options,
                                 .flags = plugin_flags,
                                 .rank = 1,
                                 .world_size = 2,
                                 .collector = "a-plugin",
                                 .versions = "nccl=2.28",
                                 .device_uuid = "GPU-1",
                                 .device_pci = "00000000:1B:00.0"};
    commwatch_rank *plugin = commwatch_init(&options);
    CHECK(plugin != hooks && join("hooks", COMMWATCH_IN_FRAMEWORK, 5, 8) == hooks);
    commwatch_group *own = open_unlisted(plugin, "library");
    commwatch_group_close(open_unlisted(plugin, "closed"));
    run_op(open_group(hooks, "framework"), COMMWATCH_BARRIER, 0, 0);
    uint64_t moves = commwatch_moves(hooks);
    run_op(own, COMMWATCH_SEND, 2, 1);
    CHECK(commwatch_moves(hooks) != moves);

    commwatch_group_state found[2];
    CHECK(commwatch_library_groups(hooks, NULL, 0) == 1);
    CHECK(commwatch_library_groups(hooks, found, 2) == 1);
    CHECK(found->group == own && found->operations == 1 && found->member_count == 3);
    commwatch_group_describe(own, "pp", "stages", (int32_t[]){5, 6, 7});
    commwatch_group_describe(own, NULL, NULL, (int32_t[]){0, 0, 0});
    run_op(own, COMMWATCH_SEND, 2, 1);
}

TEST(two_collectors_make_one_rank_and_each_group_keeps_its_origin)
{
    cw_records got = records_of(write_with_both);
    assert_int_equal(COUNT(&got, CW_PROCESS), 1);
    const cw_process *process = last(&got, CW_PROCESS);
    assert_true(process->rank == 5 && process->world_size == 8);
    assert_string_equal(text_of(&got, process->collector), "hooks+a-plugin");
    assert_non_null(strstr(text_of(&got, process->versions), "hooks\nnccl=2.28\nglibc="));
    assert_string_equal(text_of(&got, process->device_uuid), "GPU-1");
    assert_string_equal(text_of(&got, process->device_pci), "0000:1b:00.0");
    assert_int_equal(OP(&got, 0)->origin, CW_NULL); /* The ring's own. */
    assert_int_equal(OP(&got, 1)->origin, CW_ORIGIN_LIBRARY);
    assert_true(OP(&got, 1)->peer == 2 && OP(&got, 1)->flags == CW_PEER_IS_LOCAL);
    assert_true(OP(&got, 2)->peer == 7 && OP(&got, 2)->flags == CW_NULL && OP(&got, 2)->seq == 1);
    const cw_member *member = got.of[CW_MEMBER].items;
    assert_string_equal(text_of(&got, member->name), "stages");
    assert_int_equal(member->revision, 2);
    cw_records_free(&got);
}

static void guess_three_of_four(void)
{
    join("plugin", plugin_flags, 3, 4);
}

TEST(a_guess_yields_to_a_launcher_unless_that_counts_something_else)
{
    static const struct {
        const char *rank, *world_size;
        int64_t expected;
    } cases[] = {{"", "", 3}, {"6", "8", 6}, {"1", "4", 1}, {"6", "", 6}, {"1", "2", 3}};
    for (size_t i = 0; i < CW_COUNT(cases); i++) {
        fresh_environment(NULL);
        setenv("SLURM_PROCID", cases[i].rank, 1);
        setenv("SLURM_NTASKS", cases[i].world_size, 1);
        cw_records got = records_of(guess_three_of_four);
        assert_int_equal(heartbeat(&got)->rank, cases[i].expected);
        cw_records_free(&got);
    }
}

static void finish_one_by_one(void)
{
    commwatch_rank *hooks = join("hooks", COMMWATCH_IN_FRAMEWORK, 0, 1);
    commwatch_rank *mpi = join("mpi", COMMWATCH_IN_LIBRARY, 0, 1);
    commwatch_step_begin(commwatch_init(NULL), 9);
    commwatch_finish(mpi);
    pause_writer();
    commwatch_finish(hooks);
    pause_writer();
    join("plugin", plugin_flags, 0, 1);
    pause_writer();
}

TEST(a_rank_has_exited_when_no_collector_uses_it)
{
    static const int64_t expected[][2] = {{CW_ALIVE, 9}, {CW_EXITED, CW_NULL}, {CW_ALIVE, CW_NULL}};
    pid_t pid = start_writer(finish_one_by_one);
    cw_ring_reader *reader = open_ring(0);
    for (size_t i = 0; i < CW_COUNT(expected); i++) {
        cw_records got = look(reader);
        assert_int_equal(heartbeat(&got)->liveness, expected[i][0]);
        assert_int_equal(heartbeat(&got)->step, expected[i][1]);
        cw_records_free(&got);
    }
    join_writer(pid);
    cw_records got = {0};
    drain(reader, &got);
    cw_ring_reader_final(reader, &got);
    assert_int_equal(heartbeat(&got)->liveness, CW_EXITED);
    cw_records_free(&got);
    cw_ring_reader_close(reader);
}

static void fail_after_the_plugin_has_finished(void)
{
    join("hooks", COMMWATCH_IN_FRAMEWORK, 0, 1);
    commwatch_finish(join("plugin", plugin_flags, 0, 1));
}

TEST(a_plugins_goodbye_does_not_hide_a_failure)
{
    cw_records got = records_of(fail_after_the_plugin_has_finished);
    assert_int_equal(heartbeat(&got)->liveness, CW_DIED);
    cw_records_free(&got);
}

static void *begin_elsewhere(void *op)
{
    commwatch_op_begin(op, ((commwatch_op *)op)->enqueue_ns + 700);
    return NULL;
}

static void go_through_the_queue(void)
{
    commwatch_rank *rank = init_rank();
    commwatch_group *group = open_group(rank, "g");
    commwatch_op first = make_op(group, COMMWATCH_ALL_REDUCE, 0, 8), second = first;
    commwatch_step_begin(rank, 3);
    commwatch_op_enqueue(&first, COMMWATCH_NOW);
    commwatch_op_enqueue(&second, COMMWATCH_NOW);
    commwatch_step_begin(rank, 4);
    pause_writer();
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, begin_elsewhere, &first) && !pthread_join(thread, NULL));
    pause_writer();
    commwatch_op_record(&first, first.enqueue_ns + 500, first.enqueue_ns + 900);
    commwatch_op_end(&second, COMMWATCH_NOW);
    pause_writer();
}

TEST(a_queued_operation_shows_each_stage_and_keeps_its_number_and_step)
{
    static const struct {
        int64_t started, completed, waited_ns, flags[2];
    } stages[] = {
        {0, 0, 0, {CW_NOT_STARTED, CW_NOT_STARTED}},
        {1, 0, 700, {CW_NULL, CW_NOT_STARTED}},
        {2, 2, 500, {CW_NULL, CW_UNTIMED | CW_END_UNOBSERVED}},
    };
    pid_t pid = start_writer(go_through_the_queue);
    cw_ring_reader *reader = open_ring(0);
    int64_t moved_ns = CW_NULL;
    for (size_t i = 0; i < CW_COUNT(stages); i++) {
        cw_records got = look(reader);
        const cw_progress *counts = last(&got, CW_PROGRESS);
        assert_true(counts->enqueued == 2 && counts->started == stages[i].started &&
                    counts->completed == stages[i].completed);
        assert_int_equal(COUNT(&got, CW_OP), 2);
        CW_EACH (const cw_op, op, &got.of[CW_OP]) {
            assert_true(op->step == 3 && op->seq == op->order);
            assert_int_equal(op->flags, stages[i].flags[op->seq]);
            assert_int_equal(op->start_ns - op->enqueue_ns, op->seq ? 0 : stages[i].waited_ns);
            assert_int_equal(op->end_ns != CW_NULL, counts->completed != 0);
        }
        assert_true(heartbeat(&got)->moved_ns > moved_ns);
        moved_ns = heartbeat(&got)->moved_ns;
        cw_records_free(&got);
    }
    join_writer(pid);
    cw_ring_reader_close(reader);
}

static void send_for_self_and_another(void)
{
    commwatch_op op = make_op(open_group(init_rank(), "g"), COMMWATCH_ALL_REDUCE, 0, 8);
    commwatch_op_record(&op, 1000, 9000);
    commwatch_traffic traffic = {.size = sizeof traffic,
                                 .peer = 2,
                                 .bytes = 64,
                                 .pieces = 4,
                                 .transit_ns = 30,
                                 .wait_ns = 5};
    commwatch_op_traffic(&op, &traffic);
    traffic.flags = COMMWATCH_HAS_SENDER;
    traffic.sender = 1;
    traffic.start_ns = 2000;
    traffic.wait_ns = COMMWATCH_UNKNOWN;
    commwatch_op foreign = {.size = sizeof op, .group = op.group, .type = op.type, .seq = 17};
    commwatch_op_traffic(&foreign, &traffic);
}

TEST(totals_are_tasks_of_the_rank_that_sent)
{
    static const int64_t expected[][8] = {
        {5, 0, 7, CW_TASK_TRANSFER, 64, 4, 0, 30},
        {5, 0, 7, CW_TASK_WAIT, CW_NULL, CW_NULL, 0, 5},
        {1, 17, 7, CW_TASK_TRANSFER, 64, 4, 1000, 30},
    };
    cw_records got = records_of(send_for_self_and_another);
    assert_int_equal(COUNT(&got, CW_TASK), CW_COUNT(expected));
    for (size_t i = 0; i < CW_COUNT(expected); i++) {
        const cw_task *t = CW_AT(&got.of[CW_TASK], cw_task, i);
        int64_t offset_ns = t->start_ns - OP(&got, 0)->start_ns, time_ns = t->end_ns - t->start_ns;
        int64_t found[] = {t->rank,  t->seq,   t->peer,   t->kind,
                           t->bytes, t->count, offset_ns, time_ns};
        assert_memory_equal(found, expected[i], sizeof found);
        assert_int_equal(t->flags, CW_TOTAL);
    }
    cw_records_free(&got);
}

static void note(commwatch_rank *rank, const char *subject, const char *text)
{
    commwatch_note(rank, commwatch_name_of(subject), commwatch_name_of(text));
}

static void remark_and_take_back(void)
{
    commwatch_rank *rank = init_rank();
    note(rank, "steps", "none yet");
    note(rank, "a=b", "two\nlines");
    commwatch_stack(rank, "f (a.py:1)\n");
    pause_writer();
    note(rank, "steps", NULL);
    note(rank, "a=b", "one");
    commwatch_stack(rank, NULL);
    pause_writer();
}

TEST(notes_and_the_stack_hold_until_they_are_replaced)
{
    static const char *const expected[][2] = {{"steps=none yet\na b=two lines\n", "f (a.py:1)\n"},
                                              {"a b=one\n", ""}};
    pid_t pid = start_writer(remark_and_take_back);
    cw_ring_reader *reader = open_ring(0);
    int64_t revision = CW_NULL;
    for (size_t i = 0; i < CW_COUNT(expected); i++) {
        cw_records got = look(reader);
        const cw_process *process = last(&got, CW_PROCESS);
        assert_string_equal(text_of(&got, process->notes), expected[i][0]);
        assert_string_equal(text_of(&got, heartbeat(&got)->stack), expected[i][1]);
        assert_true(process->revision > revision);
        revision = process->revision;
        cw_records_free(&got);
    }
    join_writer(pid);
    cw_ring_reader_close(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RING_TEST(two_collectors_make_one_rank_and_each_group_keeps_its_origin),
        RING_TEST(a_guess_yields_to_a_launcher_unless_that_counts_something_else),
        RING_TEST(a_rank_has_exited_when_no_collector_uses_it),
        RING_TEST(a_plugins_goodbye_does_not_hide_a_failure),
        RING_TEST(a_queued_operation_shows_each_stage_and_keeps_its_number_and_step),
        RING_TEST(totals_are_tasks_of_the_rank_that_sent),
        RING_TEST(notes_and_the_stack_hold_until_they_are_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
