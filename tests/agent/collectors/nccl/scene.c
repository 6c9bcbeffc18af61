#include "tests/agent/collectors/nccl/scene.h"

#define GPU_EPOCH UINT64_C(1770891907000000000)

int interface;
void *context;

#ifdef __SANITIZE_THREAD__
/* By default each writer would wait a second at its end for the thread that sweeps. */
const char *__tsan_default_options(void);
const char *__tsan_default_options(void)
{
    return "atexit_sleep_ms=0";
}
#endif

void open_scene(void)
{
    virtual_time_set(virtual_time_now());
    host_load(HOST_PLUGIN, interface);
    context = host_init(SCENE_ID, 4, 1, "tensor");
}

void pass(int64_t ns)
{
    virtual_time_set(virtual_time_now() + ns);
}

uint64_t gpu_now(void)
{
    return GPU_EPOCH + (uint64_t)virtual_time_now();
}

host_task all_reduce(uint64_t seq, int channels)
{
    return (host_task){"AllReduce", "ncclFloat32", "RING", seq, 1024, .channels = channels};
}

host_task message(const char *function, int peer, int channels)
{
    return (host_task){function, "ncclFloat32", .count = 1024, .peer = peer, .channels = channels};
}

void issue(host_task *tasks, int count)
{
    host_call(context, tasks, count);
    host_launch(context, tasks, count);
}

void start_channels(const host_task *task, int first, int count, void **handles)
{
    for (int i = 0; i < count; i++)
        handles[i] = host_start_channel(context, task->handle, first + i, gpu_now());
}

void stop_channels(void **handles, int count)
{
    for (int i = 0; i < count; i++)
        host_stop_channel(handles[i], gpu_now());
}

void run_channels(const host_task *task, int count, int64_t length_ns)
{
    void *handles[256];
    start_channels(task, 0, count, handles);
    pass(length_ns);
    stop_channels(handles, count);
}

void run_task(host_task task, int64_t length_ns)
{
    issue(&task, 1);
    run_channels(&task, task.channels, length_ns);
    pass(MS);
}

cw_records look(cw_ring_reader *reader)
{
    cw_records records = {0};
    drain(reader, &records);
    cw_ring_reader_snapshot(reader, &records);
    return records;
}

const cw_op *op_numbered(const cw_records *records, int64_t seq)
{
    const cw_op *found = NULL;
    CW_EACH (const cw_op, op, &records->of[CW_OP]) {
        assert_true(op->seq != seq || !found);
        found = op->seq == seq ? op : found;
    }
    return found;
}

int run_for_each_interface(const struct CMUnitTest *tests, size_t count)
{
    int failures = 0;
    for (interface = 4; interface <= 5; interface++)
        failures += _cmocka_run_group_tests(interface == 4 ? "v4" : "v5", tests, count, NULL, NULL);
    return failures;
}
