#pragma once

#include <stdint.h>

/* Folds `value` into a running digest, all of whose bits are well mixed (by SplitMix64's
 * finaliser). Digests are never stored. */
static inline uint64_t cw_digest(uint64_t digest, int64_t value)
{
    uint64_t bits = (digest ^ (uint64_t)value) + UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}
