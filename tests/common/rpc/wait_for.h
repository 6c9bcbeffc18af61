/* Waiting for what other threads and processes do, with a limit that no healthy run comes near. */
#pragma once

#include "common/clock.h"
#include "tests/support.h"

#define SOON (cw_monotonic_ns() + 30 * CW_SECOND)
#define WAIT_FOR(condition)                                                                        \
    for (int64_t limit = SOON; !(condition); cw_sleep_ns(CW_MILLISECOND))                          \
    assert_true(cw_monotonic_ns() < limit)
