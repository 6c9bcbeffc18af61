/* The live sources whose definitions are missing, on their way from the worker, which notices, to
 * the writer, whose acknowledgement tells the agent. Any thread may use it. */
#pragma once

#include <pthread.h>

#include "common/map.h"

typedef struct {
    pthread_mutex_t mutex;
    cw_map sources;
} cw_undefined;

void cw_undefined_init(cw_undefined *undefined);
void cw_undefined_free(cw_undefined *undefined);

/* It may forget others, which their next batch brings back. */
void cw_undefined_set(cw_undefined *undefined, int64_t source, bool is_undefined);

/* Whether it was set since the last call. */
bool cw_undefined_take(cw_undefined *undefined, int64_t source);
