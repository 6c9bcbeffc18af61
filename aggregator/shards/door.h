#pragma once

#include "aggregator/shards/members.h"
#include "common/rpc/server.h"

/* Takes a request of the ingest stream. One with records goes to the engine, with `committed` and
 * the ticket, unless it has a job that this shard does not take. One without is answered with a
 * Placement. It does not block. */
void cw_shard_admit(cw_engine *engine, cw_members *members, cw_rpc_ticket *ticket,
                    const void *request, size_t size, cw_committed_fn *committed);
