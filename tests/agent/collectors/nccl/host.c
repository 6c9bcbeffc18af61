#include "tests/agent/collectors/nccl/host.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNWRITTEN ((void *)0xbadbadbadbad)
#define PUT(event, offset, type, value)                                                            \
    memcpy((event)->bytes + (offset), &(type){value}, sizeof(type))

typedef void logger(int level, unsigned long flags, const char *file, int line, const char *format,
                    ...);

typedef struct {
    const char *name;
    union {
        int (*init_v4)(void **, int *, const char *, uint64_t, int, int, int, logger *);
        int (*init_v5)(void **, uint64_t, int *, const char *, int, int, int, logger *);
    };
    int (*start)(void *, void **, void *);
    int (*stop)(void *);
    int (*state)(void *, int, void *);
    int (*finalize)(void *);
} table;

typedef struct {
    _Alignas(8) unsigned char bytes[112];
} descriptor;

static void *library;
static const table *plugin;
static int interface;
static int mask = -1;
static char warning[256];
static int hip_device = -1;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "NCCL would fail: %s\n", what);
    abort();
}

void host_load(const char *path, int version)
{
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    require(library, library ? "" : dlerror());
    plugin = dlsym(library, version == 4 ? "ncclProfiler_v4" : "ncclProfiler_v5");
    require(plugin && plugin->name, "no such version of the interface");
    interface = version;
}

void host_unload(void)
{
    dlclose(library);
}

__attribute__((format(printf, 5, 6))) static void
log_line(int level, unsigned long flags __attribute__((unused)), const char *file,
         int line __attribute__((unused)), const char *format, ...)
{
    require(file, "a log line has no file");
    va_list arguments;
    va_start(arguments, format);
    if (level == 2)
        vsnprintf(warning, sizeof warning, format, arguments);
    va_end(arguments);
}

const char *host_warning(void)
{
    return warning;
}

void *host_init(uint64_t id, int size, int rank, const char *name)
{
    void *context = NULL;
    int status = interface == 4
                     ? plugin->init_v4(&context, &mask, name, id, 1, size, rank, log_line)
                     : plugin->init_v5(&context, id, &mask, name, 1, size, rank, log_line);
    require(status == 0 && context, "init");
    return context;
}

void host_finalize(void *context)
{
    require(plugin->finalize(context) == 0, "finalize");
}

int host_mask(void)
{
    return __atomic_load_n(&mask, __ATOMIC_RELAXED);
}

static void prepare(descriptor *event, int type, void *parent)
{
    memset(event, 0xa5, sizeof *event);
    if (interface == 4)
        PUT(event, 0, uint8_t, (uint8_t)(1 << type));
    else
        PUT(event, 0, uint64_t, UINT64_C(1) << type);
    PUT(event, 8, void *, parent);
    PUT(event, 16, int, 0);
}

static void *start(void *context, descriptor *event)
{
    void *handle = UNWRITTEN;
    require(plugin->start(context, &handle, event) == 0 && handle != UNWRITTEN, "startEvent");
    return handle;
}

static void *start_if_wanted(void *context, int type, descriptor *event)
{
    return host_mask() >> type & 1 ? start(context, event) : NULL;
}

static bool is_message(const host_task *task)
{
    return task->function && (!strcmp(task->function, "Send") || !strcmp(task->function, "Recv"));
}

static void call(void *context, void *group, host_task *task)
{
    descriptor event;
    int type = is_message(task) ? HOST_P2P_API : HOST_COLL_API;
    prepare(&event, type, group);
    PUT(&event, 24, const char *, task->function);
    PUT(&event, 32, size_t, task->count);
    PUT(&event, 40, const char *, task->dtype);
    size_t stream = type == HOST_P2P_API ? 48 : 56;
    PUT(&event, 48, int, task->peer);
    PUT(&event, stream, uintptr_t, 0x37c4290);
    PUT(&event, stream + 8, bool, task->is_captured);
    task->call = start_if_wanted(context, type, &event);
    host_stop(task->call);
}

void host_call(void *context, host_task *tasks, int count)
{
    if (interface == 4)
        return;
    descriptor event;
    prepare(&event, HOST_GROUP_API, NULL);
    void *group = start_if_wanted(context, HOST_GROUP_API, &event);
    host_bare_state(group, HOST_GROUP_START_API_STOP);
    for (int i = 0; i < count; i++)
        call(context, group, &tasks[i]);
    host_bare_state(group, HOST_GROUP_END_API_START);
    host_stop(group);
}

static void describe_collective(descriptor *event, const host_task *task, void *group)
{
    PUT(event, 24, uint64_t, task->seq);
    PUT(event, 32, const char *, task->function);
    PUT(event, 56, size_t, task->count);
    PUT(event, 64, int, task->peer);
    PUT(event, 72, const char *, task->dtype);
    PUT(event, 80, uint8_t, (uint8_t)task->channels);
    PUT(event, 88, const char *, task->algorithm);
    PUT(event, 96, const char *, "SIMPLE");
    if (interface == 5)
        PUT(event, 104, void *, group);
}

static void describe_message(descriptor *event, const host_task *task, void *group)
{
    PUT(event, 24, const char *, task->function);
    PUT(event, 40, const char *, task->dtype);
    PUT(event, 48, size_t, task->count);
    PUT(event, 56, int, task->peer);
    PUT(event, 60, uint8_t, (uint8_t)task->channels);
    if (interface == 5)
        PUT(event, 64, void *, group);
}

void host_launch(void *context, host_task *tasks, int count)
{
    descriptor event;
    prepare(&event, HOST_GROUP, NULL);
    void *group = start_if_wanted(context, HOST_GROUP, &event);
    for (host_task *task = tasks; task < tasks + count; task++) {
        int type = is_message(task) ? HOST_P2P : HOST_COLL;
        void *parent = interface == 4 ? group : task->call;
        prepare(&event, type, parent);
        (type == HOST_P2P ? describe_message : describe_collective)(&event, task, group);
        task->handle = parent ? start_if_wanted(context, type, &event) : NULL;
    }
    for (int i = 0; i < count; i++)
        host_stop(tasks[i].handle);
    host_stop(group);
}

void *host_start_channel(void *context, void *task, int channel, uint64_t stamp)
{
    descriptor event;
    prepare(&event, HOST_KERNEL_CH, task);
    PUT(&event, 24, uint8_t, (uint8_t)channel);
    PUT(&event, 32, uint64_t, stamp);
    return start_if_wanted(context, HOST_KERNEL_CH, &event);
}

void host_stop_channel(void *channel, uint64_t stamp)
{
    host_state(channel, HOST_KERNEL_CH_STOP, stamp);
    host_stop(channel);
}

void *host_start_proxy_op(void *context, void *task, int pid, int peer, bool is_send)
{
    descriptor event;
    prepare(&event, HOST_PROXY_OP, task);
    PUT(&event, 24, int, pid);
    PUT(&event, 32, int, peer);
    PUT(&event, 44, int, is_send);
    void *handle = start_if_wanted(context, HOST_PROXY_OP, &event);
    host_state(handle, HOST_PROXY_OP_IN_PROGRESS, 0);
    return handle;
}

void *host_start_step(void *context, void *proxy_op)
{
    descriptor event;
    prepare(&event, HOST_PROXY_STEP, proxy_op);
    return start_if_wanted(context, HOST_PROXY_STEP, &event);
}

void *host_start_any(void *context, int type, void *parent)
{
    descriptor event;
    prepare(&event, type, parent);
    const host_task nameless = {0};
    if (type == HOST_COLL || type == HOST_P2P)
        (type == HOST_P2P ? describe_message : describe_collective)(&event, &nameless, NULL);
    return start(context, &event);
}

void host_state(void *handle, int state, uint64_t argument)
{
    require(!handle || plugin->state(handle, state, &argument) == 0, "recordEventState");
}

void host_bare_state(void *handle, int state)
{
    require(!handle || plugin->state(handle, state, NULL) == 0, "recordEventState");
}

void host_stop(void *handle)
{
    require(!handle || plugin->stop(handle) == 0, "stopEvent");
}

void host_become_rccl(int device)
{
    hip_device = device;
}

/* What the plugin looks for beside the logger. */
int ncclGetVersion(int *version);
int hipGetDevice(int *device);
int hipDeviceGetPCIBusId(char *text, int size, int device);
int hipDeviceGetUuid(char uuid[16], int device);

int ncclGetVersion(int *version)
{
    *version = interface == 4 ? 22707 : 22809;
    return 0;
}

int hipGetDevice(int *device)
{
    *device = hip_device;
    return hip_device < 0;
}

int hipDeviceGetPCIBusId(char *text, int size, int device)
{
    snprintf(text, (size_t)size, "0000:c%d:00.0", device);
    return 0;
}

int hipDeviceGetUuid(char uuid[16], int device)
{
    memset(uuid, 'a' + device, 16);
    return 0;
}
