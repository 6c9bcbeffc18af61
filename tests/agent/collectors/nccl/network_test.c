/* Bytes, transit and waits from the steps of NCCL's proxy. */
#include <sys/mman.h>

#include "tests/agent/collectors/nccl/scene.h"

#define STALE 999 /* The size in a state that has none. */

static void *ready_step(void *proxy_op)
{
    void *step = host_start_step(context, proxy_op);
    host_state(step, HOST_SEND_GPU_WAIT, STALE);
    host_state(step, HOST_SEND_PEER_WAIT, STALE);
    return step;
}

/* Waits 1 ms for the peer, and then takes 2 ms for 4,000 bytes. */
static void send_one_step(void *sender, void *task, int pid, int peer)
{
    void *proxy_op = host_start_proxy_op(sender, task, pid, peer, true);
    void *step = ready_step(proxy_op);
    pass(MS);
    host_state(step, HOST_SEND_WAIT, 4000);
    pass(2 * MS);
    host_stop(step);
    host_stop(proxy_op);
}

/* The only one of that kind for that peer. */
static const cw_task *task_for(const cw_records *records, int64_t kind, int64_t peer)
{
    const cw_task *found = NULL;
    CW_EACH (const cw_task, task, &records->of[CW_TASK]) {
        bool fits = task->kind == kind && task->peer == peer;
        assert_false(fits && found);
        found = fits ? task : found;
    }
    assert_non_null(found);
    return found;
}

static int64_t length_of(const cw_task *task)
{
    return cw_minus(task->end_ns, task->start_ns);
}

/* To peer 2, in ms:  0   1   2   3   4   5   6   7   8   9
 *   channel 0            wait----transit-----
 *   channel 1                wait--------transit-    w---t---      and then one step to peer 3. */
static void overlap_steps(void)
{
    open_scene();
    void *channel, *proxy_ops[2];
    host_task task = all_reduce(5, 1);
    issue(&task, 1);
    start_channels(&task, 0, 1, &channel);
    for (int i = 0; i < 2; i++)
        proxy_ops[i] = host_start_proxy_op(context, task.handle, getpid(), 2, true);
    pass(MS);
    void *first = ready_step(proxy_ops[0]);
    pass(MS);
    host_state(first, HOST_SEND_PEER_WAIT, STALE);
    void *second = ready_step(proxy_ops[1]);
    pass(MS);
    host_state(first, HOST_SEND_WAIT, 100);
    pass(2 * MS);
    host_state(second, HOST_SEND_WAIT, 20);
    pass(MS);
    host_stop(first);
    host_stop(proxy_ops[0]);
    pass(MS);
    host_stop(second);
    pass(MS);
    void *third = ready_step(proxy_ops[1]);
    pass(MS);
    host_state(third, HOST_SEND_WAIT, 3);
    pass(MS);
    host_stop(third);
    host_stop(proxy_ops[1]);
    stop_channels(&channel, 1);
    send_one_step(context, task.handle, getpid(), 3);
    virtual_time_sweep(2);
}

TEST(steps_are_summed_for_each_peer_as_a_union)
{
    cw_records records = records_of(overlap_steps);
    assert_int_equal(COUNT(&records, CW_TASK), 4);
    const cw_task *sent = task_for(&records, CW_TASK_TRANSFER, 2);
    assert_true(sent->seq == 5 && sent->bytes == 123 && sent->count == 3);
    assert_int_equal(length_of(sent), 5 * MS);
    assert_int_equal(length_of(task_for(&records, CW_TASK_WAIT, 2)), 3 * MS);
    assert_int_equal(length_of(task_for(&records, CW_TASK_TRANSFER, 3)), 2 * MS);
    CW_EACH (const cw_task, task, &records.of[CW_TASK])
        assert_in_range(task->start_ns, OP(&records, 0)->start_ns, OP(&records, 0)->end_ns);
    assert_int_equal(lost(&records, NULL), 0);
    cw_records_free(&records);
}

/* A receive whose post is retried starts again and again. CollNet's proxy op never stops. */
static void receive(void)
{
    open_scene();
    host_task task = all_reduce(0, 1);
    issue(&task, 1);
    void *proxy_op = host_start_proxy_op(context, task.handle, getpid(), 0, false), *step = NULL;
    CHECK(proxy_op);
    for (int i = 0; i < 100000; i++)
        step = host_start_step(context, proxy_op);
    for (int state = HOST_RECV_WAIT; state <= HOST_RECV_GPU_WAIT; state++)
        host_state(step, state, 4000);
    host_stop(step);
    send_one_step(context, task.handle, getpid(), 2);
    run_channels(&task, 1, 5 * MS);
    virtual_time_sweep(2);
}

TEST(receives_add_nothing_and_hold_nothing_up)
{
    cw_records records = records_of(receive);
    assert_int_equal(COUNT(&records, CW_TASK), 2);
    assert_int_equal(task_for(&records, CW_TASK_TRANSFER, 2)->bytes, 4000);
    cw_records_free(&records);
}

static void lose_the_stops(void)
{
    open_scene();
    host_task task = all_reduce(0, 1);
    issue(&task, 1);
    void *proxy_op = host_start_proxy_op(context, task.handle, getpid(), 2, true);
    host_state(ready_step(proxy_op), HOST_SEND_WAIT, 700);
    run_channels(&task, 1, 5 * MS);
    virtual_time_sweep(30);
}

TEST(a_step_that_never_stops_gives_bytes_and_no_time)
{
    cw_records records = records_of(lose_the_stops);
    assert_int_equal(task_for(&records, CW_TASK_TRANSFER, 2)->bytes, 700);
    assert_int_equal(task_for(&records, CW_TASK_TRANSFER, 2)->end_ns, CW_NULL);
    assert_int_equal(lost(&records, NULL), 1);
    cw_records_free(&records);
}

static void send_much(void)
{
    open_scene();
    for (int i = 0; i < 3000; i++) {
        host_task task = message("Send", 2, 1);
        issue(&task, 1);
        void *channel;
        start_channels(&task, 0, 1, &channel);
        send_one_step(context, task.handle, getpid(), 2);
        stop_channels(&channel, 1);
    }
    host_finalize(context);
}

TEST(traffic_is_reported_before_its_slot_is_used_again)
{
    const char *const events[] = {"kernels,network", "network"};
    for (size_t i = 0; i < CW_COUNT(events); i++) {
        setenv("COMMWATCH_NCCL_EVENTS", events[i], 1);
        cw_records records = records_of(send_much);
        int64_t bytes = 0, numbers = 0;
        CW_EACH (const cw_task, task, &records.of[CW_TASK]) {
            bytes += cw_or(task->bytes, 0);
            numbers += task->kind == CW_TASK_TRANSFER ? task->seq : 0;
        }
        assert_int_equal(bytes, 3000 * 4000);
        assert_int_equal(numbers, 3000 * 2999 / 2);
        cw_records_free(&records);
    }
}

static struct {
    void *context, *task;
    int pid;
} * neighbour;

static void launch_as_neighbour(void)
{
    setenv("RANK", "11", 1);
    open_scene();
    host_task task = all_reduce(77, 1);
    issue(&task, 1);
    neighbour->context = context;
    neighbour->task = task.handle;
    neighbour->pid = getpid();
}

/* Containers can give two processes one pid, and another plugin's handles are pointers. */
static void send_for_the_neighbour(void)
{
    setenv("RANK", "12", 1);
    open_scene();
    host_task own = all_reduce(77, 1);
    issue(&own, 1);
    send_one_step(neighbour->context, neighbour->task, neighbour->pid, 3);
    send_one_step(neighbour->context, neighbour->task, getpid(), 3);
    send_one_step(&own, &own, neighbour->pid, 3);
    send_one_step(context, own.handle, neighbour->pid, 3);
    run_channels(&own, 1, MS);
    virtual_time_sweep(2);
}

static cw_records records_beside_the_neighbour(void (*body)(void))
{
    neighbour =
        mmap(NULL, sizeof *neighbour, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    cw_records records = records_of(launch_as_neighbour);
    cw_records_free(&records);
    records = records_of(body);
    munmap(neighbour, sizeof *neighbour);
    return records;
}

TEST(what_is_sent_for_a_neighbour_is_the_neighbours)
{
    cw_records records = records_beside_the_neighbour(send_for_the_neighbour);
    const cw_task *sent = task_for(&records, CW_TASK_TRANSFER, 3);
    assert_true(sent->rank == 11 && sent->seq == 77 && sent->bytes == 8000);
    assert_int_equal(length_of(sent), 4 * MS);
    assert_string_equal(text_of(&records, sent->type), "all_reduce");
    assert_int_equal(OP(&records, 0)->rank, 12);
    cw_records_free(&records);
}

static void send_under_damaged_contexts(void)
{
    setenv("RANK", "12", 1);
    open_scene();
    for (int bit = 0; bit < 64; bit++) {
        uintptr_t flip = (uintptr_t)1 << bit;
        send_one_step((void *)((uintptr_t)neighbour->context ^ flip), neighbour->task,
                      neighbour->pid, 3);
        send_one_step((void *)((uintptr_t)context ^ flip), neighbour->task, neighbour->pid, 3);
    }
    virtual_time_sweep(2);
}

TEST(a_damaged_context_blames_no_other_rank)
{
    cw_records records = records_beside_the_neighbour(send_under_damaged_contexts);
    CW_EACH (const cw_task, task, &records.of[CW_TASK])
        assert_int_equal(task->rank, 11);
    assert_int_equal(lost(&records, "invalid record"), 0);
    cw_records_free(&records);
}

TEST(the_link_follows_the_choice_of_network)
{
    const char *const cases[][2] = {{"Socket", "tcp"}, {"IB", "rdma"}, {"AWS Libfabric", "rdma"}};
    for (size_t i = 0; i < CW_COUNT(cases); i++) {
        setenv("NCCL_NET", cases[i][0], 1);
        cw_records records = records_of(receive);
        const cw_task *sent = task_for(&records, CW_TASK_TRANSFER, 2);
        assert_string_equal(text_of(&records, sent->link), cases[i][1]);
        cw_records_free(&records);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RING_TEST(steps_are_summed_for_each_peer_as_a_union),
        RING_TEST(receives_add_nothing_and_hold_nothing_up),
        RING_TEST(a_step_that_never_stops_gives_bytes_and_no_time),
        RING_TEST(traffic_is_reported_before_its_slot_is_used_again),
        RING_TEST(what_is_sent_for_a_neighbour_is_the_neighbours),
        RING_TEST(a_damaged_context_blames_no_other_rank),
        RING_TEST(the_link_follows_the_choice_of_network),
    };
    return run_for_each_interface(tests, CW_COUNT(tests));
}
