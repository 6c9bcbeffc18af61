/* Turns what happened into what the ranks recorded of it: on their own clocks, without what is not
 * watched, and without what is lost. */
#pragma once

#include "tests/simulator/simulator.h"

typedef struct cw_sim_recorder cw_sim_recorder;

/* Hands the outputs the job's definitions at once. Borrows all that it is given. */
cw_sim_recorder *cw_sim_recorder_new(const cw_sim_options *options, cw_symbols *symbols,
                                     cw_sim_output *const *outputs, size_t output_count);
void cw_sim_recorder_free(cw_sim_recorder *recorder);

/* Takes an event of the timeline, and changes it. */
void cw_sim_record(cw_sim_recorder *recorder, cw_kind kind, void *record);

/* Adds the heartbeats and declared losses up to `true_ns`, before which nothing more will end. */
void cw_sim_record_until(cw_sim_recorder *recorder, int64_t true_ns);
