/* Steps are marked on the host, and work belongs to the one that launched it. */
#pragma once

#include "agent/importers/kineto/capture.h"

/* Appends cw_trace_step: the profiler's steps, else those that end with the optimizer's. */
void cw_list_steps(cw_trace *trace, cw_array *steps);

/* The latest that the host had begun by then, or NULL. */
cw_trace_step *cw_step_begun_by(const cw_array *steps, int64_t time_ns);

/* The launch with this id or, without one, the last before it; ids rise with time. NULL if the work
 * is older than all launches. They must be sorted by cw_sort_launches(). */
const cw_launch *cw_launch_before(const cw_trace *trace, int64_t correlation);
void cw_sort_launches(cw_trace *trace);

/* Gives the body's kernels and calls their steps, and the steps their times on the device. */
void cw_cut_steps(const cw_trace *trace, cw_capture_body *body);
