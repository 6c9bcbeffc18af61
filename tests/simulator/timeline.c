#include "tests/simulator/timeline.h"

#include <assert.h>
#include <stdlib.h>

#include "common/memory.h"
#include "tests/simulator/costs.h"
#include "tests/simulator/machine.h"

enum {
    LAUNCH_NS = 1000, /* Between a rank's actions, so that some of its time is free. */
    HOST_SPEED = 10,  /* A host enqueues kernels so many times faster than they should run. */
};

static void compute(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action)
{
    cw_sim_rank *state = &timeline->ranks[rank];
    int64_t start_ns = state->now_ns;
    state->now_ns +=
        cw_sim_compute_ns(timeline->options, rank, state->step, state->draws++, action);
    state->host_ns = cw_min(state->host_ns + action->duration_ns / HOST_SPEED, state->now_ns);
    if (!timeline->tells_compute)
        return;
    cw_compute span;
    cw_row_clear(cw_kind_schema(CW_COMPUTE), &span);
    span.rank = rank;
    span.step = state->step;
    span.stream = 0;
    span.start_ns = start_ns;
    span.end_ns = state->now_ns;
    cw_sim_tell(timeline, CW_COMPUTE, &span);
}

/* False if the rank can go no further for now. */
static bool perform(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action)
{
    cw_sim_rank *state = &timeline->ranks[rank];
    switch (action->verb) {
    case CW_SIM_COMPUTE:
        compute(timeline, rank, action);
        break;
    case CW_SIM_HOST:
        state->now_ns += cw_sim_pause_ns(timeline->options, rank, state->step, action);
        state->host_ns = state->now_ns;
        break;
    case CW_SIM_ISSUE:
    case CW_SIM_POST:
        return cw_sim_make_call(timeline, rank, action);
    case CW_SIM_AWAIT:
        return cw_sim_await(timeline, rank, action);
    case CW_SIM_MESSAGES:
        return cw_sim_await_messages(timeline, rank, action);
    }
    return true;
}

static bool belongs_to(const cw_sim_options *options, int64_t step, const cw_sim_action *action)
{
    if (action->when == CW_SIM_AT_START)
        return options->warmup_steps && !step;
    if (action->when == CW_SIM_AT_CHECKPOINTS)
        return options->checkpoint_every && (step + 1) % options->checkpoint_every == 0;
    return true;
}

static void run_until_blocked(cw_sim_timeline *timeline, int64_t rank)
{
    cw_sim_rank *state = &timeline->ranks[rank];
    for (; !state->stopped_by && state->next < state->actions->count; state->next++) {
        const cw_sim_action *action = CW_AT(state->actions, cw_sim_action, state->next);
        if (!belongs_to(timeline->options, state->step, action))
            continue;
        if (!perform(timeline, rank, action))
            break;
        if (action->verb != CW_SIM_HOST && action->verb != CW_SIM_POST) {
            state->now_ns += LAUNCH_NS;
            state->host_ns += LAUNCH_NS;
        }
    }
    state->runnable = false;
}

static void end_step(cw_sim_timeline *timeline, int64_t rank)
{
    cw_sim_rank *state = &timeline->ranks[rank];
    cw_step step = {CW_NULL,       CW_NULL,     rank,   state->step_start_ns,
                    state->now_ns, state->step, CW_NULL};
    cw_sim_tell(timeline, CW_STEP, &step);
    state->step_start_ns = state->host_ns = state->now_ns;
    state->next = 0;
    state->step++;
}

/* Runs each rank to the end of its step or as far as it gets. Returns how many reach the end. */
static int64_t run_all(cw_sim_timeline *timeline)
{
    int64_t rank_count = cw_sim_ranks(timeline->options), finished = 0;
    for (int64_t rank = rank_count - 1; rank >= 0; rank--) {
        if (timeline->ranks[rank].step < timeline->options->steps)
            cw_sim_wake(timeline, rank);
    }
    while (timeline->runnable.count)
        run_until_blocked(timeline,
                          *CW_AT(&timeline->runnable, int64_t, --timeline->runnable.count));
    for (int64_t rank = 0; rank < rank_count; rank++) {
        if (timeline->ranks[rank].next == timeline->ranks[rank].actions->count) {
            end_step(timeline, rank);
            finished++;
        }
    }
    return finished;
}

bool cw_sim_timeline_step(cw_sim_timeline *timeline)
{
    int64_t rank_count = cw_sim_ranks(timeline->options);
    if (run_all(timeline) < rank_count) {
        assert(cw_sim_stops(timeline->options)); /* Or the schedule deadlocks. */
        /* Those that have finished the step get as far as the next one's world collective. */
        run_all(timeline);
        cw_sim_stand_still(timeline);
        return false;
    }
    cw_sim_status *status = &timeline->status;
    status->earliest_ns = CW_NULL;
    for (int64_t rank = 0; rank < rank_count; rank++) {
        status->earliest_ns = cw_min(status->earliest_ns, timeline->ranks[rank].now_ns);
        status->latest_ns = cw_max(status->latest_ns, timeline->ranks[rank].now_ns);
    }
    return true;
}

const cw_sim_status *cw_sim_timeline_status(const cw_sim_timeline *timeline)
{
    return &timeline->status;
}

static void make_groups(cw_sim_timeline *timeline, cw_sim_axis axis, cw_symbols *symbols)
{
    int64_t rank_count = cw_sim_ranks(timeline->options);
    int64_t count = rank_count / cw_sim_group_of(timeline->options, axis, 0).size;
    cw_sim_communicator *groups =
        cw_array_grow(&timeline->groups[axis], sizeof *groups, (size_t)count);
    for (int64_t rank = 0; rank < rank_count; rank++) {
        cw_sim_group shape = cw_sim_group_of(timeline->options, axis, rank);
        cw_sim_communicator *group = timeline->ranks[rank].groups[axis] = &groups[shape.index];
        if (shape.place)
            continue;
        *group = (cw_sim_communicator){.shape = shape};
        if (shape.size == 1)
            continue;
        group->id = cw_sim_group_id(timeline->options, symbols, axis, shape.index);
        group->arrived = cw_alloc(timeline->window * sizeof(int64_t));
        group->calls = cw_alloc(timeline->window * shape.size * sizeof(cw_sim_call));
    }
}

static void make_ranks(cw_sim_timeline *timeline)
{
    const cw_sim_options *options = timeline->options;
    for (int64_t rank = 0; rank < cw_sim_ranks(options); rank++) {
        cw_sim_rank *state = &timeline->ranks[rank];
        state->actions = &timeline->stages[cw_sim_stage_of(options, rank)];
        for (int port = 0; options->pp > 1 && port < CW_SIM_PORTS; port++)
            state->ports[port].calls = cw_alloc((options->microbatches + 1) * sizeof(cw_sim_call));
    }
}

cw_sim_timeline *cw_sim_timeline_new(const cw_sim_options *options, cw_symbols *symbols,
                                     cw_sim_event_fn *event, void *context, bool tells_all)
{
    cw_sim_timeline *timeline = cw_alloc(sizeof *timeline);
    *timeline = (cw_sim_timeline){
        options,
        event,
        context,
        .tells_transfers = event && (tells_all || options->transfers),
        .tells_compute = event && (tells_all || options->compute),
        .status.stopped_ns = CW_NULL,
        .sends = cw_sim_sends_of(options),
        /* Every layer's gradients, or one layer's with two all-gathers, and one out of order. */
        .window = cw_max(options->layers, 3) + 1,
        .stages = cw_alloc(options->pp * sizeof(cw_array)),
        .ranks = cw_alloc(cw_sim_ranks(options) * sizeof(cw_sim_rank)),
        .host_link = cw_symbols_add(symbols, "nvlink"),
        .network_link = cw_symbols_add(symbols, "rdma"),
    };
    for (size_t i = 0; i < CW_SIM_MAX_FAULTS; i++)
        timeline->status.strikes[i] = (cw_sim_strike){CW_NULL, CW_NULL};
    for (int type = 0; type < CW_OTHER_TYPE; type++)
        timeline->types[type] = cw_symbols_add(symbols, cw_op_type_name((cw_op_type)type));
    for (int64_t stage = 0; stage < options->pp; stage++)
        cw_sim_schedule(options, stage, &timeline->stages[stage]);
    make_ranks(timeline);
    for (int axis = 0; axis < CW_SIM_AXIS_COUNT; axis++)
        make_groups(timeline, (cw_sim_axis)axis, symbols);
    return timeline;
}

void cw_sim_timeline_free(cw_sim_timeline *timeline)
{
    for (int axis = 0; axis < CW_SIM_AXIS_COUNT; axis++) {
        CW_EACH (cw_sim_communicator, group, &timeline->groups[axis]) {
            free(group->arrived);
            free(group->calls);
        }
        cw_array_free(&timeline->groups[axis]);
    }
    for (int64_t rank = 0; rank < cw_sim_ranks(timeline->options); rank++) {
        for (int port = 0; port < CW_SIM_PORTS; port++)
            free(timeline->ranks[rank].ports[port].calls);
    }
    for (int64_t stage = 0; stage < timeline->options->pp; stage++)
        cw_array_free(&timeline->stages[stage]);
    cw_array_free(&timeline->runnable);
    free(timeline->stages);
    free(timeline->ranks);
    free(timeline);
}
