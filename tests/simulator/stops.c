/* The faults that stop a job. Each strikes at one call of its rank, which goes no further, and the
 * other ranks run on until they need it. */
#include "tests/simulator/machine.h"

static bool can_strike(const cw_sim_fault *fault, const cw_sim_action *action)
{
    if (fault->kind == CW_SIM_WRONG_ORDER)
        return action->axis == CW_SIM_WORLD;
    if (action->joined || (fault->axis != CW_NULL && fault->axis != action->axis))
        return false;
    if (fault->kind == CW_SIM_HANG || fault->kind == CW_SIM_DEATH)
        return true;
    /* A barrier has no size, and an all-to-all's sizes may differ. */
    if (fault->kind == CW_SIM_WRONG_SIZE && (!action->bytes || action->type == CW_ALLTOALLV))
        return false;
    return action->verb == CW_SIM_ISSUE;
}

static const cw_sim_fault *fault_at(const cw_sim_timeline *timeline, int64_t rank,
                                    const cw_sim_action *action)
{
    const cw_sim_rank *state = &timeline->ranks[rank];
    CW_SIM_EACH_FAULT (fault, timeline->options) {
        if (!cw_sim_fault_stops(fault) || fault->rank != rank || state->step < fault->from)
            continue;
        bool due = state->step > fault->from ||
                   (int64_t)state->next * 100 >= fault->at * (int64_t)state->actions->count;
        if (due && can_strike(fault, action))
            return fault;
    }
    return NULL;
}

/* The rank's next collective on the axis, in this step or the one after. */
static const cw_sim_action *next_collective(const cw_sim_rank *state, int64_t axis)
{
    for (size_t at = state->next;; at++) {
        const cw_sim_action *action =
            CW_AT(state->actions, cw_sim_action, at % state->actions->count);
        if (action->verb == CW_SIM_ISSUE && action->axis == axis && action->when == CW_SIM_ALWAYS)
            return action;
    }
}

static void strike(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action,
                   const cw_sim_fault *fault)
{
    cw_sim_rank *state = &timeline->ranks[rank];
    if (fault->kind == CW_SIM_WRONG_ORDER)
        action = next_collective(state, fault->axis);
    state->stopped_by = fault;
    timeline->status.strikes[fault - timeline->options->faults] =
        (cw_sim_strike){state->step, action->axis};
    if (fault->kind == CW_SIM_HANG || fault->kind == CW_SIM_DEATH)
        return;

    cw_sim_call call = cw_sim_call_of(timeline, rank, action);
    if (fault->kind == CW_SIM_WRONG_TYPE)
        call.type = call.type == CW_ALL_GATHER ? CW_ALL_REDUCE : CW_ALL_GATHER;
    if (fault->kind == CW_SIM_WRONG_SIZE)
        call.bytes *= 2;
    call.never_ends = fault->kind == CW_SIM_STUCK_DEVICE;
    call.disagrees = !call.never_ends && fault->kind != CW_SIM_WRONG_ORDER;
    cw_sim_issue(timeline, rank, action, call);
}

bool cw_sim_make_call(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action)
{
    const cw_sim_fault *fault = fault_at(timeline, rank, action);
    if (fault)
        strike(timeline, rank, action, fault);
    else if (action->verb == CW_SIM_ISSUE)
        cw_sim_issue(timeline, rank, action, cw_sim_call_of(timeline, rank, action));
    else
        cw_sim_post(timeline, rank, action, cw_sim_call_of(timeline, rank, action));
    return !fault;
}

static void tell_death(cw_sim_timeline *timeline, int64_t rank, int64_t time_ns)
{
    cw_progress death;
    cw_row_clear(cw_kind_schema(CW_PROGRESS), &death);
    death.rank = rank;
    death.start_ns = time_ns;
    death.liveness = CW_DIED;
    cw_sim_tell(timeline, CW_PROGRESS, &death);
}

void cw_sim_stand_still(cw_sim_timeline *timeline)
{
    for (int64_t rank = 0; rank < cw_sim_ranks(timeline->options); rank++) {
        const cw_sim_rank *state = &timeline->ranks[rank];
        cw_sim_tell_pending_collectives(timeline, rank);
        cw_sim_tell_pending_messages(timeline, rank);
        int64_t last_ns = cw_max(state->last_ns, state->now_ns);
        if (state->stopped_by && state->stopped_by->kind >= CW_SIM_DEATH)
            tell_death(timeline, rank, last_ns + 1);
        timeline->status.stopped_ns = cw_max(timeline->status.stopped_ns, last_ns);
    }
}
