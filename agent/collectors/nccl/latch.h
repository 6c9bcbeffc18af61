/* A lock that NCCL's threads can take without ever blocking: it is held for nanoseconds, and
 * whoever does not get it within microseconds does without. It is the lowest bit of a word. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef _Atomic uint32_t cw_latch;

enum {
    CW_LATCH_HELD = 1,
    CW_LATCH_TRIES = 20000,
};

/* For values that threads share without depending on their order. */
#define CW_PEEK(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define CW_POKE(atomic, value) atomic_store_explicit(&(atomic), value, memory_order_relaxed)

static inline bool cw_latch_try(cw_latch *latch)
{
    return !(atomic_fetch_or_explicit(latch, CW_LATCH_HELD, memory_order_acquire) & CW_LATCH_HELD);
}

static inline bool cw_latch_take(cw_latch *latch)
{
    if (__builtin_expect(cw_latch_try(latch), true))
        return true;
    for (int tries = 0; tries < CW_LATCH_TRIES; tries++) {
        if (!(CW_PEEK(*latch) & CW_LATCH_HELD) && cw_latch_try(latch))
            return true;
    }
    return false;
}

/* `word` is what others may read without the latch. Its lowest bit is clear. */
static inline void cw_latch_release(cw_latch *latch, uint32_t word)
{
    atomic_store_explicit(latch, word, memory_order_release);
}
