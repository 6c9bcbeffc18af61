/* How much work each rank is given: uneven microbatches, and the routing of tokens to experts. */
#pragma once

#include "tests/simulator/schedule.h"

/* The tokens that `src` sends to the experts of `dst`, where an average microbatch is 1. */
double cw_sim_routed(const cw_sim_options *options, int64_t src, int64_t dst, int64_t step,
                     const cw_sim_action *action);

/* The action's work on that rank, where the average is 1. */
double cw_sim_load(const cw_sim_options *options, int64_t rank, int64_t step,
                   const cw_sim_action *action);

/* What the rank hands to the action's call. */
int64_t cw_sim_bytes(const cw_sim_options *options, int64_t rank, int64_t step,
                     const cw_sim_action *action);
