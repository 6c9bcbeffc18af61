/* The plugin in real time, under many threads and under events in any order. These are for the
 * sanitizers above all. */
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/agent/collectors/nccl/scene.h"

enum {
    RANKS = 4,
    OPERATIONS = 1500,
    CHANNELS = 4,
    HANDLES = 64,
    CALLS = 40000,
};

/* One rank, with the three threads that NCCL 2.31 has for it. */
typedef struct {
    int rank;
    void *context;
    host_task tasks[OPERATIONS];
    _Atomic int launched, sent;
} member;

static pthread_barrier_t all_joined;

static void wait_for(const _Atomic int *count, int index)
{
    while (*count <= index)
        sched_yield();
}

static void *drive_proxy(void *argument)
{
    member *self = argument;
    for (int i = 0; i < OPERATIONS; i++, self->sent++) {
        wait_for(&self->launched, i);
        void *proxy_op = host_start_proxy_op(self->context, self->tasks[i].handle, getpid(),
                                             (self->rank + 1) % RANKS, true);
        void *step = host_start_step(self->context, proxy_op);
        host_state(step, HOST_SEND_PEER_WAIT, 0);
        host_state(step, HOST_SEND_WAIT, 10);
        host_stop(step);
        host_stop(proxy_op);
    }
    return NULL;
}

/* Each GPU's clock is 10 s from the next. */
static void *drive_channels(void *argument)
{
    member *self = argument;
    uint64_t offset = (uint64_t)self->rank * 10000 * MS;
    for (int i = 0; i < OPERATIONS; i++) {
        wait_for(&self->launched, i);
        uint64_t start = gpu_now() + offset;
        void *channels[CHANNELS];
        for (int c = 0; c < CHANNELS; c++)
            channels[c] = host_start_channel(self->context, self->tasks[i].handle, c, start);
        wait_for(&self->sent, i);
        for (int c = 0; c < CHANNELS; c++)
            host_stop_channel(channels[c], start + 32);
    }
    return NULL;
}

static void *drive_rank(void *argument)
{
    member *self = argument;
    self->context = host_init(SCENE_ID, RANKS, self->rank, NULL);
    pthread_barrier_wait(&all_joined);
    pthread_t proxy, poller;
    pthread_create(&proxy, NULL, drive_proxy, self);
    pthread_create(&poller, NULL, drive_channels, self);
    for (int i = 0; i < OPERATIONS; i++, self->launched++) {
        self->tasks[i] = all_reduce((uint64_t)i, CHANNELS);
        host_call(self->context, &self->tasks[i], 1);
        host_launch(self->context, &self->tasks[i], 1);
        if (i % 100 == 0)
            host_finalize(host_init((uint64_t)i + 1, RANKS, self->rank, NULL));
    }
    pthread_join(proxy, NULL);
    pthread_join(poller, NULL);
    host_finalize(self->context);
    return NULL;
}

static void four_ranks(void)
{
    static member members[RANKS];
    pthread_t threads[RANKS];
    host_load(HOST_PLUGIN, interface);
    pthread_barrier_init(&all_joined, NULL, RANKS);
    for (int i = 0; i < RANKS; i++) {
        members[i].rank = i;
        pthread_create(&threads[i], NULL, drive_rank, &members[i]);
    }
    for (int i = 0; i < RANKS; i++)
        pthread_join(threads[i], NULL);
}

/* A thread that is preempted while it holds an operation may cost another thread an event. */
TEST(ranks_of_one_process_run_on_their_own_threads)
{
    cw_records records = records_of(four_ranks);
    int64_t counts[RANKS] = {0}, exact = 0, bytes = 0;
    CW_EACH (const cw_op, op, &records.of[CW_OP]) {
        counts[op->rank]++;
        exact += cw_op_elapsed_ns(op) == 32;
    }
    CW_EACH (const cw_task, task, &records.of[CW_TASK]) {
        assert_int_equal(task->peer, (task->rank + 1) % RANKS);
        bytes += cw_or(task->bytes, 0);
    }
    for (int i = 0; i < RANKS; i++)
        assert_int_equal(counts[i], OPERATIONS);
    assert_in_range(exact + lost(&records, NULL), RANKS * OPERATIONS, RANKS * OPERATIONS + 20);
    assert_in_range(bytes / 10 + lost(&records, NULL), RANKS * OPERATIONS, RANKS * OPERATIONS + 20);
    assert_true(lost(&records, NULL) <= 20);
    cw_records_free(&records);
}

static void *_Atomic handles[HANDLES];
static void *_Atomic contexts[4];
static uint64_t first_seed;

/* Mostly a handle that was given out, of any kind and age. Else one with a bit changed, or noise.
 */
static void *any_of(void *_Atomic *known, size_t count, uint64_t *seed)
{
    uintptr_t handle = (uintptr_t)known[random_below(seed, count)];
    switch (random_below(seed, 16)) {
    case 0:
        return (void *)(handle ^ UINT64_C(1) << random_below(seed, 64));
    case 1:
        return (void *)(random_below(seed, UINT32_MAX) << 32 | random_below(seed, UINT32_MAX));
    default:
        return (void *)handle;
    }
}

static uint64_t any_stamp(uint64_t *seed)
{
    const uint64_t odd[] = {0, 1, INT64_MAX, UINT64_MAX, UINT64_C(1) << 61, gpu_now() / 10};
    return random_below(seed, 8) ? gpu_now() : odd[random_below(seed, CW_COUNT(odd))];
}

static void *launch_anything(void *owner, uint64_t *seed)
{
    static const char *const functions[] = {"AllReduce", "AllGather", "Send", "Recv", "", NULL};
    host_task task = {
        .function = functions[random_below(seed, CW_COUNT(functions))],
        .dtype = "ncclInt64",
        .seq = any_stamp(seed),
        .count = any_stamp(seed) >> random_below(seed, 64),
        .peer = (int)random_below(seed, 6) - 1,
        .channels = (int)random_below(seed, 3),
    };
    host_call(owner, &task, 1);
    host_launch(owner, &task, 1);
    return task.handle;
}

static void *start_anything(void *owner, void *parent, uint64_t *seed)
{
    switch (random_below(seed, 6)) {
    case 0:
        return launch_anything(owner, seed);
    case 1:
        return host_start_proxy_op(owner, parent, getpid() + (int)random_below(seed, 2),
                                   (int)random_below(seed, 6) - 1, true);
    case 2:
        return host_start_step(owner, parent);
    case 3:
        return host_start_any(owner, (int)random_below(seed, HOST_EVENT_TYPES), parent);
    default:
        return host_start_channel(owner, parent, (int)random_below(seed, 3), any_stamp(seed));
    }
}

static void *call_at_random(void *argument)
{
    static const int states[] = {HOST_KERNEL_CH_STOP, HOST_SEND_PEER_WAIT, HOST_SEND_WAIT};
    uint64_t seed = (uintptr_t)argument;
    for (int i = 0; i < CALLS; i++) {
        void *handle = any_of(handles, HANDLES, &seed);
        uint64_t choice = random_below(&seed, 10);
        if (choice < 4) {
            void *owner = any_of(contexts, CW_COUNT(contexts), &seed);
            if ((handle = start_anything(owner, handle, &seed)))
                handles[random_below(&seed, HANDLES)] = handle;
        } else if (choice < 7) {
            host_state(handle, states[choice - 4], any_stamp(&seed));
        } else if (choice < 8) {
            host_bare_state(handle, (int)random_below(&seed, HOST_STATES));
        } else if (random_below(&seed, 2000)) {
            host_stop(handle);
        } else {
            size_t index = random_below(&seed, CW_COUNT(contexts));
            host_finalize(atomic_exchange(&contexts[index], host_init(seed, 4, 1, NULL)));
        }
    }
    return NULL;
}

static void three_threads_at_random(void)
{
    host_load(HOST_PLUGIN, interface);
    for (size_t i = 0; i < CW_COUNT(contexts); i++)
        contexts[i] = host_init(1 + i / 2, 4, (int)i % 2, NULL);
    pthread_t threads[3];
    for (size_t i = 0; i < CW_COUNT(threads); i++)
        pthread_create(&threads[i], NULL, call_at_random, (void *)(first_seed + i));
    for (size_t i = 0; i < CW_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < CW_COUNT(contexts); i++)
        host_finalize(contexts[i]);

    context = host_init(SCENE_ID, 4, 1, NULL);
    host_task task = {"Reduce", "ncclInt8", .count = 4242, .channels = 1};
    issue(&task, 1);
    uint64_t start = gpu_now();
    host_stop_channel(host_start_channel(context, task.handle, 0, start), start + 64);
}

TEST(no_order_of_events_breaks_it)
{
    for (first_seed = 10; first_seed <= 30; first_seed += 10) {
        cw_records records = records_of(three_threads_at_random);
        int64_t elapsed_ns = 0;
        CW_EACH (const cw_op, op, &records.of[CW_OP])
            elapsed_ns += op->type == cw_symbol_of("reduce") ? cw_op_elapsed_ns(op) : 0;
        assert_true(COUNT(&records, CW_OP) > 1000);
        assert_int_equal(elapsed_ns, 64);
        assert_int_equal(lost(&records, "invalid record"), 0);
        cw_records_free(&records);
    }
}

/* The kernel kills this thread at any call but read, write and exit. Virtual time needs none. */
static void *run_confined(void *finished)
{
    int pid = getpid();
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    for (uint64_t seq = 0; seq < 3000; seq++) {
        host_task task = all_reduce(seq, 16);
        issue(&task, 1);
        void *proxy_op = host_start_proxy_op(context, task.handle, pid, 2, true);
        void *step = host_start_step(context, proxy_op);
        host_state(step, HOST_SEND_WAIT, 10);
        host_stop(step);
        host_stop(proxy_op);
        run_channels(&task, 16 - (int)seq % 2, MS);
    }
    *(bool *)finished = true;
    syscall(SYS_exit, 0);
    return NULL;
}

static void confine(void)
{
    open_scene();
    bool finished = false;
    pthread_t thread;
    pthread_create(&thread, NULL, run_confined, &finished);
    pthread_join(thread, NULL);
    CHECK(finished);
}

TEST(events_make_no_system_call)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip(); /* A sanitizer makes its own. */
#endif
    run_writer(confine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RING_TEST(ranks_of_one_process_run_on_their_own_threads),
        RING_TEST(no_order_of_events_breaks_it),
        RING_TEST(events_make_no_system_call),
    };
    return run_for_each_interface(tests, CW_COUNT(tests));
}
