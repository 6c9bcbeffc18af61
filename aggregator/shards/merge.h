/* Views whose rows each come from one shard. Every shard runs the view, and the rows are put into
 * the order that one aggregator would give them. */
#pragma once

#include "aggregator/shards/peers.h"

bool cw_view_is_merged(const char *name);

/* Whether its rows describe each shard's store, which only that shard can do, even for one job. */
bool cw_view_is_of_stores(const char *name);

/* One of the shards that is down is left out, with a note. */
CW_MUST_USE cw_error *cw_merge_view(cw_peers *peers, cw_shard_set shards, const cw_query *query,
                                    cw_sink *sink);
