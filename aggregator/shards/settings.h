/* The aggregator's settings for being one of several. */
#pragma once

#include "common/access/credentials.h"
#include "common/options.h"

/* The text must outlive the server. Zeroed, the aggregator is no shard. */
typedef struct {
    cw_texts addresses;
    const char *name; /* As given: a number, or a name that ends in one. */
    size_t self;
    cw_credentials credentials; /* For its calls to the others. The program sets them. */
} cw_shard_settings;

/* Fills a cw_shard_settings. */
extern const cw_option_group cw_shard_options;
