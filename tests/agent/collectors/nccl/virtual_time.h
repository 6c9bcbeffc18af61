/* Gives a test the clocks of its process, and with them the plugin's thread that sweeps. It
 * replaces clock_gettime() and nanosleep(), so it must come before the C library. */
#pragma once

#include <stdint.h>

/* Holds CLOCK_MONOTONIC at this reading. The wall clock keeps its distance from it. */
void virtual_time_set(int64_t now_ns);
int64_t virtual_time_now(void);

/* Lets the plugin sweep so many times, and waits for that. It must have a communicator. */
void virtual_time_sweep(int count);

/* Goes back to the real clocks for good. */
void virtual_time_release(void);
