#include "agent/collectors/nccl/sweep.h"

#include <sched.h>

#include "agent/collectors/nccl/flows.h"
#include "agent/collectors/nccl/operations.h"

/* Silence is counted in sweeps, so that time in which the whole process stood still is left out. */
enum {
    LATE_EVENTS = 4,   /* Far more than NCCL's polling lags. */
    LAST_TRANSFER = 1, /* A proxy op follows the one before at once. */
    LOST_PROXY_OP = 20,
    LONGEST_WAIT = 6000, /* For a proxy op whose operation is not seen to end. */
    MOST_YIELDS = 1000,
};

static int64_t sweeps;

static struct {
    uint32_t latch;
    uint32_t silence; /* The sweeps for which that has stood. */
} seen[CW_POOL_SLOTS];

static bool needs_all_members(commwatch_name type)
{
    return type == COMMWATCH_ALL_REDUCE || type == COMMWATCH_ALL_GATHER ||
           type == COMMWATCH_REDUCE_SCATTER;
}

/* Lost events or a hang, which only the other members can tell apart: some channels have stopped
 * and others have not, or none has started although no member could finish without this one. */
static void mark_doubtful(cw_operation *operation)
{
    commwatch_op *record = &operation->record;
    bool may_be_over =
        operation->has_begun ? operation->channels.stopped > 0 : needs_all_members(record->type);
    if (!may_be_over || record->flags & COMMWATCH_END_UNOBSERVED)
        return;
    record->flags |= COMMWATCH_END_UNOBSERVED;
    commwatch_op_update(record);
}

static bool is_over(const cw_operation *operation)
{
    const cw_communicator *communicator = CW_PEEK(operation->communicator);
    if (cw_channels_overtaken_by(&operation->channels, &communicator->history) ||
        !CW_PEEK(communicator->context))
        return true;
    /* Its other channels may be waiting behind one that runs. */
    if (communicator->running_in_sweep == sweeps)
        return false;
    return operation->phase == CW_PHASE_QUIET ||
           (operation->is_uncounted && !CW_PEEK(communicator->has_uncounted_channels));
}

static uint32_t patience_with_traffic(const cw_operation *operation)
{
    if (!operation->proxy_ops)
        return LAST_TRANSFER;
    return operation->end_ns ? LOST_PROXY_OP : LONGEST_WAIT;
}

static void look_into(cw_operation *operation, uint32_t silence)
{
    if (cw_operation_is_in_flight(operation) && silence >= LATE_EVENTS) {
        if (is_over(operation))
            cw_operation_conclude(operation);
        else
            mark_doubtful(operation);
    }
    if (operation->phase == CW_PHASE_OWING && silence >= patience_with_traffic(operation))
        cw_flows_report(operation);
}

static void note_silence(size_t slot)
{
    uint32_t latch = atomic_load_explicit(&cw_pool[slot].latch, memory_order_acquire);
    seen[slot].silence = latch == seen[slot].latch ? seen[slot].silence + 1 : 0;
    seen[slot].latch = latch;
    if (cw_phase_in(latch) == CW_PHASE_RUNNING)
        CW_PEEK(cw_pool[slot].communicator)->running_in_sweep = sweeps;
}

void cw_sweep(void)
{
    size_t extent = cw_pool_extent();
    sweeps++;
    for (size_t slot = 0; slot < extent; slot++)
        note_silence(slot);
    for (size_t slot = 0; slot < extent; slot++) {
        /* Only a silent operation is held, so NCCL's threads hardly ever meet this one. */
        uint32_t latch = seen[slot].latch;
        if (cw_phase_in(latch) == CW_PHASE_FREE || !seen[slot].silence || latch & CW_LATCH_HELD ||
            !atomic_compare_exchange_strong(&cw_pool[slot].latch, &latch, latch | CW_LATCH_HELD))
            continue;
        look_into(&cw_pool[slot], seen[slot].silence);
        cw_pool_put_back(&cw_pool[slot]);
    }
}

static bool hold_patiently(cw_operation *operation)
{
    for (int yields = 0; yields < MOST_YIELDS; yields++) {
        if (cw_latch_take(&operation->latch))
            return true;
        sched_yield();
    }
    return false;
}

/* Returns whether it had finished. */
static bool end_now(cw_operation *operation, bool keeps_pending)
{
    const cw_channels *channels = &operation->channels;
    bool has_finished = true;
    if (cw_operation_is_in_flight(operation)) {
        bool is_overtaken =
            cw_channels_overtaken_by(channels, &CW_PEEK(operation->communicator)->history);
        has_finished = is_overtaken || operation->phase == CW_PHASE_QUIET ||
                       (operation->is_uncounted && !operation->has_begun);
        if (has_finished || (channels->stopped && !keeps_pending))
            cw_operation_conclude(operation);
        else if (!keeps_pending)
            cw_operation_abandon(operation);
    }
    if (operation->phase == CW_PHASE_OWING)
        cw_flows_report(operation);
    return has_finished || channels->stopped;
}

bool cw_sweep_out(const cw_communicator *communicator, bool keeps_pending)
{
    bool has_unfinished = false;
    for (size_t slot = 0, extent = cw_pool_extent(); slot < extent; slot++) {
        cw_operation *operation = &cw_pool[slot];
        if (cw_phase_in(atomic_load(&operation->latch)) == CW_PHASE_FREE ||
            (communicator && CW_PEEK(operation->communicator) != communicator) ||
            !hold_patiently(operation))
            continue;
        if (!communicator || CW_PEEK(operation->communicator) == communicator)
            has_unfinished |= !end_now(operation, keeps_pending);
        cw_pool_put_back(operation);
    }
    return has_unfinished;
}
