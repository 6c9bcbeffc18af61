#include "tests/simulator/workload.h"

enum {
    ROUTING_PERCENT = 10, /* An expert gets up to this much more or less than its share. */
    ELEMENT_BYTES = 2,
};

static double tokens(const cw_sim_options *options, int64_t rank, int64_t step, int64_t microbatch)
{
    int64_t percent = options->uneven_percent, replica = cw_sim_replica_of(options, rank);
    CW_SIM_EACH_FAULT (fault, options) {
        if (fault->kind == CW_SIM_DATA_IMBALANCE && cw_sim_fault_is_on(fault, step))
            percent = cw_max(percent, fault->percent);
    }
    if (!percent)
        return 1;
    /* Half is the replica's luck with its whole batch, and half is the microbatch's own. */
    double luck = cw_sim_fraction(options, CW_SIM_BATCH, replica, step) +
                  cw_sim_fraction(options, CW_SIM_MICROBATCH, replica,
                                  step * options->microbatches + microbatch);
    return 1 + (luck - 1) * (double)percent / 100;
}

/* The part of its group's tokens that goes to the rank. Every group holds a copy of a hot expert,
 * in the same place. */
static double share(const cw_sim_options *options, int64_t rank, int64_t step,
                    const cw_sim_action *action)
{
    int64_t draw = (step * options->microbatches + action->microbatch) * options->layers;
    double luck =
        cw_sim_fraction(options, CW_SIM_ROUTING, rank / options->tp, draw + action->layer);
    double weight = 1 + (2 * luck - 1) * ROUTING_PERCENT / 100, total = (double)options->ep;
    CW_SIM_EACH_FAULT (fault, options) {
        if (fault->kind != CW_SIM_HOT_EXPERT || !cw_sim_fault_is_on(fault, step) ||
            cw_sim_stage_of(options, rank) != cw_sim_stage_of(options, fault->rank))
            continue;
        double extra = (double)fault->percent / 100;
        int64_t apart = cw_sim_replica_of(options, rank) - cw_sim_replica_of(options, fault->rank);
        weight *= apart % options->ep ? 1 : 1 + extra;
        total += extra;
    }
    return weight / total;
}

double cw_sim_routed(const cw_sim_options *options, int64_t src, int64_t dst, int64_t step,
                     const cw_sim_action *action)
{
    return tokens(options, src, step, action->microbatch) * share(options, dst, step, action);
}

double cw_sim_load(const cw_sim_options *options, int64_t rank, int64_t step,
                   const cw_sim_action *action)
{
    if (action->work != CW_SIM_ROUTED)
        return action->work == CW_SIM_TOKENS ? tokens(options, rank, step, action->microbatch) : 1;
    cw_sim_group group = cw_sim_group_of(options, CW_SIM_EP, rank);
    double all = 0;
    for (int64_t place = 0; place < group.size; place++)
        all += tokens(options, cw_sim_member(&group, place), step, action->microbatch);
    return all * share(options, rank, step, action);
}

int64_t cw_sim_bytes(const cw_sim_options *options, int64_t rank, int64_t step,
                     const cw_sim_action *action)
{
    /* Sequences are padded or packed to one length, unless sizes show them. Routing always shows.
     */
    if (action->work == CW_SIM_FIXED || (action->axis != CW_SIM_EP && !options->sizes_show_data))
        return action->bytes;
    double bytes = (double)action->bytes * cw_sim_load(options, rank, step, action);
    return (int64_t)(bytes / ELEMENT_BYTES) * ELEMENT_BYTES;
}
