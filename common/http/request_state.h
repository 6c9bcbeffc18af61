/* What the server (server.c) knows of a request (request.c). */
#pragma once

#include <microhttpd.h>
#include <stdatomic.h>
#include <stdio.h>

#include "common/array.h"
#include "common/http/request.h"

struct cw_http_request {
    struct MHD_Connection *connection;
    const char *path;
    const atomic_bool *cut_off;

    const char *type;
    bool is_tagged, is_unchanged;
    cw_array headers;
    cw_array body;
    FILE *download; /* Holds the body instead, unless it is NULL. */
    const char *download_name;
};

static inline cw_error *cw_http_stopping(void)
{
    return cw_error_new(CW_UNAVAILABLE, "the server is stopping");
}

/* Both send the answer and release what the request holds. The first sends what the route wrote,
 * or `error`, which it takes over. */
enum MHD_Result cw_http_respond(cw_http_request *request, cw_error *error);
enum MHD_Result cw_http_refuse(cw_http_request *request, unsigned status, const char *message);
