/* How long the process has been outside MPI, from which overlap is inferred. The process is inside
 * while any of its threads is in a watched call. */
#pragma once

#include <stdint.h>

#include "agent/collectors/commwatch.h"

typedef struct {
    int64_t now_ns;
    int64_t outside_ns; /* In all, since cw_activity_start(). */
} cw_moment;

void cw_activity_start(commwatch_rank *rank);

/* Every watched call lies between these two. Calls may nest. */
cw_moment cw_activity_enter(void);
cw_moment cw_activity_leave(void);

/* For a call that records nothing: leaves, and returns `result`. */
int cw_activity_leave_with(int result);
