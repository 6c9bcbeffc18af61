/* A collective's transfers all begin when its last member has arrived. A ring ends for everyone
 * with its slowest link; an all-to-all ends for each member with the slowest of its own. */
#include <assert.h>

#include "tests/simulator/costs.h"
#include "tests/simulator/machine.h"
#include "tests/simulator/workload.h"

typedef struct {
    cw_sim_timeline *timeline;
    cw_sim_communicator *group;
    const cw_sim_action *action;
    cw_sim_call *calls;
    int64_t last_ns; /* When the last member arrived. */
} meeting;

typedef struct {
    int64_t to; /* A place. */
    int64_t bytes;
    int64_t end_ns;
} hop;

static cw_sim_call *calls_of(const cw_sim_timeline *timeline, const cw_sim_communicator *group,
                             int64_t seq)
{
    return group->calls + seq % timeline->window * group->shape.size;
}

static cw_sim_call *call_of(const cw_sim_timeline *timeline, int64_t rank, cw_sim_axis axis,
                            int64_t seq)
{
    const cw_sim_communicator *group = timeline->ranks[rank].groups[axis];
    return calls_of(timeline, group, seq) + (rank - group->shape.first) / group->shape.stride;
}

static int64_t hop_count(const meeting *all)
{
    return all->action->type == CW_ALLTOALLV ? all->group->shape.size - 1 : 1;
}

/* What the member at `place` sends to the one that is `distance` further on. */
static hop hop_of(const meeting *all, int64_t place, int64_t distance)
{
    const cw_sim_options *options = all->timeline->options;
    const cw_sim_group *shape = &all->group->shape;
    const cw_sim_action *action = all->action;
    const cw_sim_call *call = &all->calls[place];
    int64_t src = cw_sim_member(shape, place), dst = cw_sim_member(shape, place + distance);
    int64_t bytes = cw_sim_ring_bytes(call->type, call->bytes, shape->size, place);
    if (action->type == CW_ALLTOALLV) {
        bool back = action->work == CW_SIM_ROUTED;
        bytes =
            (int64_t)((double)action->bytes * cw_sim_routed(options, back ? dst : src,
                                                            back ? src : dst, call->step, action));
    }
    /* Negative, to be apart from the draws of messages. */
    int64_t draw = -(all->group->completed * CW_SIM_AXIS_COUNT + action->axis) * hop_count(all);
    return (hop){
        (place + distance) % shape->size,
        bytes,
        all->last_ns + cw_sim_transfer_ns(options, src, call->step, draw - distance, dst, bytes),
    };
}

static void find_ends(const meeting *all)
{
    int64_t size = all->group->shape.size, latest_ns = 0;
    for (int64_t place = 0; place < size; place++) {
        for (int64_t distance = 1; distance <= hop_count(all); distance++) {
            hop out = hop_of(all, place, distance);
            all->calls[place].end_ns = cw_max(all->calls[place].end_ns, out.end_ns);
            all->calls[out.to].end_ns = cw_max(all->calls[out.to].end_ns, out.end_ns);
            latest_ns = cw_max(latest_ns, out.end_ns);
        }
    }
    for (int64_t place = 0; all->action->type != CW_ALLTOALLV && place < size; place++)
        all->calls[place].end_ns = latest_ns;
}

static int64_t root_of(const cw_sim_communicator *group, const cw_sim_call *call)
{
    return call->type == CW_BROADCAST ? group->shape.first : CW_NULL;
}

static void finish_member(const meeting *all, int64_t place)
{
    cw_sim_timeline *timeline = all->timeline;
    const cw_sim_group *shape = &all->group->shape;
    cw_sim_call *call = &all->calls[place];
    cw_sim_key key = {cw_sim_member(shape, place), all->action->axis, all->group->completed};
    if (call->never_ends)
        call->end_ns = CW_NULL;
    for (int64_t far = 1; timeline->tells_transfers && !call->never_ends && far <= hop_count(all);
         far++) {
        hop out = hop_of(all, place, far);
        cw_sim_tell_transfer(timeline, key, cw_sim_member(shape, out.to), out.bytes, all->last_ns,
                             out.end_ns);
    }
    cw_sim_tell_op(timeline, key, call, root_of(all->group, call),
                   cw_minus(call->end_ns, all->last_ns));
    timeline->ranks[key.rank].free_ns[key.axis] = call->end_ns;
    cw_sim_wake(timeline, key.rank);
}

static void complete(cw_sim_timeline *timeline, cw_sim_communicator *group,
                     const cw_sim_action *action)
{
    meeting all = {timeline, group, action, .calls = calls_of(timeline, group, group->completed)};
    for (int64_t place = 0; place < group->shape.size; place++) {
        cw_sim_call *call = &all.calls[place];
        const cw_sim_rank *member = &timeline->ranks[cw_sim_member(&group->shape, place)];
        if (call->disagrees)
            return;
        call->start_ns = cw_max(call->start_ns, member->free_ns[action->axis]);
        all.last_ns = cw_max(all.last_ns, call->start_ns);
    }
    find_ends(&all);
    for (int64_t place = 0; place < group->shape.size; place++)
        finish_member(&all, place);
    group->completed++;
}

void cw_sim_issue(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action,
                  cw_sim_call call)
{
    cw_sim_rank *state = &timeline->ranks[rank];
    cw_sim_communicator *group = state->groups[action->axis];
    int64_t seq = state->issued[action->axis]++, *arrived = &group->arrived[seq % timeline->window];
    assert(seq - group->completed < timeline->window);
    *call_of(timeline, rank, action->axis, seq) = call;
    if (++*arrived < group->shape.size)
        return;
    *arrived = 0;
    complete(timeline, group, action);
}

bool cw_sim_await(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action)
{
    cw_sim_rank *state = &timeline->ranks[rank];
    int64_t seq = state->issued[action->axis] - 1 - action->behind;
    if (seq >= state->groups[action->axis]->completed)
        return false;
    if (seq >= 0)
        state->now_ns = cw_max(state->now_ns, call_of(timeline, rank, action->axis, seq)->end_ns);
    return true;
}

/* Those that are queued behind the first have not started, so there is no record of them. */
void cw_sim_tell_pending_collectives(cw_sim_timeline *timeline, int64_t rank)
{
    const cw_sim_rank *state = &timeline->ranks[rank];
    for (cw_sim_axis axis = 0; axis < CW_SIM_AXIS_COUNT; axis++) {
        const cw_sim_communicator *group = state->groups[axis];
        if (state->issued[axis] == group->completed)
            continue;
        cw_sim_call *call = call_of(timeline, rank, axis, group->completed);
        call->start_ns = cw_max(call->start_ns, state->free_ns[axis]);
        cw_sim_tell_op(timeline, (cw_sim_key){rank, axis, group->completed}, call,
                       root_of(group, call), CW_NULL);
    }
}
