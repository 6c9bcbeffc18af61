/* An operation's life: NCCL launches it, and another thread later sees its channels start and stop.
 * Nothing here blocks, allocates or makes a system call. */
#pragma once

#include "agent/collectors/nccl/abi.h"
#include "agent/collectors/nccl/pool.h"

/* NCCL's events. Each start returns the event's handle. */

cw_handle cw_call_start(const void *stream, bool is_captured);
cw_handle cw_launch_start(cw_handle context);
void cw_launch_stop(cw_handle launch);
cw_handle cw_collective_start(cw_handle context, cw_handle call,
                              const cw_nccl_collective *collective);
cw_handle cw_message_start(cw_handle context, cw_handle call, const cw_nccl_message *message);
cw_handle cw_channel_start(cw_handle parent, const cw_nccl_channel *channel);

/* `stamp` is 0 if there is none. A second stop does nothing. */
void cw_channel_stop(cw_handle channel, uint64_t stamp);

/* For a held operation that is in flight and will have no more events. */

/* It is over: records it as well as its channels allow, and counts what is lost. */
void cw_operation_conclude(cw_operation *operation);

/* It may never have finished: counts it as dropped. */
void cw_operation_abandon(cw_operation *operation);

/* A cw_evict for operations of which nothing more can come. */
bool cw_operation_evict(cw_operation *operation, int64_t now_ns);

static inline bool cw_operation_is_in_flight(const cw_operation *operation)
{
    return operation->phase != CW_PHASE_FREE && operation->phase != CW_PHASE_OWING;
}
