/* What an agent says of itself: AgentStatus in proto/ingest.proto. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "agent/notice.h"
#include "common/array.h"
#include "proto/agent_status.h"

typedef struct {
    char *node;
    cw_agent_role role;
    uint32_t rings, unreadable_rings;
    uint64_t spooled_bytes;
    uint64_t dropped;
    int64_t dropped_ns; /* When that last rose, on the monotonic clock. */
    uint64_t refusals;
    bool is_stopping;
    cw_notice notice; /* The outbox writes its places, troubles and last acknowledgement here. */
} cw_health;

/* For a `node` of NULL it takes the machine's name, as collectors do. */
cw_health cw_health_new(const char *node, cw_agent_role role);
void cw_health_free(cw_health *health);

void cw_health_count_drops(cw_health *health, uint64_t count);

/* Brings the rest of the notice up to date. */
cw_notice *cw_health_notice(cw_health *health, uint64_t spooled_bytes);

/* Replaces `request` with the bytes of an IngestRequest that has no id yet. */
void cw_health_pack(const cw_health *health, cw_array *request);

/* The same for /metrics, which must not wait for a thread that is stuck on a disk. Times are on the
 * monotonic clock, and 0 for never. */
typedef struct {
    _Atomic int64_t updated_ns;
    _Atomic int64_t spooling_since_ns; /* 0 while the spool is empty. */
    _Atomic int64_t spooled_bytes;
    _Atomic int64_t rings, unreadable_rings;
    _Atomic int64_t dropped, refusals;
    atomic_bool is_delivering;
} cw_gauges;

/* A process has one set for each role. Any thread may read it. */
const cw_gauges *cw_health_gauges(cw_agent_role role);
void cw_health_publish(const cw_health *health, uint64_t spooled_bytes);
