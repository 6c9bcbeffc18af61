/* Joins what the host called with what then ran. */
#pragma once

#include "agent/importers/kineto/capture.h"

/* Appends cw_trace_call, by issue, without steps, groups or numbers. The launches must be sorted.
 */
void cw_list_calls(cw_trace *trace, cw_array *calls);
