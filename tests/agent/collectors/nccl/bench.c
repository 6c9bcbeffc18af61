/* CPU time in the NCCL plugin, with the little that the host adds. Takes the plugin's path. */
#include "tests/agent/collectors/bench.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "tests/agent/collectors/nccl/host.h"

enum {
    CHANNELS = 16,
    STEPS = 32,
};

static void *context;
static int pid;
static host_task task = {"AllReduce", "ncclBfloat16", "RING", .count = 1 << 20};

static uint64_t gpu_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Reading the stand-in for the GPU's timer counts against the plugin. */
static void run_collective(int channel_count)
{
    void *channels[CHANNELS];
    task.channels = channel_count;
    host_call(context, &task, 1);
    host_launch(context, &task, 1);
    uint64_t stamp = gpu_now();
    for (int i = 0; i < channel_count; i++)
        channels[i] = host_start_channel(context, task.handle, i, stamp - 200 + (uint64_t)i);
    for (int i = 0; i < channel_count; i++)
        host_stop_channel(channels[i], stamp - 100 + (uint64_t)i);
    task.seq++;
}

static void wide_collectives(void)
{
    for (int i = 0; i < BENCH_BATCH; i++)
        run_collective(CHANNELS);
}

static void narrow_collectives(void)
{
    for (int i = 0; i < BENCH_BATCH; i++)
        run_collective(1);
}

static void network_steps(void)
{
    for (int done = 0; done < BENCH_BATCH; done += STEPS) {
        run_collective(1);
        void *proxy_op = host_start_proxy_op(context, task.handle, pid, 1, true);
        for (int i = 0; i < STEPS; i++) {
            void *step = host_start_step(context, proxy_op);
            host_state(step, HOST_SEND_GPU_WAIT, 0);
            host_state(step, HOST_SEND_PEER_WAIT, 0);
            host_state(step, HOST_SEND_WAIT, 1 << 19);
            host_stop(step);
        }
        host_stop(proxy_op);
    }
}

int main(int count, char **arguments)
{
    if (count != 2) {
        fprintf(stderr, "usage: %s PLUGIN\n", arguments[0]);
        return 2;
    }
    bench_start();
    pid = getpid();
    host_load(arguments[1], 4);
    context = host_init(4, 8, 0, NULL);
    bench_measure("NCCL v4, collective on 16 channels", wide_collectives);
    host_load(arguments[1], 5);
    context = host_init(5, 8, 0, NULL);
    bench_measure("NCCL v5, collective on 16 channels", wide_collectives);
    bench_measure("NCCL v5, collective on 1 channel", narrow_collectives);
    bench_measure("NCCL v5, step of a send over the network", network_steps);
    return bench_finish();
}
