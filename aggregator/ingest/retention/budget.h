/* What a policy comes to on the store's disk. */
#pragma once

#include "aggregator/data/policy.h"
#include "storage/room.h"

/* The class's limit in bytes, or 0 for none. `stored` is what the store's files take now. */
int64_t cw_budget_of(const cw_policy *policy, cw_class which, cw_room room, int64_t stored);
