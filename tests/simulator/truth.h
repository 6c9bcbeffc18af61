/* The right answers for a simulated job, added up from its true timeline. It shares no code with
 * the aggregator's analysis, which it is there to check. docs/simulator.md lists the fields. */
#pragma once

#include <stdio.h>

#include "proto/model.h"
#include "tests/simulator/options.h"

typedef struct cw_sim_truth cw_sim_truth;

/* Borrows `options`. */
cw_sim_truth *cw_sim_truth_new(const cw_sim_options *options);
void cw_sim_truth_free(cw_sim_truth *truth);

/* Takes the timeline's events in the order in which it tells them. */
void cw_sim_truth_add(cw_sim_truth *truth, cw_kind kind, const void *record);

/* As one JSON object. */
void cw_sim_truth_write(cw_sim_truth *truth, FILE *out);
