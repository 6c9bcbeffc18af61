#include "tests/simulator/layout.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/memory.h"

const char *const cw_sim_roles[CW_SIM_AXIS_COUNT] = {"tp", "pp", "dp", "world", "ep"};

cw_sim_group cw_sim_group_of(const cw_sim_options *options, cw_sim_axis axis, int64_t rank)
{
    int64_t replica = options->tp * options->pp;
    const int64_t sizes[] = {options->tp, options->pp, options->dp, cw_sim_ranks(options),
                             options->ep};
    const int64_t strides[] = {1, options->tp, replica, 1, replica};
    cw_sim_group group = {.stride = strides[axis], .size = sizes[axis]};
    group.place = rank / group.stride % group.size;
    group.first = rank - group.place * group.stride;
    group.index = rank / (group.stride * group.size) * group.stride + rank % group.stride;
    return group;
}

int64_t cw_sim_neighbour(const cw_sim_options *options, cw_sim_axis axis, int64_t rank)
{
    cw_sim_group group = cw_sim_group_of(options, axis, rank);
    bool turns_back = axis == CW_SIM_PP && group.place == group.size - 1;
    return cw_sim_member(&group, group.place + (turns_back ? -1 : 1));
}

char *cw_sim_group_name(const cw_sim_options *options, cw_sim_axis axis, int64_t index)
{
    if (!options->roles)
        return cw_format("%" PRId64, index * CW_SIM_AXIS_COUNT + axis);
    return axis == CW_SIM_WORLD ? cw_strdup(cw_sim_roles[axis])
                                : cw_format("%s-%" PRId64, cw_sim_roles[axis], index);
}

cw_symbol cw_sim_group_id(const cw_sim_options *options, cw_symbols *symbols, cw_sim_axis axis,
                          int64_t index)
{
    char *name = cw_sim_group_name(options, axis, index);
    cw_symbol id = cw_symbols_add(symbols, name);
    free(name);
    return id;
}
