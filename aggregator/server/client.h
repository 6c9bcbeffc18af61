/* cw_engine_query() and cw_engine_export() for an aggregator at HOST:PORT or unix:PATH. The
 * engine's errors keep their code and message, and one from the callback is returned as it is.
 * CW_UNAVAILABLE means that the aggregator could not be reached or went away, perhaps after part
 * of the answer. They block, and may be called from any thread. */
#pragma once

#include "aggregator/engine.h"
#include "common/rpc/client.h"

CW_MUST_USE cw_error *cw_client_query(const char *address, const cw_query *query, cw_sink *sink);
CW_MUST_USE cw_error *cw_client_query_attended(const char *address, const cw_query *query,
                                               cw_sink *sink, const cw_attendant *attendant);

CW_MUST_USE cw_error *cw_client_export(const char *address, const cw_query *query,
                                       cw_block_fn *emit, void *context);

/* The same of one shard's store alone. */
CW_MUST_USE cw_error *cw_client_query_shard(const char *address, const cw_query *query,
                                            cw_sink *sink, const cw_attendant *attendant);
CW_MUST_USE cw_error *cw_client_export_shard(const char *address, const cw_query *query,
                                             cw_block_fn *emit, void *context,
                                             const cw_attendant *attendant);
