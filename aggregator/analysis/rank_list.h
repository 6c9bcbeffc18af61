#pragma once

#include "aggregator/analysis/phrase.h"
#include "common/array.h"

/* "rank 3", or "ranks 0-7, 16 and 40 more", for at least one rank (int64_t) in ascending order. */
cw_phrase cw_ranks_phrase(const cw_array *ranks);
