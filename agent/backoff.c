#include "agent/backoff.h"

#include <xxhash.h>

#include "common/number.h"

bool cw_backoff_fail(cw_backoff *backoff, int64_t now_ns)
{
    bool first = !backoff->limit_ns;
    backoff->limit_ns =
        first ? CW_FIRST_RETRY_NS : cw_min(2 * backoff->limit_ns, CW_LONGEST_RETRY_NS);
    uint64_t random = XXH3_64bits_withSeed(&now_ns, sizeof now_ns, backoff->seed);
    backoff->retry_at_ns =
        now_ns + backoff->limit_ns - (int64_t)(random % (uint64_t)(backoff->limit_ns / 2));
    return first;
}

bool cw_backoff_succeed(cw_backoff *backoff)
{
    bool troubled = backoff->limit_ns != 0;
    backoff->limit_ns = backoff->retry_at_ns = 0;
    return troubled;
}
