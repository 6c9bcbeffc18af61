/* The plugin's life in a process: communicators that come and go, the thread that sweeps while
 * there are any, fork and exit. These calls take a lock. */
#pragma once

#include "agent/collectors/nccl/abi.h"
#include "agent/collectors/nccl/handle.h"
#include "agent/collectors/nccl/ranks.h"

/* Fills in the member's runtime, sets `mask` and returns a context, which is never 0. `mask` and
 * `log` may be NULL. */
cw_handle cw_nccl_init(cw_nccl_member *member, int *mask, cw_nccl_logger *log);
void cw_nccl_finalize(cw_handle context);

/* Without a system call. */
int cw_nccl_pid(void);
