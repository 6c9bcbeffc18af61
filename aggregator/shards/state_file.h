/* What a shard remembers of the others across restarts: ShardState in proto/shards.proto. */
#pragma once

#include "aggregator/shards/directory.h"
#include "aggregator/shards/settings.h"

/* Fills an empty directory from the settings and from the file in `folder`, if it has one. Shards
 * that were heard of beyond the settings stay, unless those name fewer than they did. A folder that
 * was another shard's is refused, and so is a shard's for settings that name no shards. */
CW_MUST_USE cw_error *cw_shard_state_load(const char *folder, const cw_shard_settings *settings,
                                          cw_directory *directory);

/* Replaces `bytes` with the file's. */
void cw_shard_state_encode(const cw_directory *directory, size_t configured, cw_array *bytes);

/* Replaces the file, and syncs it. */
CW_MUST_USE cw_error *cw_shard_state_save(const char *folder, const cw_array *bytes);
