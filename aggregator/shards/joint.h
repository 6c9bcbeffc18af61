/* Several shards' stores, read as one. A view that weighs jobs against each other runs on it
 * unchanged, and so gives the answer that one aggregator would. Each read of another shard is a
 * round trip, so views that are asked often are merged by rows instead. */
#pragma once

#include "aggregator/shards/peers.h"
#include "storage/store.h"

typedef struct cw_joint cw_joint;

/* Takes a snapshot of each of the shards, up to date for `query`. One that gives none is left out,
 * and has its trouble set. The arguments are borrowed. */
cw_joint *cw_joint_open(cw_peers *peers, cw_shard_set shards, const cw_query *query);
void cw_joint_close(cw_joint *joint);

/* Borrowed. */
cw_reader *cw_joint_reader(const cw_joint *joint);

/* Whether analysis had not caught up on one of them. */
bool cw_joint_is_behind(const cw_joint *joint);
