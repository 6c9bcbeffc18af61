/* Which shard a new job goes to. Shards are known by their numbers, so addresses may change. The
 * function is part of the protocol between shards: it must never change. */
#pragma once

#include "proto/symbols.h"

enum {
    CW_MAX_SHARDS = 64
};

/* The symbol that a job of this name is stored under. */
cw_symbol cw_job_symbol(const char *job);

/* Of the shards 0 to `count` - 1, the one that weighs most for the job. */
size_t cw_home_shard(cw_symbol job, size_t count);

/* Whether `shard` is the job's home in a cluster of any size. No other can have taken it. */
static inline bool cw_can_be_home(cw_symbol job, size_t shard)
{
    return cw_home_shard(job, shard + 1) == shard;
}
