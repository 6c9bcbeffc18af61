/* What no event brings to an end. NCCL loses some events, promises channels that never come and
 * does not announce the last transfer, so the pool is looked through at intervals.
 *
 * Silence alone never ends an operation that has a channel running or none started, for that is
 * what a hang looks like. The caller serialises these calls. */
#pragma once

#include "agent/collectors/nccl/communicator.h"

#define CW_SWEEP_INTERVAL_NS (100 * CW_NS_PER_MS)

void cw_sweep(void);

/* Ends all that is left of a communicator, or of all for NULL. Returns whether any operation had
 * not finished. With `keeps_pending` those stay as they are; otherwise they count as dropped. */
bool cw_sweep_out(const cw_communicator *communicator, bool keeps_pending);
