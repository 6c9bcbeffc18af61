/* The two ways in which the timeline's plan moves ranks along the axis. */
#pragma once

#include "aggregator/views/timeline/timeline_plan.h"

extern const cw_parameter cw_align_peer_parameter;

/* Sets the ranks' lines so that all run on the lowest rank's clock. */
CW_MUST_USE cw_error *cw_timeline_align_clocks(cw_timeline *timeline);

/* Then shifts them so that the operation `name` ends at the same time on all that have it. */
CW_MUST_USE cw_error *cw_timeline_align_on(cw_timeline *timeline, const char *name);
