/* The ring under overflow, threads, fork and sudden death, and where it cannot be made. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/memory.h"
#include "tests/agent/collectors/rings.h"

enum {
    THREADS = 4,
    OPS_PER_THREAD = 20000,
};

static void overflow(void)
{
    commwatch_rank *rank = init_rank();
    commwatch_group *group = open_group(rank, "early");
    commwatch_step_begin(rank, 3);
    for (int i = 0; i < 100; i++)
        run_op(group, COMMWATCH_ALL_REDUCE, 0, i);
    commwatch_op hung = make_op(open_group(rank, "late"), commwatch_name_of("late_type"), 0, 9);
    commwatch_op_begin(&hung, COMMWATCH_NOW);
    pause_writer();
    run_op(group, COMMWATCH_ALL_REDUCE, 0, 100);
    pause_writer();
}

TEST(a_full_ring_drops_and_counts_but_keeps_its_state)
{
    setenv("COMMWATCH_RING_SIZE", "4K", 1);
    pid_t pid = start_writer(overflow);
    cw_ring_reader *reader = open_ring(0);
    cw_records got = {0};
    assert_true(cw_ring_reader_alive(reader) && cw_ring_reader_fullness(reader) == 1);
    cw_ring_reader_snapshot(reader, &got);
    assert_int_equal(lost(&got, "ring full"), 100 - 4096 / 128);
    assert_true(heartbeat(&got)->liveness == CW_ALIVE && heartbeat(&got)->step == 3);
    assert_int_equal(COUNT(&got, CW_OP), 1);
    assert_true(OP(&got, 0)->end_ns == CW_NULL && OP(&got, 0)->position == CW_NULL);
    assert_true(OP(&got, 0)->start_ns <= heartbeat(&got)->start_ns);
    assert_string_equal(text_of(&got, OP(&got, 0)->type), "late_type");
    const cw_progress *progress = got.of[CW_PROGRESS].items;
    assert_true(progress[1].started == 100 && progress[1].completed == 100);
    assert_true(progress[2].started == 1 && progress[2].completed == 0);
    int64_t last_alive_ns = heartbeat(&got)->start_ns;

    /* The next agent goes on from the tail, and gets the definitions again. */
    cw_records_clear(&got);
    assert_int_equal(cw_ring_reader_read(reader, 0, 10, &got).end, 10);
    cw_ring_reader_advance(reader, 8);
    cw_ring_reader_advance(reader, 2);
    cw_ring_reader_close(reader);
    reader = open_ring(0);
    assert_int_equal(cw_ring_reader_tail(reader), 8);
    resume_writer();
    drain(reader, &got);
    assert_memory_equal(OP(&got, 8), OP(&got, 10), sizeof(cw_op));
    assert_int_equal(COUNT(&got, CW_OP), 10 + 24 + 1);
    assert_true(OP(&got, 34)->position == 32 && OP(&got, 34)->seq == 100);
    assert_int_equal(COUNT(&got, CW_MEMBER), 2);

    kill_writer(pid);
    cw_records_clear(&got);
    assert_false(cw_ring_reader_alive(reader));
    cw_ring_reader_definitions(reader, &got);
    assert_int_equal(cw_records_count(&got), 0);
    cw_ring_reader_final(reader, &got);
    assert_true(heartbeat(&got)->liveness == CW_DIED && heartbeat(&got)->start_ns > last_alive_ns);
    assert_int_equal(OP(&got, 0)->bytes, 9);
    cw_ring_reader_close(reader);
    cw_records_free(&got);
}

static void *write_from_thread(void *group)
{
    for (int64_t i = 0; i < OPS_PER_THREAD; i++) {
        commwatch_op op = make_op(group, COMMWATCH_ALL_REDUCE, 0, 0);
        commwatch_op_begin(&op, COMMWATCH_NOW);
        op.bytes = op.seq * 3;
        op.stream = ~op.seq;
        commwatch_op_end(&op, COMMWATCH_NOW);
        if (i % 2000 == 0)
            sched_yield();
    }
    return NULL;
}

static void write_from_threads(void)
{
    commwatch_group *group = open_group(init_rank(), "g");
    pause_writer();
    do {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            CHECK(pthread_create(&threads[i], NULL, write_from_thread, group) == 0);
        for (int i = 0; i < THREADS; i++)
            pthread_join(threads[i], NULL);
    } while (getenv("FOR_EVER"));
}

static void assert_whole(const cw_records *records)
{
    CW_EACH (cw_op, op, &records->of[CW_OP]) {
        if (op->end_ns != CW_NULL)
            assert_true(op->bytes == op->seq * 3 && op->stream == ~op->seq);
    }
}

TEST(threads_lose_nothing_uncounted_and_tear_nothing)
{
    setenv("COMMWATCH_RING_SIZE", "1M", 1);
    pid_t pid = start_writer(write_from_threads);
    cw_ring_reader *reader = open_ring(0);
    cw_records got = {0};
    release_writer();
    for (bool alive = true; alive;) {
        alive = cw_ring_reader_alive(reader);
        drain(reader, &got);
    }
    join_writer(pid);
    cw_ring_reader_final(reader, &got);
    assert_int_equal(COUNT(&got, CW_OP) + lost(&got, "ring full"), THREADS * OPS_PER_THREAD);
    assert_int_equal(lost(&got, NULL), lost(&got, "ring full"));
    assert_whole(&got);
    static bool seen[THREADS * OPS_PER_THREAD];
    for (size_t i = 0; i < COUNT(&got, CW_OP); i++) {
        assert_int_equal(OP(&got, i)->position, i);
        assert_false(seen[OP(&got, i)->seq]);
        seen[OP(&got, i)->seq] = true;
    }
    cw_ring_reader_close(reader);
    cw_records_free(&got);
}

TEST(a_killed_writer_leaves_every_position_accounted_for)
{
    setenv("COMMWATCH_RING_SIZE", "2M", 1);
    setenv("FOR_EVER", "1", 1);
    for (int round = 0; round < 10; round++) {
        pid_t pid = start_writer(write_from_threads);
        cw_ring_reader *reader = open_ring(0);
        cw_records got = {0};
        release_writer();
        while (COUNT(&got, CW_OP) < 20000)
            drain(reader, &got);
        kill_writer(pid);
        drain(reader, &got);
        size_t finished = COUNT(&got, CW_OP);
        cw_ring_reader_final(reader, &got);
        assert_whole(&got);
        assert_int_equal(finished + lost(&got, "unfinished record"), cw_ring_reader_tail(reader));
        assert_true(cw_ring_reader_fullness(reader) == 0);
        assert_in_range(COUNT(&got, CW_OP) - finished, 0, THREADS);
        cw_ring_reader_close(reader);
        cw_records_free(&got);
        unlink(ring_path(0));
    }
}

static void in_child(void (*body)(commwatch_rank *, commwatch_group *), commwatch_rank *rank,
                     commwatch_group *group)
{
    int status;
    pid_t pid = fork();
    if (pid == 0) {
        body(rank, group);
        _exit(0);
    }
    CHECK(waitpid(pid, &status, 0) == pid && status == 0);
}

static void use_inherited(commwatch_rank *rank, commwatch_group *group)
{
    run_op(group, COMMWATCH_ALL_REDUCE, 0, 666);
    run_op(open_group(rank, "child"), COMMWATCH_ALL_REDUCE, 0, 666);
    commwatch_group_describe(group, "tp", "child", NULL);
    commwatch_group_close(group);
    commwatch_step_begin(rank, 666);
    commwatch_finish(rank);
}

static void start_own(commwatch_rank *rank, commwatch_group *group)
{
    commwatch_rank *own = init_rank();
    CHECK(own && own != rank);
    run_op(open_group(own, "own"), commwatch_name_of("from_parent"), 0, 2);
    use_inherited(rank, group);
}

static void write_and_fork(void)
{
    commwatch_rank *rank = init_rank();
    commwatch_group *group = open_group(rank, "g");
    run_op(group, commwatch_name_of("from_parent"), 0, 1);
    in_child(use_inherited, rank, group);
    in_child(start_own, rank, group);
    run_op(group, COMMWATCH_ALL_REDUCE, 0, 1);
    pause_writer();
}

TEST(a_child_leaves_its_parents_ring_alone_and_may_have_its_own)
{
    pid_t pid = start_writer(write_and_fork);
    assert_int_equal(count_rings(), 2);
    size_t parents = 0;
    for (size_t i = 0; i < 2; i++) {
        cw_ring_reader *reader = open_ring(i);
        cw_records got = {0};
        drain(reader, &got);
        cw_ring_reader_snapshot(reader, &got);
        bool is_parent = CW_AT(&got.of[CW_PROCESS], cw_process, 0)->pid == pid;
        parents += is_parent;
        assert_int_equal(cw_ring_reader_alive(reader), is_parent);
        assert_int_equal(COUNT(&got, CW_MEMBER), 1);
        assert_int_equal(COUNT(&got, CW_OP), is_parent ? 2 : 1);
        assert_int_equal(OP(&got, COUNT(&got, CW_OP) - 1)->seq, is_parent ? 1 : 0);
        assert_string_equal(text_of(&got, OP(&got, 0)->type), "from_parent");
        assert_true(heartbeat(&got)->liveness != CW_EXITED && heartbeat(&got)->step == CW_NULL);
        assert_int_equal(lost(&got, NULL), 0);
        cw_ring_reader_close(reader);
        cw_records_free(&got);
    }
    assert_int_equal(parents, 1);
    kill_writer(pid);
}

/* Any call but these kills the process. A virtual machine may have no clock without a call. */
static void forbid_system_calls(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {CW_COUNT(rules), rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void write_without_system_calls(void)
{
    commwatch_rank *rank = init_rank();
    commwatch_group *group = open_group(rank, "g");
    commwatch_counter_options options = {.size = sizeof options, .name = "n"};
    commwatch_counter *counter = commwatch_counter_open(rank, &options);
    forbid_system_calls();
    for (int i = 0; i < 1000; i++) {
        commwatch_counter_add(counter, i);
        commwatch_counter_set(counter, i, i, i, COMMWATCH_NOW);
        commwatch_step_begin(rank, i);
        run_op(group, i % 2 ? COMMWATCH_SEND : COMMWATCH_ALL_REDUCE, 0, i);
        commwatch_compute(rank, 0, 0, COMMWATCH_NOW, COMMWATCH_NOW);
    }
    commwatch_finish(rank);
}

TEST(recording_makes_no_system_call)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip(); /* The sanitizer makes its own. */
#endif
    setenv("COMMWATCH_RING_SIZE", "256K", 1);
    cw_records got = records_of(write_without_system_calls);
    assert_int_equal(lost(&got, "ring full"), 3000 - 2048);
    cw_records_free(&got);
}

static void expect_off(void)
{
    errno = EDOM;
    commwatch_rank *rank = init_rank();
    CHECK(!rank && errno == EDOM);
    use_inherited(rank, open_group(rank, "g"));
}

static void expect_off_under_a_size_limit(void)
{
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){65536, 65536}) == 0);
    expect_off();
}

TEST(where_no_ring_can_be_made_the_calls_do_nothing)
{
    run_writer(expect_off_under_a_size_limit);
    setenv("COMMWATCH_DISABLE", "1", 1);
    run_writer(expect_off);
    assert_int_equal(count_rings(), 0);
    setenv("COMMWATCH_DISABLE", "0", 1);
    setenv("COMMWATCH_RINGS", "/dev/null/rings", 1);
    run_writer(expect_off);
}

static void write_with_output_closed(void)
{
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    run_op(open_group(init_rank(), "g"), COMMWATCH_BARRIER, 0, 0);
    CHECK(write(STDOUT_FILENO, "a line of the job's", 19) < 0);
}

TEST(the_ring_never_takes_a_standard_descriptor)
{
    cw_records got = records_of(write_with_output_closed);
    assert_int_equal(COUNT(&got, CW_OP), 1);
    cw_records_free(&got);
}

static void only_init(void)
{
    CHECK(init_rank());
}

TEST(sizes_are_rounded_down_and_the_file_is_private)
{
    static const struct {
        const char *text;
        uint64_t slots;
    } sizes[] = {{"1", 8}, {"0", 8}, {"5000", 32}, {"64k", 512}, {"3M", 16384}};
    for (size_t i = 0; i < CW_COUNT(sizes); i++) {
        struct stat status;
        setenv("COMMWATCH_RING_SIZE", sizes[i].text, 1);
        run_writer(only_init);
        assert_int_equal(stat(ring_path(0), &status), 0);
        assert_int_equal(status.st_size, cw_ring_file_size(0) + 128 * sizes[i].slots);
        assert_int_equal(status.st_mode & 0777, 0600);
        unlink(ring_path(0));
    }
}

/* One file under many names stands for many rings that no agent has removed. */
TEST(rings_that_nobody_removes_stop_at_a_budget)
{
    run_writer(only_init);
    char *first = cw_strdup(ring_path(0));
    struct stat status;
    assert_int_equal(stat(first, &status), 0);
    size_t names = (UINT64_C(4) << 30) / (size_t)status.st_size + 1;
    for (size_t i = 1; i < names; i++) {
        char *path = cw_format("%s/%zu.ring", cw_rings_folder(), i);
        assert_int_equal(link(first, path), 0);
        free(path);
    }
    run_writer(expect_off);
    assert_int_equal(count_rings(), names);
    free(first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RING_TEST(a_full_ring_drops_and_counts_but_keeps_its_state),
        RING_TEST(threads_lose_nothing_uncounted_and_tear_nothing),
        RING_TEST(a_killed_writer_leaves_every_position_accounted_for),
        RING_TEST(a_child_leaves_its_parents_ring_alone_and_may_have_its_own),
        RING_TEST(recording_makes_no_system_call),
        RING_TEST(where_no_ring_can_be_made_the_calls_do_nothing),
        RING_TEST(the_ring_never_takes_a_standard_descriptor),
        RING_TEST(sizes_are_rounded_down_and_the_file_is_private),
        RING_TEST(rings_that_nobody_removes_stop_at_a_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
