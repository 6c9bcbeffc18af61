/* One band's rows by step, from when they are read from the store until each rank's are visited.
 * For a long job both take most of a second, so one band can be visited while the next is read. */
#pragma once

#include <pthread.h>

#include "aggregator/analysis/step_vector.h"

/* Gets each rank in turn: its rows (cw_activity), in the order of their steps. */
typedef cw_error *cw_rank_steps_fn(void *context, cw_array *rows);

typedef struct {
    int64_t band;
    const cw_filter *filter;
    cw_rank_steps_fn *visit;
    void *context;
    cw_step_vectors vectors;
    cw_array from_raw; /* cw_activity */

    bool has_thread; /* These are private. */
    pthread_t thread;
    _Atomic int64_t taken; /* Ranks that a thread has begun with, */
    int64_t visited;       /* and that are done. The mutex guards this, the error and the visits. */
    pthread_mutex_t mutex;
    pthread_cond_t has_visited;
    cw_error *error;
} cw_band_steps;

/* With `may_go_aside` it may return before it is done. `band` must then stay where it is. */
void cw_band_steps_visit(cw_band_steps *band, bool may_go_aside);

/* Helps to end the visit, if there is one, and leaves `band` zeroed. Returns `error`, or else the
 * visit's. */
CW_MUST_USE cw_error *cw_band_steps_finish(cw_band_steps *band, cw_error *error);
