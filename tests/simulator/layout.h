/* The groups of a simulated job. Every rank is in one group along each axis. */
#pragma once

#include "proto/symbols.h"
#include "tests/simulator/options.h"

typedef enum {
    CW_SIM_TP,
    CW_SIM_PP,
    CW_SIM_DP,
    CW_SIM_WORLD,
    CW_SIM_EP,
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

static inline int64_t cw_sim_member(const cw_sim_group *group, int64_t place)
{
    return group->first + place % group->size * group->stride;
}

/* The member that `rank` sends to: the next in a ring, and for a last stage the one before. */
int64_t cw_sim_neighbour(const cw_sim_options *options, cw_sim_axis axis, int64_t rank);

extern const char *const cw_sim_roles[CW_SIM_AXIS_COUNT];

/* Such as "tp-3" or "world" or, without roles, a number. The caller frees it. */
char *cw_sim_group_name(const cw_sim_options *options, cw_sim_axis axis, int64_t index);

cw_symbol cw_sim_group_id(const cw_sim_options *options, cw_symbols *symbols, cw_sim_axis axis,
                          int64_t index);
