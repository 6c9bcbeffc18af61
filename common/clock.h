#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define CW_MILLISECOND INT64_C(1000000)
#define CW_SECOND INT64_C(1000000000)

int64_t cw_monotonic_ns(void);
int64_t cw_wall_ns(void);
int64_t cw_thread_time_ns(void); /* The processor time that this thread has used. */
void cw_sleep_ns(int64_t duration_ns);

/* Waits until signalled or until the monotonic clock reaches `deadline_ns`; false at the latter. */
bool cw_cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline_ns);
