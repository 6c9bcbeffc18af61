#include "tests/simulator/layout.h"

#include <inttypes.h>
#include <stdio.h>

cw_sim_group cw_sim_group_of(const cw_sim_options *options, cw_sim_axis axis, int64_t rank)
{
    const int64_t sizes[] = {options->tp, options->pp, options->dp, cw_sim_ranks(options)};
    const int64_t strides[] = {1, options->tp, options->tp * options->pp, 1};
    cw_sim_group group = {.stride = strides[axis], .size = sizes[axis]};
    group.place = rank / group.stride % group.size;
    group.first = rank - group.place * group.stride;
    group.index = rank / (group.stride * group.size) * group.stride + rank % group.stride;
    return group;
}

const char *cw_sim_role(cw_sim_axis axis)
{
    static const char *const roles[] = {"tp", "pp", "dp", "world"};
    return roles[axis];
}

cw_symbol cw_sim_group_id(cw_symbols *symbols, cw_sim_axis axis, int64_t index)
{
    char id[32];
    snprintf(id, sizeof id, "%s-%" PRId64, cw_sim_role(axis), index);
    return cw_symbols_add(symbols, axis == CW_SIM_WORLD ? cw_sim_role(axis) : id);
}
