/* For tests that hold a simulated job to arithmetic. Any error fails the test. */
#pragma once

#include "tests/simulator/simulator.h"

/* Four steps without noise from time 0, in which a layer's forward pass takes 1 ms. */
cw_sim_options cw_sim_plain_job(int64_t tp, int64_t pp, int64_t dp, int64_t layers,
                                int64_t microbatches);

/* As --fault takes it. */
void cw_sim_add_fault(cw_sim_options *options, const char *text);

/* All that the job records. The caller frees it. */
cw_records cw_sim_collect(const cw_sim_options *options);

/* The rank's operation number `index` of that type. */
const cw_op *cw_sim_find_op(const cw_records *records, int64_t rank, const char *type,
                            size_t index);

/* Checks that the truth file holds each piece of text. The list ends with NULL. */
void cw_sim_assert_truth(const cw_sim_options *options, const char *const *pieces);
