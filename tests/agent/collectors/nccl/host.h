/* Stands in for NCCL: it loads the plugin as NCCL does and makes the calls that NCCL makes.
 *
 * It shares no declaration with the plugin. Descriptors are put together at NCCL's byte offsets, in
 * garbage. As in NCCL, an event outside the mask is not started, and one without a handle has no
 * states and no stop. A call that fails, or that leaves its handle unwritten, ends the process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HOST_PLUGIN "agent/collectors/nccl/libnccl-profiler-commwatch.so" /* In a test's files. */

enum { /* Events, by their bit. */
    HOST_GROUP,
    HOST_COLL,
    HOST_P2P,
    HOST_PROXY_OP,
    HOST_PROXY_STEP,
    HOST_PROXY_CTRL,
    HOST_KERNEL_CH,
    HOST_NET_PLUGIN,
    HOST_GROUP_API,
    HOST_COLL_API,
    HOST_P2P_API,
    HOST_KERNEL_LAUNCH,
    HOST_EVENT_TYPES = 16,
};

enum { /* States. */
    HOST_SEND_GPU_WAIT = 8,
    HOST_SEND_WAIT = 9,
    HOST_RECV_WAIT = 10,
    HOST_RECV_FLUSH_WAIT = 11,
    HOST_RECV_GPU_WAIT = 12,
    HOST_PROXY_OP_IN_PROGRESS = 19,
    HOST_SEND_PEER_WAIT = 20,
    HOST_KERNEL_CH_STOP = 22,
    HOST_GROUP_START_API_STOP = 23,
    HOST_GROUP_END_API_START = 24,
    HOST_STATES = 32,
};

/* A collective, or with "Send" or "Recv" a message. */
typedef struct {
    const char *function;
    const char *dtype;
    const char *algorithm;
    uint64_t seq;
    uint64_t count;
    int32_t peer; /* Or the root. */
    int32_t channels;
    bool is_captured;
    void *call;   /* Set by host_call(), */
    void *handle; /* and by host_launch(). */
} host_task;

/* Uses only that version of the interface, 4 or 5. NCCL unloads with its last communicator. */
void host_load(const char *path, int version);
void host_unload(void);

void *host_init(uint64_t id, int size, int rank, const char *name);
void host_finalize(void *context);
int host_mask(void);

/* What the plugin has logged at the level of a warning, last. */
const char *host_warning(void);

/* The user's calls of one group, which version 4 does not show, */
void host_call(void *context, host_task *tasks, int count);

/* and their kernel's launch, which a graph repeats. */
void host_launch(void *context, host_task *tasks, int count);

void *host_start_channel(void *context, void *task, int channel, uint64_t stamp);
void host_stop_channel(void *channel, uint64_t stamp);
void *host_start_proxy_op(void *context, void *task, int pid, int peer, bool is_send);
void *host_start_step(void *context, void *proxy_op);

/* An event of any type, whatever the mask, whose other fields are those that it cannot crash on. */
void *host_start_any(void *context, int type, void *parent);

void host_state(void *handle, int state, uint64_t argument);
void host_bare_state(void *handle, int state); /* With NULL for its argument. */
void host_stop(void *handle);

/* Makes this library answer as RCCL does, with a HIP device. */
void host_become_rccl(int device);
