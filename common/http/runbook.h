/* Serves docs/runbook.md as plain text: /runbook/NAME is the section on the alert of that name. */
#pragma once

#include "common/http/server.h"

#define CW_RUNBOOK_PATH "/runbook/"

/* A browser that follows an alert's link has no token, and the text is the same everywhere. */
#define CW_RUNBOOK_ROUTE                                                                           \
    {                                                                                              \
        .path = CW_RUNBOOK_PATH "*", .needs = CW_RIGHT_ANYONE, .serve = cw_serve_runbook           \
    }

CW_MUST_USE cw_error *cw_serve_runbook(void *context, cw_http_request *request);
