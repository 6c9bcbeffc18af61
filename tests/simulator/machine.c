#include "tests/simulator/machine.h"

#include "tests/simulator/costs.h"
#include "tests/simulator/workload.h"

void cw_sim_wake(cw_sim_timeline *timeline, int64_t rank)
{
    if (!timeline->ranks[rank].runnable)
        *CW_PUSH(&timeline->runnable, int64_t) = rank;
    timeline->ranks[rank].runnable = true;
}

cw_sim_call cw_sim_call_of(const cw_sim_timeline *timeline, int64_t rank,
                           const cw_sim_action *action)
{
    const cw_sim_rank *state = &timeline->ranks[rank];
    return (cw_sim_call){
        .type = action->type,
        .bytes = cw_sim_bytes(timeline->options, rank, state->step, action),
        .step = state->step,
        .enqueue_ns = state->host_ns,
        .start_ns = state->now_ns,
        .end_ns = CW_NULL,
    };
}

void cw_sim_tell(cw_sim_timeline *timeline, cw_kind kind, void *record)
{
    if (timeline->event)
        timeline->event(timeline->context, kind, record);
}

void cw_sim_tell_op(cw_sim_timeline *timeline, cw_sim_key key, const cw_sim_call *call,
                    int64_t peer, int64_t transit_ns)
{
    cw_sim_rank *state = &timeline->ranks[key.rank];
    state->last_ns = cw_max(state->last_ns, cw_max(call->start_ns, call->end_ns));
    if (!timeline->event)
        return;
    cw_op op;
    cw_row_clear(cw_kind_schema(CW_OP), &op);
    op.rank = key.rank;
    op.group = state->groups[key.axis]->id;
    op.seq = key.seq;
    op.type = timeline->types[call->type];
    op.peer = peer;
    op.bytes = call->bytes;
    op.step = call->step;
    op.stream = 1 + key.axis;
    op.enqueue_ns = call->enqueue_ns;
    op.start_ns = call->start_ns;
    op.end_ns = call->end_ns;
    op.transit_ns = transit_ns;
    cw_sim_tell(timeline, CW_OP, &op);
}

void cw_sim_tell_transfer(cw_sim_timeline *timeline, cw_sim_key key, int64_t peer, int64_t bytes,
                          int64_t start_ns, int64_t end_ns)
{
    if (!timeline->tells_transfers || !bytes)
        return;
    cw_task task;
    cw_row_clear(cw_kind_schema(CW_TASK), &task);
    task.rank = key.rank;
    task.start_ns = start_ns;
    task.end_ns = end_ns;
    task.group = timeline->ranks[key.rank].groups[key.axis]->id;
    task.seq = key.seq;
    task.peer = peer;
    task.bytes = bytes;
    task.link = cw_sim_same_host(timeline->options, key.rank, peer) ? timeline->host_link
                                                                    : timeline->network_link;
    cw_sim_tell(timeline, CW_TASK, &task);
}
