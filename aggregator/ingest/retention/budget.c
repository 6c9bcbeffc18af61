#include "aggregator/ingest/retention/budget.h"

#include "common/number.h"

#define LEAST_RAW_BYTES (INT64_C(1) << 30)

/* The rest is for compaction, the write-ahead log, and the room below which ingest stops. */
static const int64_t percent_of_disk[CW_CLASSES] = {35, 25, 5};

int64_t cw_budget_of(const cw_policy *policy, cw_class which, cw_room room, int64_t stored)
{
    if (policy->of[which].bytes != CW_FIT_THE_DISK)
        return policy->of[which].bytes;
    if (room.size == CW_NULL)
        return 0;
    int64_t share = room.size / 100 * percent_of_disk[which];
    /* Raw events give way to other users of the disk. History does not: a neighbour that fills the
     * disk for an hour must not wipe out months. */
    int64_t ours = (room.free + stored) / 100 * percent_of_disk[which];
    return which == CW_CLASS_RAW ? cw_min(share, cw_max(ours, LEAST_RAW_BYTES)) : share;
}
