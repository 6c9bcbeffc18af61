/* What aggregator/shards needs of an engine beyond engine.h. */
#pragma once

#include "aggregator/engine.h"
#include "storage/store.h"

/* The engine only holds it, for whoever is handed the engine alone. NULL until it is set. */
struct cw_shard **cw_engine_shard(cw_engine *engine);

/* The snapshot that the query would read, which the caller frees. A view of "" means an export. */
CW_MUST_USE cw_error *cw_engine_snapshot(cw_engine *engine, const cw_query *query,
                                         cw_reader **snapshot, bool *is_behind);

/* As cw_engine_query() and cw_engine_export(), but on a reader of the caller's. */
CW_MUST_USE cw_error *cw_engine_query_on(cw_engine *engine, cw_reader *reader, bool is_behind,
                                         const cw_query *query, cw_sink *sink);
CW_MUST_USE cw_error *cw_engine_export_on(cw_engine *engine, cw_reader *reader,
                                          const cw_query *query, cw_block_fn *emit, void *context);
