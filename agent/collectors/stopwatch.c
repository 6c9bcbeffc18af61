#include "agent/collectors/stopwatch.h"

#include <string.h>

#include "agent/collectors/commwatch.h"
#include "agent/collectors/text.h"

enum {
    TRIES = 4,        /* The first is slow, and any may be interrupted. */
    PRECISION = 1000, /* Of the pace. */
};

cw_stopwatch_mark cw_stopwatch_mark_now(void)
{
    char source[16];
    cw_stopwatch_mark best = {0};
    if (!cw_text_read(source, sizeof source,
                      "/sys/devices/system/clocksource/clocksource0/current_clocksource") ||
        strcmp(source, "tsc\n") != 0)
        return best;
    for (int i = 0; i < TRIES; i++) {
        cw_stopwatch_mark mark = {.before = cw_ticks()};
        mark.ns = commwatch_now();
        mark.after = cw_ticks();
        if (!i || mark.after - mark.before < best.after - best.before)
            best = mark;
    }
    return best;
}

cw_stopwatch cw_stopwatch_calibrate(cw_stopwatch_mark earlier)
{
    cw_stopwatch_mark now = cw_stopwatch_mark_now();
    uint64_t doubt = (earlier.after - earlier.before) + (now.after - now.before);
    if (!earlier.before || now.after <= earlier.before || now.ns <= earlier.ns ||
        doubt > (now.after - earlier.before) / PRECISION)
        return (cw_stopwatch){0};
    double tick_ns = (double)(now.ns - earlier.ns) / (double)(now.after - earlier.before);
    return (cw_stopwatch){(uint64_t)(CW_STOPWATCH_RANGE_NS / tick_ns),
                          (uint64_t)(tick_ns * 0x1p32)};
}
