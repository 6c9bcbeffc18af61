/* How long things take, with all the faults that slow a device, a host or a link. */
#pragma once

#include "tests/simulator/schedule.h"

/* `draw` picks the noise: each call for one rank passes a new value. */
int64_t cw_sim_compute_ns(const cw_sim_options *options, int64_t rank, int64_t step, int64_t draw,
                          const cw_sim_action *action);
int64_t cw_sim_transfer_ns(const cw_sim_options *options, int64_t rank, int64_t step, int64_t draw,
                           int64_t peer, int64_t bytes);

/* For how long the host enqueues nothing at a CW_SIM_HOST action. */
int64_t cw_sim_pause_ns(const cw_sim_options *options, int64_t rank, int64_t step,
                        const cw_sim_action *action);

bool cw_sim_same_host(const cw_sim_options *options, int64_t rank, int64_t peer);

/* What the member at `place` sends to the next one in a ring of `size`. */
int64_t cw_sim_ring_bytes(cw_op_type type, int64_t bytes, int64_t size, int64_t place);

/* Whether the fault makes that rank's device or host slower. */
bool cw_sim_fault_slows(const cw_sim_options *options, const cw_sim_fault *fault, int64_t rank);
