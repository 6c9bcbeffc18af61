#pragma once

#include <stdint.h>

#include "common/error.h"

/* Gives the address, which the caller frees, of the aggregator that takes the job's records.
 * `server` is as for cw_links_open(). It is CW_UNAVAILABLE at once if none that answers takes the
 * job and some cannot be reached, and otherwise at `until_ns`. */
CW_MUST_USE cw_error *cw_find_aggregator(const char *server, const char *job, int64_t until_ns,
                                         char **address);
