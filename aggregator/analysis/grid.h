/* How an attempt is cut into windows: bands of ranks by slices of time.
 *
 * Slices count from each rank's `base_ns`, the first time seen on its own clock, so ranks whose
 * clocks are far apart still fill the same window at about the same moment. Where the cuts fall
 * decides what is stored together and never changes an answer. */
#pragma once

#include "common/number.h"

enum {
    CW_BAND_RANKS = 32,
    CW_SLICE_BITS = 32, /* A slice is 2^32 ns, about 4.3 s. */
    CW_LEVEL_BITS = 3,  /* A rollup covers eight of the level below. */
    CW_TOP_LEVEL = 5,   /* About 39 hours. */
};

static inline int64_t cw_band_of(int64_t rank)
{
    return rank / CW_BAND_RANKS;
}

/* Fits an int32_t and is never INT32_MIN. */
static inline int64_t cw_slice_of(int64_t time_ns, int64_t base_ns)
{
    return time_ns == CW_NULL ? 0 : cw_max((time_ns - base_ns) >> CW_SLICE_BITS, -INT32_MAX);
}
