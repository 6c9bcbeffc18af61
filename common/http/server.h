/* An HTTP server for GET and HEAD, driven by a table of routes. Each connection has a thread, so a
 * route may block without delaying a health check. None of its threads takes signals. */
#pragma once

#include <stdint.h>

#include "common/access/gate.h"
#include "common/http/request.h"

typedef struct cw_http cw_http;

typedef struct {
    const char *path; /* One that ends in "*" serves every path that begins with the rest. */
    cw_right needs;

    /* An error replaces what was written by {"error":"..."}, with the status 400 (CW_USAGE),
     * 404 (CW_NOT_FOUND), 503 (CW_UNAVAILABLE) or 500. */
    cw_error *(*serve)(void *context, cw_http_request *request);

    /* Unless 0, further requests for this route wait while so many are being served. */
    unsigned max_running;
} cw_http_route;

typedef struct {
    const char *address;         /* HOST:PORT. Port 0 picks a free one. */
    const cw_http_route *routes; /* Borrowed. The first match serves. Ends with a zeroed one. */
    void *context;
    cw_gate *gate;            /* Borrowed. A refusal is 401, or 403 for a caller that it knows. */
    const char *example_path; /* Borrowed. Suggested to whoever asks for an unknown one. */
} cw_http_options;

CW_MUST_USE cw_error *cw_http_open(const cw_http_options *options, cw_http **http);

/* With the real port. Borrowed. */
const char *cw_http_address(const cw_http *http);

/* Turns new requests away, and waits until `deadline_ns` at most for the rest. */
void cw_http_drain(cw_http *http, int64_t deadline_ns);

/* Cuts connections and waits until their routes have returned. Accepts NULL. */
void cw_http_free(cw_http *http);

/* A route that answers {"status":"ok"}. */
CW_MUST_USE cw_error *cw_http_serve_ok(void *context, cw_http_request *request);
