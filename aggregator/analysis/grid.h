/* How an attempt is cut into windows: bands of ranks by slices of time.
 *
 * Slices count from each rank's `base_ns`, the first time seen on its own clock, so ranks whose
 * clocks are far apart still fill the same window at about the same moment. Where the cuts fall
 * decides what is stored together and never changes an answer.
 *
 * Slices lie in *spans* of eight. While ranks make few calls, what is stored for each window would
 * outweigh them, so a span may be *wide*: all of it then counts as its last slice. */
#pragma once

#include "aggregator/analysis/ranges.h"
#include "common/number.h"

enum {
    CW_BAND_RANKS = 32,
    CW_SLICE_BITS = 32, /* A slice is 2^32 ns, about 4.3 s. */
    CW_LEVEL_BITS = 3,  /* A rollup covers eight of the level below. */
    CW_SPAN_SLICES = 1 << CW_LEVEL_BITS,
    CW_TOP_LEVEL = 5, /* About 39 hours. */
};

#define CW_SLICE_NS (INT64_C(1) << CW_SLICE_BITS)

static inline int64_t cw_band_of(int64_t rank)
{
    return rank / CW_BAND_RANKS;
}

static inline int64_t cw_last_of_span(int64_t slice)
{
    return slice | (CW_SPAN_SLICES - 1);
}

/* `wide` has the attempt's wide spans, as ascending cw_range. */
static inline int64_t cw_widened(int64_t slice, const cw_array *wide)
{
    bool is_wide = wide->count && slice < CW_AT(wide, cw_range, wide->count - 1)->end &&
                   cw_ranges_contain(wide, slice);
    return is_wide ? cw_last_of_span(slice) : slice;
}

/* The slices that a window covers. */
static inline cw_range cw_slices_of_window(int64_t slice, const cw_array *wide)
{
    return (cw_range){slice - (cw_ranges_contain(wide, slice) ? CW_SPAN_SLICES - 1 : 0), slice + 1};
}

/* Fits an int32_t and is never INT32_MIN. It means nothing, and does no harm, without a base. */
static inline int64_t cw_narrow_slice_of(int64_t time_ns, int64_t base_ns)
{
    return time_ns == CW_NULL ? 0 : cw_max((time_ns - base_ns) >> CW_SLICE_BITS, -INT32_MAX);
}
