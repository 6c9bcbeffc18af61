/* How long things take. Faults that slow a rank or a link belong here. */
#pragma once

#include "proto/op_types.h"
#include "tests/simulator/options.h"

/* `draw` picks the noise: each call for one rank passes a new value. */
int64_t cw_sim_compute_ns(const cw_sim_options *options, int64_t rank, int64_t draw,
                          int64_t healthy_ns);
int64_t cw_sim_transfer_ns(const cw_sim_options *options, int64_t rank, int64_t draw, int64_t peer,
                           int64_t bytes);

bool cw_sim_same_host(const cw_sim_options *options, int64_t rank, int64_t peer);

/* What the member at `place` sends to the next one in a ring of `size`. */
int64_t cw_sim_ring_bytes(cw_op_type type, int64_t bytes, int64_t size, int64_t place);
