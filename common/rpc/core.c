#include "common/rpc/core.h"

#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <grpc/byte_buffer_reader.h>
#include <grpc/support/log.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/signals.h"

static const struct {
    cw_code code;
    grpc_status_code status;
} statuses[] = {
    {CW_FAILED, GRPC_STATUS_UNKNOWN},
    {CW_USAGE, GRPC_STATUS_INVALID_ARGUMENT},
    {CW_NOT_FOUND, GRPC_STATUS_NOT_FOUND},
    {CW_CORRUPT, GRPC_STATUS_DATA_LOSS},
    {CW_UNAVAILABLE, GRPC_STATUS_UNAVAILABLE},
    {CW_DENIED, GRPC_STATUS_PERMISSION_DENIED},
    {CW_DENIED, GRPC_STATUS_UNAUTHENTICATED},
    {CW_FULL, GRPC_STATUS_RESOURCE_EXHAUSTED},
    {CW_TIMED_OUT, GRPC_STATUS_DEADLINE_EXCEEDED},
    /* Only gRPC itself gives this. */
    {CW_UNAVAILABLE, GRPC_STATUS_CANCELLED},
};

static void discard_log(gpr_log_func_args *line)
{
    (void)line;
}

/* Debian builds Abseil with its search for deadlocks on, which every lock of gRPC's then pays for.
 * It has no C interface, and another build of it may lack this name. */
static void stop_searching_for_deadlocks(void)
{
    enum {
        IGNORE = 0 /* Of absl::OnDeadlockCycle. */
    };
    void (*set_mode)(int) = dlsym(
        RTLD_DEFAULT, "_ZN4absl7debian329SetMutexDeadlockDetectionModeENS0_15OnDeadlockCycleE");
    if (set_mode)
        set_mode(IGNORE);
}

static void init_once(void)
{
    /* Each failure reaches the user as a cw_error, so gRPC speaks only when asked to. */
    if (!getenv("GRPC_VERBOSITY") && !getenv("GRPC_TRACE"))
        gpr_set_log_function(discard_log);
    stop_searching_for_deadlocks();
    sigset_t mask = cw_signals_block();
    grpc_init();
    cw_signals_restore(&mask);
}

void cw_grpc_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_once);
}

gpr_timespec cw_grpc_time(int64_t ns)
{
    if (ns == INT64_MAX)
        return gpr_inf_future(GPR_CLOCK_MONOTONIC);
    int64_t now = cw_monotonic_ns();
    if (ns <= now)
        return gpr_inf_past(GPR_CLOCK_MONOTONIC);
    return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_nanos(ns - now, GPR_TIMESPAN));
}

grpc_byte_buffer *cw_grpc_buffer(const void *data, size_t size)
{
    grpc_slice slice = grpc_slice_from_copied_buffer(data, size);
    grpc_byte_buffer *buffer = grpc_raw_byte_buffer_create(&slice, 1);
    grpc_slice_unref(slice);
    return buffer;
}

void cw_grpc_take_buffer(grpc_byte_buffer *buffer, cw_array *bytes)
{
    grpc_byte_buffer_reader reader;
    bytes->count = 0;
    cw_array_grow(bytes, 1, 0); /* Even an empty message has an address. */
    if (grpc_byte_buffer_reader_init(&reader, buffer)) {
        for (grpc_slice *slice; grpc_byte_buffer_reader_peek(&reader, &slice);)
            cw_array_append(bytes, GRPC_SLICE_START_PTR(*slice), GRPC_SLICE_LENGTH(*slice));
        grpc_byte_buffer_reader_destroy(&reader);
    }
    grpc_byte_buffer_destroy(buffer);
}

void cw_grpc_start(grpc_call *call, const grpc_op *ops, size_t count, void *tag)
{
    /* This fails for misuse alone. What the peer does shows when the tag completes. */
    grpc_call_error status = grpc_call_start_batch(call, ops, count, tag, NULL);
    assert(status == GRPC_CALL_OK);
}

grpc_status_code cw_grpc_status_of(const cw_error *error)
{
    for (size_t i = 0; error && i < CW_COUNT(statuses); i++) {
        if (statuses[i].code == error->code)
            return statuses[i].status;
    }
    return error ? GRPC_STATUS_UNKNOWN : GRPC_STATUS_OK;
}

cw_code cw_grpc_code_of(grpc_status_code status)
{
    for (size_t i = 0; i < CW_COUNT(statuses); i++) {
        if (statuses[i].status == status)
            return statuses[i].code;
    }
    return CW_FAILED;
}

/* gRPC reads a target as a URI, in which '?', '#', '%' and a leading "//" mean something. */
static char *unix_target(const char *path)
{
    while (path[0] == '/' && path[1] == '/')
        path++;
    char *target = cw_alloc(sizeof "unix:" + 3 * strlen(path));
    char *at = stpcpy(target, "unix:");
    for (; *path; path++) {
        if (*path == '/')
            *at++ = '/';
        else
            at += snprintf(at, sizeof "%00", "%%%02X", (unsigned char)*path);
    }
    return target;
}

cw_endpoint cw_endpoint_of_path(const char *path)
{
    const char *name = strrchr(path, '/');
    int folder = -1;
    if (name && strlen(path) >= sizeof((struct sockaddr_un *)NULL)->sun_path) {
        char *parent = cw_format("%.*s/", (int)(name - path), path);
        folder = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
        free(parent);
    }
    if (folder < 0)
        return (cw_endpoint){unix_target(path), -1};
    char *short_path = cw_format("/proc/self/fd/%d%s", folder, name);
    cw_endpoint endpoint = {unix_target(short_path), folder};
    free(short_path);
    return endpoint;
}

void cw_endpoint_close(cw_endpoint *endpoint)
{
    free(endpoint->target);
    if (endpoint->folder >= 0)
        close(endpoint->folder);
}
