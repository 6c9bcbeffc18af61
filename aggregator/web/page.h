/* Serves the web page's files: docs/web.md. */
#pragma once

#include "common/http/server.h"

/* The files hold no data, and a reader needs them in order to sign in. */
#define CW_PAGE_ROUTE(route_path)                                                                  \
    {                                                                                              \
        .path = (route_path), .needs = CW_RIGHT_ANYONE, .serve = cw_serve_page                     \
    }
#define CW_PAGE_ROUTES CW_PAGE_ROUTE("/"), CW_PAGE_ROUTE("/assets/*")

CW_MUST_USE cw_error *cw_serve_page(void *context, cw_http_request *request);
