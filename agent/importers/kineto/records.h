/* Turns a capture into records and sends them. */
#pragma once

#include "agent/importers/importer.h"
#include "agent/importers/kineto/capture.h"

/* Whether some of its operations have no certain group, and so are matched with no others. */
bool cw_capture_lacks_groups(const cw_trace_capture *capture);

/* Changes the body's calls. The errors are those of the `batch` callback. */
CW_MUST_USE cw_error *cw_send_capture(const cw_trace_capture *capture, cw_capture_body *body,
                                      cw_trace_context *context, const cw_import_options *options,
                                      cw_import_totals *totals);
