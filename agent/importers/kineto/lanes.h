/* Sorts one trace's calls into lanes, each of which gets its group as a whole. */
#pragma once

#include "agent/importers/kineto/capture.h"

/* Fills `capture->lanes`, those of workers in the order in which their threads were made, and sets
 * each call's `lane`. The calls must have their periods. */
void cw_list_lanes(cw_trace_capture *capture, cw_array *calls, cw_group_table *groups);
