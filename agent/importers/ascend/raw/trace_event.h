/* What one complete event ("ph": "X") of a trace is, judged by its content. */
#pragma once

#include "agent/importers/ascend/raw/trace_layout.h"

/* Fills in the entry's kind and all that `args`, an object, gives. Returns the layer that the event
 * must belong to: CW_LAYER_HOST if it is of no use, and `known` if its content does not tell. */
cw_layer cw_trace_describe(cw_entry *entry, const cw_json *args, cw_layer known);

/* The profiler's own marks of its start and end, which are not work. */
bool cw_trace_is_marker(const char *name);
