#include "tests/simulator/schedule.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "common/memory.h"
#include "common/suggest.h"

/* Sizes for each nanosecond of a layer's forward pass, which keep the share of communication the
 * same for a step of any length. */
enum {
    ACTIVATION_BYTES_PER_NS = 8,
    GRADIENT_BYTES_PER_NS = 32,
    SCALAR_BYTES = 8,
};

typedef struct {
    const cw_sim_options *options;
    int64_t stage;
    int64_t forward_ns; /* Of one layer. The backward pass takes twice as long. */
    cw_array *actions;
} plan;

static void add(plan *step, cw_sim_action action)
{
    *CW_PUSH(step->actions, cw_sim_action) = action;
}

static void compute(plan *step, int64_t duration_ns)
{
    add(step, (cw_sim_action){CW_SIM_COMPUTE, .duration_ns = duration_ns});
}

static void issue(plan *step, cw_sim_axis axis, cw_op_type type, int64_t bytes)
{
    if (cw_sim_group_of(step->options, axis, 0).size > 1)
        add(step, (cw_sim_action){CW_SIM_ISSUE, axis, type, .bytes = bytes});
}

static void await(plan *step, cw_sim_axis axis)
{
    add(step, (cw_sim_action){CW_SIM_AWAIT, .axis = axis});
}

static void collective(plan *step, cw_sim_axis axis, cw_op_type type, int64_t bytes)
{
    issue(step, axis, type, bytes);
    await(step, axis);
}

static int64_t activation_bytes(const plan *step)
{
    return step->forward_ns * ACTIVATION_BYTES_PER_NS;
}

static int64_t gradient_bytes(const plan *step)
{
    return step->forward_ns * GRADIENT_BYTES_PER_NS;
}

static void exchange(plan *step, cw_sim_verb verb, int64_t towards)
{
    cw_op_type type = verb == CW_SIM_SEND ? CW_SEND : CW_RECV;
    if (step->stage + towards >= 0 && step->stage + towards < step->options->pp)
        add(step,
            (cw_sim_action){verb, CW_SIM_PP, type, activation_bytes(step), .towards = towards});
}

static void forward(plan *step)
{
    exchange(step, CW_SIM_RECV, -1);
    for (int64_t layer = 0; layer < step->options->layers; layer++) {
        compute(step, step->forward_ns);
        collective(step, CW_SIM_TP, CW_ALL_REDUCE, activation_bytes(step));
    }
    exchange(step, CW_SIM_SEND, 1);
}

static void backward(plan *step, int64_t microbatch)
{
    bool reduces = step->options->overlap && microbatch == step->options->microbatches - 1;
    exchange(step, CW_SIM_RECV, 1);
    for (int64_t layer = 0; layer < step->options->layers; layer++) {
        compute(step, 2 * step->forward_ns);
        if (reduces)
            issue(step, CW_SIM_DP, CW_ALL_REDUCE, gradient_bytes(step));
        collective(step, CW_SIM_TP, CW_REDUCE_SCATTER, activation_bytes(step));
    }
    exchange(step, CW_SIM_SEND, -1);
}

/* Keeps `ahead` more forward passes done than backward ones, for as long as there are any. */
static void alternate(plan *step, int64_t ahead)
{
    int64_t count = step->options->microbatches;
    for (int64_t forwards = 0, backwards = 0; backwards < count; backwards++) {
        for (; forwards < count && forwards <= backwards + ahead; forwards++)
            forward(step);
        backward(step, backwards);
    }
}

static void one_forward_one_backward(plan *step)
{
    alternate(step, step->options->pp - 1 - step->stage);
}

static void all_forward_then_backward(plan *step)
{
    alternate(step, step->options->microbatches);
}

static const char *const names[] = {"1f1b", "gpipe"};
static void (*const passes[CW_COUNT(names)])(plan *) = {one_forward_one_backward,
                                                        all_forward_then_backward};

static size_t index_of(const char *name)
{
    size_t index = 0;
    while (index < CW_COUNT(names) && strcmp(names[index], name) != 0)
        index++;
    return index;
}

cw_error *cw_sim_check_schedule(const char *name)
{
    if (index_of(name) < CW_COUNT(names))
        return NULL;
    char *suggestion = cw_suggest(name, names, CW_COUNT(names));
    cw_error *error = cw_error_new(CW_USAGE, "no schedule '%s'; %s", name, suggestion);
    free(suggestion);
    return error;
}

void cw_sim_schedule(const cw_sim_options *options, int64_t stage, cw_array *actions)
{
    /* The optimizer takes as long as one layer's forward pass. */
    int64_t shares = 3 * options->layers * options->microbatches + 1;
    plan step = {options, stage, cw_max(options->step_us * 1000 / shares, 1), actions};

    collective(&step, CW_SIM_TP, CW_BROADCAST, step.forward_ns);
    size_t schedule = index_of(options->schedule);
    assert(schedule < CW_COUNT(passes));
    passes[schedule](&step);
    for (int64_t layer = 0; !options->overlap && layer < options->layers; layer++)
        issue(&step, CW_SIM_DP, CW_ALL_REDUCE, gradient_bytes(&step));
    await(&step, CW_SIM_DP);
    collective(&step, CW_SIM_WORLD, CW_ALL_REDUCE, SCALAR_BYTES);
    compute(&step, step.forward_ns);
    collective(&step, CW_SIM_DP, CW_ALL_GATHER, activation_bytes(&step));
}
