/* Gives each moment of a capture to a step, as the vendor's step times do, and writes the result as
 * step marks and CW_COMPUTE_WINDOW records.
 *
 * A moment belongs to the compute that runs then, else to the communication, and a run of either
 * goes whole to the step in which it starts. So a step's windows add up to its Computing, its
 * Communication that is not overlapped, and its Free. */
#pragma once

#include "agent/importers/ascend/raw/sweep.h"

typedef struct {
    const cw_capture *capture;
    int64_t compute_step; /* Of the latest compute. The rest is private. */
    int64_t compute_until_ns;
    int64_t communication_step, communication_until_ns;
    int64_t given_ns;  /* All before this has been given away. */
    cw_compute window; /* The latest, which may still grow. */
} cw_windows;

cw_windows cw_windows_of(const cw_capture *capture);

/* In the order of their starts. The second returns the operator's step. */
void cw_windows_add_compute(cw_windows *windows, int64_t start_ns, int64_t end_ns);
int64_t cw_windows_add_operator(cw_windows *windows, int64_t start_ns, int64_t end_ns);

void cw_windows_finish(cw_windows *windows);
