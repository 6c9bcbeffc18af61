/* What NCCL calls. Every function succeeds: after a failed init, NCCL 2.28 goes on calling with a
 * context that was never set. */
#include "agent/collectors/nccl/flows.h"
#include "agent/collectors/nccl/lifecycle.h"
#include "agent/collectors/nccl/operations.h"

static int init(void **context, int *mask, cw_nccl_member member, cw_nccl_logger *log)
{
    cw_handle opened = cw_nccl_init(&member, mask, log);
    if (context)
        *context = (void *)opened;
    return 0;
}

static int init_v4(void **context, int *mask, const char *name, uint64_t id,
                   int nodes __attribute__((unused)), int size, int rank, cw_nccl_logger *log)
{
    return init(context, mask, (cw_nccl_member){id, name, size, rank, .interface = 4}, log);
}

static int init_v5(void **context, uint64_t id, int *mask, const char *name,
                   int nodes __attribute__((unused)), int size, int rank, cw_nccl_logger *log)
{
    return init(context, mask, (cw_nccl_member){id, name, size, rank, .interface = 5}, log);
}

static cw_handle start(cw_handle context, uint64_t type, const cw_nccl_event *event)
{
    cw_handle parent = (cw_handle)event->parent;
    switch (type) {
    case CW_NCCL_CHANNEL:
        return cw_channel_start(parent, &event->channel);
    case CW_NCCL_PROXY_STEP:
        return cw_proxy_step_start(parent);
    case CW_NCCL_PROXY_OP:
        return cw_proxy_op_start(context, parent, &event->proxy_op,
                                 !event->proxy_op.pid || event->proxy_op.pid == cw_nccl_pid());
    case CW_NCCL_COLLECTIVE:
        return cw_collective_start(context, parent, &event->collective);
    case CW_NCCL_MESSAGE:
        return cw_message_start(context, parent, &event->message);
    case CW_NCCL_GROUP:
        return cw_launch_start(context);
    case CW_NCCL_COLLECTIVE_CALL:
        return cw_call_start(event->collective_call.stream, event->collective_call.is_captured);
    case CW_NCCL_MESSAGE_CALL:
        return cw_call_start(event->message_call.stream, event->message_call.is_captured);
    case CW_NCCL_GROUP_CALL:
        return cw_handle_make(CW_HANDLE_INERT, 0);
    default:
        return 0;
    }
}

/* NCCL uses the variable again, so it is always written. */
static int start_v4(void *context, void **handle, const cw_nccl_event *event)
{
    if (handle)
        *handle = event ? (void *)start((cw_handle)context, event->type_v4, event) : NULL;
    return 0;
}

static int start_v5(void *context, void **handle, const cw_nccl_event *event)
{
    if (handle)
        *handle = event ? (void *)start((cw_handle)context, event->type_v5, event) : NULL;
    return 0;
}

/* An operation's own stop only says that it has been launched. */
static int stop(void *opaque)
{
    cw_handle handle = (cw_handle)opaque;
    switch (cw_handle_kind_of(handle)) {
    case CW_HANDLE_CHANNEL:
        cw_channel_stop(handle, 0);
        break;
    case CW_HANDLE_PROXY_STEP:
        cw_proxy_step_stop(handle);
        break;
    case CW_HANDLE_PROXY_OP:
        cw_proxy_op_stop(handle);
        break;
    case CW_HANDLE_LAUNCH:
        cw_launch_stop(handle);
        break;
    default:
        break;
    }
    return 0;
}

/* In a step's other states the size is left over from an earlier step. */
static int change(void *opaque, int state, const uint64_t *argument)
{
    cw_handle handle = (cw_handle)opaque;
    cw_handle_kind kind = cw_handle_kind_of(handle);
    if (kind == CW_HANDLE_CHANNEL && state == CW_NCCL_CHANNEL_STOPPED)
        cw_channel_stop(handle, argument ? *argument : 0);
    else if (kind == CW_HANDLE_PROXY_STEP && state == CW_NCCL_SEND_READY)
        cw_proxy_step_ready(handle);
    else if (kind == CW_HANDLE_PROXY_STEP && state == CW_NCCL_SEND_ACCEPTED)
        cw_proxy_step_accepted(handle, argument ? *argument : 0);
    return 0;
}

static int finalize(void *context)
{
    cw_nccl_finalize((cw_handle)context);
    return 0;
}

const cw_nccl_plugin_v4 ncclProfiler_v4 = {"commwatch", init_v4, start_v4, stop, change, finalize};
const cw_nccl_plugin_v5 ncclProfiler_v5 = {"commwatch", init_v5, start_v5, stop, change, finalize};
