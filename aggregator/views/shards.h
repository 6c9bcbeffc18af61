/* The view `shards`. By itself it describes a lone aggregator; aggregator/shards fills in more. */
#pragma once

#include "aggregator/views/view.h"

/* Pointers and `jobs` may be null. */
typedef struct {
    size_t shard;
    const char *address, *state;
    int64_t jobs;
    const char *version, *reason;
} cw_shard_row;

extern const cw_view cw_shards_view;

CW_MUST_USE cw_error *cw_write_shard_row(cw_sink *sink, const cw_shard_row *row);
