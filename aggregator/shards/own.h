#pragma once

#include "aggregator/shards/members.h"

/* Runs a view on this shard's store alone. It differs from cw_engine_query() in the view `shards`,
 * whose row says what this shard is to the others. */
CW_MUST_USE cw_error *cw_own_query(cw_engine *engine, cw_members *members, const cw_query *query,
                                   cw_sink *sink);
