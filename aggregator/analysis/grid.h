/* How an attempt is cut into windows: bands of ranks by slices of time.
 *
 * Slices count from each rank's `base_ns`, the first time seen on its own clock, so ranks whose
 * clocks are far apart still fill the same window at about the same moment. Where the cuts fall
 * decides what is stored together and never changes an answer. */
#pragma once

#include "common/array.h"
#include "common/number.h"

enum {
    CW_BAND_RANKS = 32,
    CW_SLICE_BITS = 32,      /* A slice is 2^32 ns, about 4.3 s, */
    CW_WIDE_SLICE_BITS = 35, /* or 34 s. */
    CW_LEVEL_BITS = 3,       /* A rollup covers eight of the level below. */
    CW_TOP_LEVEL = 5,        /* About 39 hours of the usual slices. */
};

static inline int64_t cw_band_of(int64_t rank)
{
    return rank / CW_BAND_RANKS;
}

/* How one rank's time is cut. All ranks of an attempt have the same width. */
typedef struct {
    int64_t base_ns; /* CW_NULL until it has a record with a time, */
    int64_t bits;    /* as is this. */
} cw_slicing;

/* Fits an int32_t and is never INT32_MIN. It means nothing, and does no harm, without a base. */
static inline int64_t cw_slice_of(int64_t time_ns, cw_slicing slicing)
{
    return time_ns == CW_NULL
               ? 0
               : cw_max((time_ns - slicing.base_ns) >> (slicing.bits & 63), -INT32_MAX);
}

static inline int64_t cw_slice_width_ns(cw_slicing slicing)
{
    return INT64_C(1) << slicing.bits;
}

/* The width for an attempt whose first batch is a file's and has these operations (cw_op). Where
 * ranks make few calls, what is stored for each window would outweigh them. One that begins
 * live never gets wide ones: its beginning says nothing of its pace, and each answer redoes its
 * last window.
 */
int64_t cw_slice_bits_for(const cw_array *ops);
