/* Answers a query for the whole cluster, whichever shard was asked:
 *
 *   about jobs that one shard has    that shard answers
 *   a list of all jobs' rows         each shard answers, and merge.h joins the rows
 *   anything else                    it runs here, on the stores that joint.h reads as one */
#pragma once

#include "aggregator/shards/members.h"

/* As cw_engine_query() and cw_engine_export(). A job whose shard is down is CW_UNAVAILABLE. */
CW_MUST_USE cw_error *cw_federated_query(cw_engine *engine, cw_members *members,
                                         const cw_query *query, cw_sink *sink);
CW_MUST_USE cw_error *cw_federated_export(cw_engine *engine, cw_members *members,
                                          const cw_query *query, cw_block_fn *emit, void *context);
