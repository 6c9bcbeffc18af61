/* The groups of a simulated job. Every rank is in one group along each axis. */
#pragma once

#include "proto/symbols.h"
#include "tests/simulator/options.h"

typedef enum {
    CW_SIM_TP,
    CW_SIM_PP,
    CW_SIM_DP,
    CW_SIM_WORLD,
    CW_SIM_AXIS_COUNT,
} cw_sim_axis;

/* The members are first, first + stride, and so on. */
typedef struct {
    int64_t first;
    int64_t stride;
    int64_t size;
    int64_t index; /* Among the groups of its axis. */
    int64_t place; /* The local rank of the rank that was asked about. */
} cw_sim_group;

cw_sim_group cw_sim_group_of(const cw_sim_options *options, cw_sim_axis axis, int64_t rank);

const char *cw_sim_role(cw_sim_axis axis);

/* Such as "tp-3", or "world". */
cw_symbol cw_sim_group_id(cw_symbols *symbols, cw_sim_axis axis, int64_t index);
