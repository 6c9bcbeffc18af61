#pragma once

#include "agent/importers/kineto/trace.h"

/* Takes one object of traceEvents and adds what matters of it. Returns false, with nothing added,
 * if it is malformed or lacks its times. */
bool cw_trace_scan_event(cw_trace *trace, cw_scanner *scanner);
