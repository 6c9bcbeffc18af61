/* Times short stretches by the processor's counter, at a fraction of the cost of reading the clock.
 *
 * A reading of the clock waits for all earlier instructions, and is a third of what an operation
 * costs to record. That matters only if the operation is short, and over so short a stretch the
 * counter and the clock cannot drift apart. So whatever befalls the counter, as when a virtual
 * machine is moved, no length is wrong by more than CW_STOPWATCH_RANGE_NS. */
#pragma once

#include <stdint.h>

enum {
    CW_STOPWATCH_RANGE_NS = 20000
};

/* Zeroed, it times nothing. */
typedef struct {
    uint64_t range;   /* In ticks. */
    uint64_t tick_ns; /* Times 2^32. */
} cw_stopwatch;

/* One reading of the clock, between two of the counter. */
typedef struct {
    uint64_t before, after;
    int64_t ns;
} cw_stopwatch_mark;

/* Zeroed unless the kernel keeps its own time by that counter. */
cw_stopwatch_mark cw_stopwatch_mark_now(void);

/* From the pace since `earlier`. Zeroed if that was too recent to tell. */
cw_stopwatch cw_stopwatch_calibrate(cw_stopwatch_mark earlier);

static inline uint64_t cw_ticks(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* `ticks` is below the range. */
static inline int64_t cw_stopwatch_ns(const cw_stopwatch *watch, uint64_t ticks)
{
    return (int64_t)(ticks * watch->tick_ns >> 32);
}
