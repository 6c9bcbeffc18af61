/* What the aggregator serves over HTTP: docs/api.md. */
#pragma once

#include "aggregator/engine.h"
#include "common/http/server.h"

/* Borrows the engine and the gate until the server is freed. */
CW_MUST_USE cw_error *cw_http_start(cw_engine *engine, const char *address, cw_gate *gate,
                                    cw_http **http);
