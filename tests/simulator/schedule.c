#include "tests/simulator/schedule.h"

#include <assert.h>

#include "common/memory.h"

/* Sizes for each nanosecond of a layer's forward pass, which keep the share of communication the
 * same for a step of any length. */
enum {
    ACTIVATION_BYTES_PER_NS = 8,
    PARAMETER_BYTES_PER_NS = 16,
    GRADIENT_BYTES_PER_NS = 32,
    SCALAR_BYTES = 8,
};

typedef struct {
    const cw_sim_options *options;
    cw_sim_sends sends;
    int64_t stage;
    int64_t forward_ns; /* Of one layer. The backward pass takes twice as long. */
    cw_array *actions;
    /* What the actions that are added next belong to. */
    cw_sim_when when;
    int64_t microbatch, layer;
    int64_t issued[CW_SIM_AXIS_COUNT];
    int64_t gathered[CW_SIM_MAX_LAYERS]; /* `issued` just after each layer's all-gather. */
} plan;

static void add(plan *step, cw_sim_action action)
{
    action.when = step->when;
    action.microbatch = step->microbatch;
    action.layer = step->layer;
    *CW_PUSH(step->actions, cw_sim_action) = action;
}

static void compute(plan *step, cw_sim_work work, int64_t duration_ns)
{
    add(step, (cw_sim_action){CW_SIM_COMPUTE, .work = work, .duration_ns = duration_ns});
}

static void on_host(plan *step, cw_sim_work work)
{
    add(step, (cw_sim_action){CW_SIM_HOST, .work = work});
}

static void issue(plan *step, cw_sim_axis axis, cw_op_type type, cw_sim_work work, int64_t bytes)
{
    if (cw_sim_group_of(step->options, axis, 0).size < 2)
        return;
    add(step, (cw_sim_action){CW_SIM_ISSUE, axis, type, work, .bytes = bytes});
    step->issued[axis]++;
}

static void await(plan *step, cw_sim_axis axis, int64_t behind)
{
    add(step, (cw_sim_action){CW_SIM_AWAIT, axis, .behind = behind});
}

static void collective(plan *step, cw_sim_axis axis, cw_op_type type, cw_sim_work work,
                       int64_t bytes)
{
    issue(step, axis, type, work, bytes);
    await(step, axis, 0);
}

static int64_t activation_bytes(const plan *step)
{
    return step->forward_ns * ACTIVATION_BYTES_PER_NS;
}

static void reduce_gradients(plan *step)
{
    issue(step, CW_SIM_DP, step->options->fsdp ? CW_REDUCE_SCATTER : CW_ALL_REDUCE, CW_SIM_FIXED,
          step->forward_ns * GRADIENT_BYTES_PER_NS);
}

/* Two neighbours that each waited for a send before receiving would wait for ever. So a receive
 * takes the place of the wait for a send to the same peer, and one wait follows both. */
static bool join_send(plan *step, int64_t towards)
{
    if (step->sends == CW_SIM_BUFFERED || step->actions->count < 2)
        return false;
    const cw_sim_action *post = CW_AT(step->actions, cw_sim_action, step->actions->count - 2);
    bool joins = post->verb == CW_SIM_POST && post->type == CW_SEND && post->towards == towards;
    step->actions->count -= joins;
    return joins;
}

static void exchange(plan *step, cw_op_type type, int64_t towards)
{
    if (step->stage + towards < 0 || step->stage + towards >= step->options->pp)
        return;
    bool joined = type == CW_RECV && join_send(step, towards);
    add(step,
        (cw_sim_action){CW_SIM_POST, CW_SIM_PP, type, CW_SIM_TOKENS,
                        .bytes = activation_bytes(step), .towards = towards, .joined = joined});
    add(step, (cw_sim_action){CW_SIM_MESSAGES, .leaves_sends = step->sends == CW_SIM_BACKGROUND});
}

/* The `index`th layer of a pass needs its parameters, and the next one's are fetched meanwhile. */
static void gather_parameters(plan *step, int64_t index)
{
    int64_t ahead = step->options->overlap;
    for (int64_t next = index ? index + ahead : 0;
         next <= index + ahead && next < step->options->layers; next++) {
        issue(step, CW_SIM_DP, CW_ALL_GATHER, CW_SIM_FIXED,
              step->forward_ns * PARAMETER_BYTES_PER_NS);
        step->gathered[next] = step->issued[CW_SIM_DP];
    }
    await(step, CW_SIM_DP, step->issued[CW_SIM_DP] - step->gathered[index]);
}

/* With experts, half of a layer is theirs, between a dispatch and a combine. */
static void compute_layer(plan *step, int64_t duration_ns)
{
    int64_t expert_ns = step->options->ep > 1 ? duration_ns / 2 : 0;
    compute(step, CW_SIM_TOKENS, duration_ns - expert_ns);
    if (step->options->ep == 1)
        return;
    collective(step, CW_SIM_EP, CW_ALLTOALLV, CW_SIM_TOKENS, activation_bytes(step));
    compute(step, CW_SIM_ROUTED, expert_ns);
    collective(step, CW_SIM_EP, CW_ALLTOALLV, CW_SIM_ROUTED, activation_bytes(step));
}

static void pass_layers(plan *step, bool backward)
{
    const cw_sim_options *options = step->options;
    bool last_microbatch = step->microbatch == options->microbatches - 1;
    bool reduces = backward && (options->fsdp || (options->overlap && last_microbatch));
    for (int64_t index = 0; index < options->layers; index++) {
        step->layer = backward ? options->layers - 1 - index : index;
        if (options->fsdp)
            gather_parameters(step, index);
        compute_layer(step, (backward ? 2 : 1) * step->forward_ns);
        if (reduces)
            reduce_gradients(step);
        if (reduces && !options->overlap)
            await(step, CW_SIM_DP, 0);
        issue(step, CW_SIM_TP, backward ? CW_REDUCE_SCATTER : CW_ALL_REDUCE, CW_SIM_TOKENS,
              activation_bytes(step));
        await(step, CW_SIM_TP, options->overlap_tp && index < options->layers - 1);
    }
}

static void forward(plan *step, int64_t microbatch)
{
    step->microbatch = microbatch;
    exchange(step, CW_RECV, -1);
    on_host(step, CW_SIM_FORWARD);
    pass_layers(step, false);
    exchange(step, CW_SEND, 1);
}

static void backward(plan *step, int64_t microbatch)
{
    step->microbatch = microbatch;
    exchange(step, CW_RECV, 1);
    pass_layers(step, true);
    exchange(step, CW_SEND, -1);
}

/* Keeps `ahead` more forward passes done than backward ones, for as long as there are any. */
static void alternate(plan *step, int64_t ahead)
{
    int64_t count = step->options->microbatches;
    for (int64_t forwards = 0, backwards = 0; backwards < count; backwards++) {
        for (; forwards < count && forwards <= backwards + ahead; forwards++)
            forward(step, forwards);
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
static const char *const send_names[] = {"buffered", "rendezvous", "paired", "background"};

cw_error *cw_sim_check_schedule(const cw_sim_options *options)
{
    int64_t index;
    CW_TRY(cw_sim_choose("schedule", options->schedule, names, CW_COUNT(names), &index));
    return cw_sim_choose("way to send", options->sends, send_names, CW_COUNT(send_names), &index);
}

static int64_t index_of(const char *word, const char *const *words, size_t count)
{
    int64_t index;
    cw_error *error = cw_sim_choose("word", word, words, count, &index);
    assert(!error);
    return index;
}

cw_sim_sends cw_sim_sends_of(const cw_sim_options *options)
{
    return (cw_sim_sends)index_of(options->sends, send_names, CW_COUNT(send_names));
}

static void begin_step(plan *step)
{
    step->when = CW_SIM_AT_START;
    collective(step, CW_SIM_WORLD, CW_BARRIER, CW_SIM_FIXED, 0);
    collective(step, CW_SIM_DP, CW_BROADCAST, CW_SIM_FIXED,
               step->forward_ns * PARAMETER_BYTES_PER_NS);
    step->when = CW_SIM_ALWAYS;
    on_host(step, CW_SIM_INPUT);
    collective(step, CW_SIM_TP, CW_BROADCAST, CW_SIM_FIXED, step->forward_ns);
}

static void end_step(plan *step)
{
    const cw_sim_options *options = step->options;
    if (step->sends == CW_SIM_BACKGROUND)
        add(step, (cw_sim_action){.verb = CW_SIM_MESSAGES});
    for (int64_t layer = 0; !options->overlap && !options->fsdp && layer < options->layers; layer++)
        reduce_gradients(step);
    await(step, CW_SIM_DP, 0);
    collective(step, CW_SIM_WORLD, CW_ALL_REDUCE, CW_SIM_FIXED, SCALAR_BYTES);
    compute(step, CW_SIM_FIXED, step->forward_ns);
    if (!options->fsdp)
        collective(step, CW_SIM_DP, CW_ALL_GATHER, CW_SIM_FIXED, activation_bytes(step));
    step->when = CW_SIM_AT_CHECKPOINTS;
    on_host(step, CW_SIM_SAVE);
    collective(step, CW_SIM_WORLD, CW_BARRIER, CW_SIM_FIXED, 0);
}

void cw_sim_schedule(const cw_sim_options *options, int64_t stage, cw_array *actions)
{
    /* The optimizer takes as long as one layer's forward pass. */
    int64_t shares = 3 * options->layers * options->microbatches + 1;
    plan step = {options, cw_sim_sends_of(options), stage,
                 cw_max(options->step_us * 1000 / shares, 1), .actions = actions};
    begin_step(&step);
    passes[index_of(options->schedule, names, CW_COUNT(names))](&step);
    end_step(&step);
}
