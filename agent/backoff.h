/* When to try a failed connection again, and when to tell the operator. It does no I/O and is
 * handed the time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/clock.h"

#define CW_FIRST_RETRY_NS (50 * CW_MILLISECOND)

/* Zeroed, all is well and a connection may be tried at once. */
typedef struct {
    uint64_t seed; /* Differs between agents, so that a fleet does not return in step. */
    /* The server is a local store's owner. It changes as processes come and go, so a gap is no
     * fault, and there is no fleet to spare it. */
    bool local;
    int64_t limit_ns; /* The current delay before jitter; 0 while all is well. */
    int64_t retry_at_ns;
    int64_t since_ns;
    bool reported;
} cw_backoff;

/* Doubles the limit and picks a delay from its upper half. True when it is time to complain, which
 * is at most once in a spell of trouble. */
bool cw_backoff_fail(cw_backoff *backoff, int64_t now_ns);

/* Ends the trouble. True if there had been a complaint. */
bool cw_backoff_succeed(cw_backoff *backoff);
