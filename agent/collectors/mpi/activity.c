/* One word holds the number of calls in progress and one total. Time is either inside or outside,
 * and only one of the two totals stands still at any moment, so that one is kept:
 *
 *     no call in progress:  the total inside      outside = elapsed - total
 *     otherwise:            the total outside
 *
 * Going from either state to the other replaces the total by elapsed minus itself. The total has
 * room for 208 days; past that only overlap suffers.
 *
 * The word lies in the ring, where the agent sees whether a rank waits for what it has posted. */
#include "agent/collectors/mpi/activity.h"

#include <stdatomic.h>
#include <stdbool.h>

#include "agent/collectors/process.h"

static int64_t started_ns;
static _Atomic uint64_t unshared;
static _Atomic uint64_t *state = &unshared;

void cw_activity_start(commwatch_rank *rank)
{
    started_ns = commwatch_now();
    state = &rank->writer->ring.file->activity;
}

static inline cw_moment move(bool entering)
{
    uint64_t before = atomic_load_explicit(state, memory_order_acquire), after;
    cw_moment moment;
    do {
        /* The clock is read after the word, so that changes are made in the order of their times.
         */
        moment.now_ns = commwatch_now();
        uint64_t depth = before & CW_ACTIVITY_DEPTH_MASK, total = before >> CW_ACTIVITY_DEPTH_BITS;
        uint64_t other = (uint64_t)(moment.now_ns - started_ns) - total;
        uint64_t new_depth = (entering ? depth + 1 : depth - 1) & CW_ACTIVITY_DEPTH_MASK;
        moment.outside_ns = (int64_t)(depth ? total : other);
        after = (depth && new_depth ? total : other) << CW_ACTIVITY_DEPTH_BITS | new_depth;
    } while (!atomic_compare_exchange_weak(state, &before, after));
    return moment;
}

cw_moment cw_activity_enter(void)
{
    return move(true);
}

cw_moment cw_activity_leave(void)
{
    return move(false);
}

int cw_activity_leave_with(int result)
{
    cw_activity_leave();
    return result;
}
