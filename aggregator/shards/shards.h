/* An aggregator as one of several: docs/shards.md. The functions that take an engine also serve one
 * that is no shard, and then add nothing to it. */
#pragma once

#include "aggregator/data/bench_changes.h"
#include "aggregator/engine.h"
#include "aggregator/shards/settings.h"
#include "common/rpc/server.h"

#define CW_GREET_METHOD "/commwatch.v1.Shards/Greet"
#define CW_READ_METHOD "/commwatch.v1.Shards/Read"

/* Before anything is submitted. From then on the engine takes only this shard's jobs. It fails if
 * the settings contradict what the store in `folder` has been. */
CW_MUST_USE cw_error *cw_shards_join(cw_engine *engine, const char *folder,
                                     const cw_shard_settings *settings);

/* How many there are. 1 for an aggregator that is no shard. */
size_t cw_shards_count(cw_engine *engine);

/* 0 for an aggregator that is no shard. */
size_t cw_shards_own_number(cw_engine *engine);

/* Makes queries that wait for other shards fail, as cw_engine_interrupt() does for analysis. */
void cw_shards_interrupt(cw_engine *engine);

/* Once no call is being served, and before the engine is closed. */
void cw_shards_leave(cw_engine *engine);

/* As cw_engine_query() and cw_engine_export(), for the whole cluster. */
CW_MUST_USE cw_error *cw_shards_query(cw_engine *engine, const cw_query *query, cw_sink *sink);
CW_MUST_USE cw_error *cw_shards_export(cw_engine *engine, const cw_query *query, cw_block_fn *emit,
                                       void *context);

/* As cw_engine_delete(), wherever the job is. */
CW_MUST_USE cw_error *cw_shards_delete(cw_engine *engine, const cw_deletion *deletion,
                                       cw_deleted *deleted);

/* As cw_bench_change(), on every shard. */
CW_MUST_USE cw_error *cw_shards_bench_change(cw_engine *engine,
                                             const Commwatch__V1__BenchChange *change,
                                             cw_bench_outcome *outcome);

/* For another shard, which is gathering an answer for all. */
CW_MUST_USE cw_error *cw_shards_query_own(cw_engine *engine, const cw_query *query, cw_sink *sink);

/* As cw_engine_submit(), with the ticket for a context. A shard may answer the ticket itself. */
void cw_shards_submit(cw_engine *engine, cw_rpc_ticket *ticket, const void *request, size_t size,
                      cw_committed_fn *committed);

/* The two methods above, for a server whose context is the engine. */
void cw_shards_submit_greeting(void *engine, cw_rpc_ticket *ticket, const void *request,
                               size_t size);
void cw_shards_submit_read(void *engine, cw_rpc_ticket *ticket, const void *request, size_t size);
