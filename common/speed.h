/* For the few functions that every event passes through. */
#pragma once

#include <stddef.h>

#define CW_INLINE __attribute__((always_inline)) static inline

/* Compiles a function and what is inlined in it a second time, for processors since 2013, and lets
 * the loader choose. Counting and shifting bits is several times slower with the older
 * instructions. A sanitizer is not ready when the loader chooses. */
#if defined(__x86_64__) && __GNUC__ >= 12 && !defined(__SANITIZE_ADDRESS__) &&                     \
    !defined(__SANITIZE_THREAD__)
#define CW_TUNED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define CW_TUNED
#endif

/* Asks the processor for memory that is needed soon, and that it cannot foresee. */
CW_INLINE void cw_prefetch(const void *start, size_t size)
{
    enum {
        CACHE_LINE = 64
    };
    for (size_t at = 0; at < size; at += CACHE_LINE)
        __builtin_prefetch((const char *)start + at);
}
