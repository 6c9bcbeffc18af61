#include "tests/simulator/timeline.h"

#include <assert.h>
#include <stdlib.h>

#include "common/memory.h"
#include "tests/simulator/costs.h"
#include "tests/simulator/schedule.h"

enum {
    LAUNCH_NS = 1000, /* Between a rank's actions, so that some of its time is free. */
    COPY_NS = 500,    /* For a receive to take a message that has arrived. */
};

typedef struct {
    cw_sim_group shape;
    cw_symbol id;
    int64_t completed; /* Collectives. */
    int64_t free_ns;   /* When the last of them ended. */
    /* For the collectives in flight, by number modulo the window: how many members have issued it,
     * and when each did. */
    int64_t *arrived;
    int64_t *issued_ns;
} group_state;

/* Messages from one neighbouring stage. */
typedef struct {
    cw_array arrivals_ns; /* Of this step's. */
    size_t taken;
    int64_t earlier; /* How many there were in earlier steps. */
} inbox;

typedef struct {
    const cw_array *actions;
    size_t next;
    int64_t now_ns;
    int64_t step_start_ns;
    int64_t draws;
    int64_t issued[CW_SIM_AXIS_COUNT];
    group_state *groups[CW_SIM_AXIS_COUNT];
    inbox inboxes[2]; /* From the stage before, and from the one after. */
    bool runnable;
} rank_state;

struct cw_sim_timeline {
    const cw_sim_options *options;
    cw_sim_event_fn *event;
    void *context;
    int64_t step;
    int64_t window;   /* The most collectives that one group has in flight. */
    cw_array *stages; /* The actions of each. */
    rank_state *ranks;
    cw_array groups[CW_SIM_AXIS_COUNT]; /* group_state */
    cw_array runnable;                  /* Ranks. */
    cw_symbol types[CW_OTHER_TYPE];
    cw_symbol host_link;
    cw_symbol network_link;
};

static void wake(cw_sim_timeline *timeline, int64_t rank)
{
    if (!timeline->ranks[rank].runnable)
        *CW_PUSH(&timeline->runnable, int64_t) = rank;
    timeline->ranks[rank].runnable = true;
}

static cw_op new_op(const cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action,
                    int64_t seq)
{
    cw_op op;
    cw_row_clear(cw_kind_schema(CW_OP), &op);
    op.rank = rank;
    op.group = timeline->ranks[rank].groups[action->axis]->id;
    op.seq = seq;
    op.type = timeline->types[action->type];
    op.bytes = action->bytes;
    op.step = timeline->step;
    return op;
}

/* The transfer fills the last `duration_ns` of its operation. */
static void tell_transfer(cw_sim_timeline *timeline, const cw_op *op, int64_t peer, int64_t bytes,
                          int64_t duration_ns)
{
    cw_task task;
    cw_row_clear(cw_kind_schema(CW_TASK), &task);
    task.rank = op->rank;
    task.start_ns = op->end_ns - duration_ns;
    task.end_ns = op->end_ns;
    task.group = op->group;
    task.seq = op->seq;
    task.peer = peer;
    task.bytes = bytes;
    task.link = cw_sim_same_host(timeline->options, op->rank, peer) ? timeline->host_link
                                                                    : timeline->network_link;
    timeline->event(timeline->context, CW_TASK, &task);
}

static int64_t member_at(const cw_sim_group *shape, int64_t place)
{
    return shape->first + place % shape->size * shape->stride;
}

static int64_t slowest_hop_ns(cw_sim_timeline *timeline, const cw_sim_group *shape,
                              const cw_sim_action *action, int64_t seq)
{
    /* Numbered apart from the draws of the ranks' own actions, whose order is not fixed here. */
    int64_t draw = -1 - (seq * CW_SIM_AXIS_COUNT + action->axis), slowest_ns = 0;
    for (int64_t place = 0; place < shape->size; place++) {
        int64_t bytes = cw_sim_ring_bytes(action->type, action->bytes, shape->size, place);
        slowest_ns =
            cw_max(slowest_ns, cw_sim_transfer_ns(timeline->options, member_at(shape, place), draw,
                                                  member_at(shape, place + 1), bytes));
    }
    return slowest_ns;
}

static void complete(cw_sim_timeline *timeline, group_state *group, const cw_sim_action *action,
                     const int64_t *issued_ns)
{
    const cw_sim_group *shape = &group->shape;
    int64_t last_ns = group->free_ns;
    for (int64_t place = 0; place < shape->size; place++)
        last_ns = cw_max(last_ns, issued_ns[place]);
    int64_t transit_ns = slowest_hop_ns(timeline, shape, action, group->completed);

    for (int64_t place = 0; place < shape->size; place++) {
        cw_op op = new_op(timeline, member_at(shape, place), action, group->completed);
        op.start_ns = cw_max(issued_ns[place], group->free_ns);
        op.end_ns = last_ns + transit_ns;
        op.peer = action->type == CW_BROADCAST ? shape->first : CW_NULL;
        int64_t bytes = cw_sim_ring_bytes(action->type, action->bytes, shape->size, place);
        if (bytes)
            tell_transfer(timeline, &op, member_at(shape, place + 1), bytes, transit_ns);
        wake(timeline, op.rank);
        timeline->event(timeline->context, CW_OP, &op);
    }
    group->completed++;
    group->free_ns = last_ns + transit_ns;
}

static void issue(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action)
{
    rank_state *state = &timeline->ranks[rank];
    group_state *group = state->groups[action->axis];
    assert(state->issued[action->axis] - group->completed < timeline->window);
    int64_t slot = state->issued[action->axis]++ % timeline->window;
    int64_t *issued_ns = group->issued_ns + slot * group->shape.size;
    issued_ns[(rank - group->shape.first) / group->shape.stride] = state->now_ns;
    if (++group->arrived[slot] < group->shape.size)
        return;
    group->arrived[slot] = 0;
    complete(timeline, group, action, issued_ns);
}

static bool await(rank_state *state, cw_sim_axis axis)
{
    if (state->groups[axis]->completed < state->issued[axis])
        return false;
    state->now_ns = cw_max(state->now_ns, state->groups[axis]->free_ns);
    return true;
}

static void compute(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action)
{
    rank_state *state = &timeline->ranks[rank];
    cw_compute span;
    cw_row_clear(cw_kind_schema(CW_COMPUTE), &span);
    span.rank = rank;
    span.step = timeline->step;
    span.start_ns = state->now_ns;
    state->now_ns +=
        cw_sim_compute_ns(timeline->options, rank, state->draws++, action->duration_ns);
    span.end_ns = state->now_ns;
    timeline->event(timeline->context, CW_COMPUTE, &span);
}

static void send_message(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action)
{
    rank_state *state = &timeline->ranks[rank];
    int64_t peer = rank + action->towards * timeline->options->tp;
    inbox *box = &timeline->ranks[peer].inboxes[action->towards < 0];
    cw_op op = new_op(timeline, rank, action, box->earlier + (int64_t)box->arrivals_ns.count);
    op.peer = peer;
    op.start_ns = state->now_ns;
    state->now_ns += cw_sim_transfer_ns(timeline->options, rank, state->draws++, peer, op.bytes);
    op.end_ns = *CW_PUSH(&box->arrivals_ns, int64_t) = state->now_ns;
    wake(timeline, peer);
    tell_transfer(timeline, &op, peer, op.bytes, op.end_ns - op.start_ns);
    timeline->event(timeline->context, CW_OP, &op);
}

static bool receive_message(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action)
{
    rank_state *state = &timeline->ranks[rank];
    inbox *box = &state->inboxes[action->towards > 0];
    if (box->taken == box->arrivals_ns.count)
        return false;
    cw_op op = new_op(timeline, rank, action, box->earlier + (int64_t)box->taken);
    op.peer = rank + action->towards * timeline->options->tp;
    op.start_ns = state->now_ns;
    int64_t arrival_ns = *CW_AT(&box->arrivals_ns, int64_t, box->taken++);
    op.end_ns = state->now_ns = cw_max(state->now_ns, arrival_ns) + COPY_NS;
    timeline->event(timeline->context, CW_OP, &op);
    return true;
}

/* False if the rank must wait for another. */
static bool perform(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action)
{
    switch (action->verb) {
    case CW_SIM_COMPUTE:
        compute(timeline, rank, action);
        break;
    case CW_SIM_ISSUE:
        issue(timeline, rank, action);
        break;
    case CW_SIM_SEND:
        send_message(timeline, rank, action);
        break;
    case CW_SIM_AWAIT:
        return await(&timeline->ranks[rank], action->axis);
    case CW_SIM_RECV:
        return receive_message(timeline, rank, action);
    }
    return true;
}

static void run_until_blocked(cw_sim_timeline *timeline, int64_t rank)
{
    rank_state *state = &timeline->ranks[rank];
    for (; state->next < state->actions->count; state->next++) {
        if (!perform(timeline, rank, CW_AT(state->actions, cw_sim_action, state->next)))
            break;
        state->now_ns += LAUNCH_NS;
    }
    state->runnable = false;
}

static void end_step(cw_sim_timeline *timeline, int64_t rank)
{
    rank_state *state = &timeline->ranks[rank];
    assert(state->next == state->actions->count); /* Or the schedule deadlocks. */
    cw_step step = {CW_NULL,       CW_NULL,        rank,   state->step_start_ns,
                    state->now_ns, timeline->step, CW_NULL};
    timeline->event(timeline->context, CW_STEP, &step);
    state->step_start_ns = state->now_ns;
    state->next = 0;
    for (inbox *box = state->inboxes; box < state->inboxes + CW_COUNT(state->inboxes); box++) {
        box->earlier += (int64_t)box->taken;
        box->arrivals_ns.count = box->taken = 0;
    }
}

int64_t cw_sim_timeline_step(cw_sim_timeline *timeline)
{
    int64_t rank_count = cw_sim_ranks(timeline->options), earliest_ns = CW_NULL;
    for (int64_t rank = rank_count - 1; rank >= 0; rank--)
        wake(timeline, rank);
    while (timeline->runnable.count)
        run_until_blocked(timeline,
                          *CW_AT(&timeline->runnable, int64_t, --timeline->runnable.count));
    for (int64_t rank = 0; rank < rank_count; rank++) {
        end_step(timeline, rank);
        earliest_ns = cw_min(earliest_ns, timeline->ranks[rank].now_ns);
    }
    timeline->step++;
    return earliest_ns;
}

static void make_groups(cw_sim_timeline *timeline, cw_sim_axis axis, cw_symbols *symbols)
{
    int64_t rank_count = cw_sim_ranks(timeline->options);
    int64_t count = rank_count / cw_sim_group_of(timeline->options, axis, 0).size;
    group_state *groups = cw_array_grow(&timeline->groups[axis], sizeof *groups, (size_t)count);
    for (int64_t rank = 0; rank < rank_count; rank++) {
        cw_sim_group shape = cw_sim_group_of(timeline->options, axis, rank);
        timeline->ranks[rank].groups[axis] = &groups[shape.index];
        if (shape.place)
            continue;
        groups[shape.index] = (group_state){
            shape,
            cw_sim_group_id(symbols, axis, shape.index),
            .arrived = cw_alloc(timeline->window * sizeof(int64_t)),
            .issued_ns = cw_alloc(timeline->window * shape.size * sizeof(int64_t)),
        };
    }
}

cw_sim_timeline *cw_sim_timeline_new(const cw_sim_options *options, cw_symbols *symbols,
                                     cw_sim_event_fn *event, void *context)
{
    cw_sim_timeline *timeline = cw_alloc(sizeof *timeline);
    *timeline = (cw_sim_timeline){
        options,
        event,
        context,
        .window = options->layers,
        .stages = cw_alloc(options->pp * sizeof(cw_array)),
        .ranks = cw_alloc(cw_sim_ranks(options) * sizeof(rank_state)),
        .host_link = cw_symbols_add(symbols, "nvlink"),
        .network_link = cw_symbols_add(symbols, "rdma"),
    };
    for (int type = 0; type < CW_OTHER_TYPE; type++)
        timeline->types[type] = cw_symbols_add(symbols, cw_op_type_name((cw_op_type)type));
    for (int64_t stage = 0; stage < options->pp; stage++)
        cw_sim_schedule(options, stage, &timeline->stages[stage]);
    for (int64_t rank = 0; rank < cw_sim_ranks(options); rank++)
        timeline->ranks[rank].actions =
            &timeline->stages[cw_sim_group_of(options, CW_SIM_PP, rank).place];
    for (int axis = 0; axis < CW_SIM_AXIS_COUNT; axis++)
        make_groups(timeline, (cw_sim_axis)axis, symbols);
    return timeline;
}

void cw_sim_timeline_free(cw_sim_timeline *timeline)
{
    for (int axis = 0; axis < CW_SIM_AXIS_COUNT; axis++) {
        CW_EACH (group_state, group, &timeline->groups[axis]) {
            free(group->arrived);
            free(group->issued_ns);
        }
        cw_array_free(&timeline->groups[axis]);
    }
    for (int64_t rank = 0; rank < cw_sim_ranks(timeline->options); rank++) {
        cw_array_free(&timeline->ranks[rank].inboxes[0].arrivals_ns);
        cw_array_free(&timeline->ranks[rank].inboxes[1].arrivals_ns);
    }
    for (int64_t stage = 0; stage < timeline->options->pp; stage++)
        cw_array_free(&timeline->stages[stage]);
    cw_array_free(&timeline->runnable);
    free(timeline->stages);
    free(timeline->ranks);
    free(timeline);
}
