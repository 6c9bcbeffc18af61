#include "agent/backoff.h"

#include <xxhash.h>

#include "common/number.h"

bool cw_backoff_fail(cw_backoff *backoff, int64_t now_ns)
{
    if (backoff->limit_ns) {
        backoff->limit_ns = cw_min(2 * backoff->limit_ns, CW_LONGEST_RETRY_NS);
    } else {
        backoff->limit_ns = CW_FIRST_RETRY_NS;
        backoff->since_ns = now_ns;
    }
    uint64_t random = XXH3_64bits_withSeed(&now_ns, sizeof now_ns, backoff->seed);
    backoff->retry_at_ns =
        now_ns + backoff->limit_ns - (int64_t)(random % (uint64_t)(backoff->limit_ns / 2));

    bool complain = !backoff->reported && now_ns - backoff->since_ns >= CW_QUIET_TROUBLE_NS;
    backoff->reported |= complain;
    return complain;
}

bool cw_backoff_succeed(cw_backoff *backoff)
{
    bool reported = backoff->reported;
    *backoff = (cw_backoff){.seed = backoff->seed};
    return reported;
}
