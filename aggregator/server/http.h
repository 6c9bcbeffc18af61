/* The views as JSON over HTTP: docs/api.md. */
#pragma once

#include "aggregator/engine.h"

typedef struct cw_http cw_http;

/* Borrows the engine until it is freed. */
CW_MUST_USE cw_error *cw_http_start(cw_engine *engine, const char *address, cw_http **http);

/* With the real port. Borrowed. */
const char *cw_http_address(const cw_http *http);

/* Turns new requests away, and waits until `deadline_ns` at most for the rest. */
void cw_http_drain(cw_http *http, int64_t deadline_ns);

/* Cuts connections and waits until their queries have returned. Accepts NULL. */
void cw_http_free(cw_http *http);
