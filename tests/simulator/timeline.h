/* Runs the ranks' schedules against each other and says what truly happened, in nanoseconds since
 * the job's start. A collective ends for all its members once the last has arrived and the slowest
 * link has done its transfer; a receive ends no sooner than its send. */
#pragma once

#include "proto/model.h"
#include "tests/simulator/options.h"

typedef struct cw_sim_timeline cw_sim_timeline;

/* Gets a cw_step, cw_op, cw_task or cw_compute that has ended, and may change it. */
typedef void cw_sim_event_fn(void *context, cw_kind kind, void *record);

/* Borrows `options`, and `symbols`, to which it adds the text of all that it will tell. */
cw_sim_timeline *cw_sim_timeline_new(const cw_sim_options *options, cw_symbols *symbols,
                                     cw_sim_event_fn *event, void *context);
void cw_sim_timeline_free(cw_sim_timeline *timeline);

/* Takes every rank through the next step. Returns a time before which nothing more will end. */
int64_t cw_sim_timeline_step(cw_sim_timeline *timeline);
