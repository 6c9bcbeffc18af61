#include "agent/backoff.h"

#include <xxhash.h>

#include "common/number.h"

typedef struct {
    int64_t longest_retry_ns;
    int64_t quiet_ns; /* What mends itself sooner is not news. */
} policy;

static const policy remote_policy = {2 * CW_SECOND, 300 * CW_MILLISECOND};
static const policy local_policy = {200 * CW_MILLISECOND, 15 * CW_SECOND};

bool cw_backoff_fail(cw_backoff *backoff, int64_t now_ns)
{
    const policy *rules = backoff->local ? &local_policy : &remote_policy;
    if (backoff->limit_ns) {
        backoff->limit_ns = cw_min(2 * backoff->limit_ns, rules->longest_retry_ns);
    } else {
        backoff->limit_ns = CW_FIRST_RETRY_NS;
        backoff->since_ns = now_ns;
    }
    uint64_t random = XXH3_64bits_withSeed(&now_ns, sizeof now_ns, backoff->seed);
    backoff->retry_at_ns =
        now_ns + backoff->limit_ns - (int64_t)(random % (uint64_t)(backoff->limit_ns / 2));

    bool complain = !backoff->reported && now_ns - backoff->since_ns >= rules->quiet_ns;
    backoff->reported |= complain;
    return complain;
}

bool cw_backoff_succeed(cw_backoff *backoff)
{
    bool reported = backoff->reported;
    *backoff = (cw_backoff){.seed = backoff->seed, .local = backoff->local};
    return reported;
}
