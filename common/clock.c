#include "common/clock.h"

#include <errno.h>
#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * CW_SECOND + now.tv_nsec;
}

static struct timespec to_timespec(int64_t ns)
{
    return (struct timespec){ns / CW_SECOND, ns % CW_SECOND};
}

int64_t cw_monotonic_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t cw_wall_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t cw_thread_time_ns(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

void cw_sleep_ns(int64_t duration_ns)
{
    struct timespec left = to_timespec(duration_ns);
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

bool cw_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline_ns)
{
    struct timespec deadline = to_timespec(deadline_ns);
    return pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &deadline) != ETIMEDOUT;
}
