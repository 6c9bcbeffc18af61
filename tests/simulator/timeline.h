/* Runs the ranks' schedules against each other and says what truly happened, in nanoseconds since
 * the job's start. */
#pragma once

#include "proto/model.h"
#include "tests/simulator/options.h"

typedef struct cw_sim_timeline cw_sim_timeline;

/* Gets a cw_step, cw_op, cw_task or cw_compute that has ended, and may change it. An operation
 * follows its transfers. When the job has stopped come the operations that never end, and a
 * cw_progress for each rank that died. */
typedef void cw_sim_event_fn(void *context, cw_kind kind, void *record);

/* Where a fault stopped its rank. */
typedef struct {
    int64_t step; /* CW_NULL if the rank has not got that far. */
    int64_t axis; /* Of the call that it was making. */
} cw_sim_strike;

typedef struct {
    /* The first and the last rank's end of the latest step that all have finished. Nothing more
     * will end before the first. */
    int64_t earliest_ns, latest_ns;
    int64_t stopped_ns; /* CW_NULL, or when the last rank came to a stand. */
    cw_sim_strike strikes[CW_SIM_MAX_FAULTS];
} cw_sim_status;

/* Borrows `options`, and `symbols`, to which it adds the text of all that it will tell. `event`
 * may be NULL. Unless it `tells_all`, it leaves out the transfers and compute that are not watched.
 */
cw_sim_timeline *cw_sim_timeline_new(const cw_sim_options *options, cw_symbols *symbols,
                                     cw_sim_event_fn *event, void *context, bool tells_all);
void cw_sim_timeline_free(cw_sim_timeline *timeline);

/* Takes every rank through the next step. False if the job has stopped instead, for good. */
bool cw_sim_timeline_step(cw_sim_timeline *timeline);

/* It is kept up to date for as long as the timeline lives. */
const cw_sim_status *cw_sim_timeline_status(const cw_sim_timeline *timeline);
