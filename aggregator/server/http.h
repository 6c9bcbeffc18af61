/* What is served over HTTP: docs/api.md and docs/web.md. */
#pragma once

#include "aggregator/engine.h"
#include "common/http/server.h"

/* Who answers views. `ask` is called on many threads at once. */
typedef struct {
    cw_error *(*ask)(void *context, const cw_query *query, cw_sink *sink);
    void *context;
} cw_http_source;

/* All that an aggregator serves. Borrows the engine and the gate until the server is freed. */
CW_MUST_USE cw_error *cw_http_start(cw_engine *engine, const char *address, cw_gate *gate,
                                    cw_http **http);

/* The page and its views alone. Likewise borrows the source and the gate. */
CW_MUST_USE cw_error *cw_http_start_page(cw_http_source *source, const char *address, cw_gate *gate,
                                         cw_http **http);
