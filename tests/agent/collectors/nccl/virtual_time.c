#include "tests/agent/collectors/nccl/virtual_time.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SECOND INT64_C(1000000000)

static _Atomic int64_t held_ns; /* 0 while time is real. */
static int64_t wall_distance_ns;
static sem_t asleep, awake;

static int64_t real_ns(clockid_t clock)
{
    struct timespec now;
    syscall(SYS_clock_gettime, clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

void virtual_time_set(int64_t now_ns)
{
    if (!wall_distance_ns) {
        wall_distance_ns = real_ns(CLOCK_REALTIME) - real_ns(CLOCK_MONOTONIC);
        sem_init(&asleep, 0, 0);
        sem_init(&awake, 0, 0);
    }
    held_ns = now_ns;
}

int64_t virtual_time_now(void)
{
    return held_ns ? held_ns : real_ns(CLOCK_MONOTONIC);
}

void virtual_time_sweep(int count)
{
    sem_wait(&asleep);
    for (int i = 0; i < count; i++) {
        sem_post(&awake);
        sem_wait(&asleep);
    }
    sem_post(&asleep);
}

void virtual_time_release(void)
{
    held_ns = 0;
    sem_post(&awake);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

int clock_gettime(clockid_t clock, struct timespec *now)
{
    int64_t ns = held_ns;
    if (!ns || (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME))
        return (int)syscall(SYS_clock_gettime, clock, now);
    ns += clock == CLOCK_REALTIME ? wall_distance_ns : 0;
    *now = (struct timespec){ns / SECOND, ns % SECOND};
    return 0;
}

int nanosleep(const struct timespec *length, struct timespec *left)
{
    if (!held_ns)
        return (int)syscall(SYS_nanosleep, length, left);
    sem_post(&asleep);
    return sem_wait(&awake);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
