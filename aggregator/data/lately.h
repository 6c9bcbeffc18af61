/* Which jobs have been heard of lately, so that they are found without reading every job that the
 * store has. It is in memory only. Any thread may use it. */
#pragma once

#include <pthread.h>

#include "common/clock.h"
#include "proto/symbols.h"
#include "storage/store.h"

#define CW_LATELY_NS (900 * CW_SECOND)

typedef struct {
    cw_symbol job;
    int64_t heard_ns; /* On the wall clock. */
} cw_heard_job;

/* Zeroed, it is empty. */
typedef struct {
    pthread_mutex_t mutex; /* Guards all below. */
    cw_map jobs;           /* cw_heard_job */
    int64_t swept_ns;
    bool has_read_store;
} cw_lately;

/* `job` is as a batch names it. */
void cw_lately_note(cw_lately *lately, const char *job, int64_t now_ns);

/* Appends the jobs (cw_heard_job) of the last CW_LATELY_NS, in no order. The first call alone reads
 * the store, for those that were heard of before this process started. */
CW_MUST_USE cw_error *cw_lately_list(cw_lately *lately, cw_reader *reader, int64_t now_ns,
                                     cw_array *jobs);

void cw_lately_free(cw_lately *lately);
