/* What an operation sent to each peer over the network, summed from the steps of NCCL's proxy.
 * Receives are left out, since their time mixes transit with the sender's lateness.
 *
 *   start ---- ready ---------- accepted -------- stop
 *        GPU        peer wait            transit
 *
 * Steps overlap, so transit is the time in which any was on its way, and wait the time in which
 * none was and some were ready. Nothing here blocks, allocates or makes a system call. */
#pragma once

#include "agent/collectors/nccl/abi.h"
#include "agent/collectors/nccl/pool.h"

/* NCCL's events. Each start returns the event's handle. `is_own` is false under PXN, where the
 * context and the parent come from the process for which this one sends. */
cw_handle cw_proxy_op_start(cw_handle context, cw_handle parent, const cw_nccl_proxy_op *proxy_op,
                            bool is_own);
void cw_proxy_op_stop(cw_handle proxy_op);
cw_handle cw_proxy_step_start(cw_handle parent);
void cw_proxy_step_ready(cw_handle step);
void cw_proxy_step_accepted(cw_handle step, uint64_t bytes);
void cw_proxy_step_stop(cw_handle step);

/* For a slot that was just claimed. */
void cw_flows_init(cw_operation *operation);

/* Records the traffic of a held operation that owes it, and frees the slot. */
void cw_flows_report(cw_operation *operation);
