/* Which card a rank uses, as far as files tell. It loads no driver and opens no device. */
#pragma once

#include "agent/collectors/ring_layout.h"

/* Fills in the device's index, UUID and PCI address, leaving null or empty what cannot be known.
 * `index` is the caller's own answer and `local_rank` the launcher's; either may be negative.
 * /proc, /sys and /dev are looked for under `root`, which is "" for this machine. */
void cw_device_describe(cw_ring_rank_definition *rank, int64_t index, int64_t local_rank,
                        const char *root);

/* For a device whose UUID or PCI address `rank` has: fills in the other, and its index on the host.
 * That is `index` if the files do not tell. */
void cw_device_locate(cw_ring_rank_definition *rank, int64_t index, const char *root);
