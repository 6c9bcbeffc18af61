#include "agent/health.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/version.h"
#include "proto/ingest.pb-c.h"
#include "proto/symbols.h"

#define RECENT_NS (60 * CW_SECOND)

static cw_gauges published[CW_AGENT_ROLES];

cw_health cw_health_new(const char *node, cw_agent_role role)
{
    char machine[HOST_NAME_MAX + 1] = "";
    gethostname(machine, sizeof machine - 1);
    const char *name = node ? node : machine;
    return (cw_health){.node = cw_clean_text(name, strlen(name)), .role = role};
}

void cw_health_free(cw_health *health)
{
    free(health->node);
}

void cw_health_count_drops(cw_health *health, uint64_t count)
{
    health->dropped += count;
    health->dropped_ns = cw_monotonic_ns();
}

static bool is_dropping(const cw_health *health)
{
    return health->dropped && cw_monotonic_ns() - health->dropped_ns < RECENT_NS;
}

cw_notice *cw_health_notice(cw_health *health, uint64_t spooled_bytes)
{
    cw_notice *notice = &health->notice;
    CW_NOTICE_SET(notice->node, health->node);
    notice->rings = health->rings;
    notice->unreadable_rings = health->unreadable_rings;
    notice->spooled_bytes = spooled_bytes;
    notice->dropped = health->dropped;
    notice->is_dropping = is_dropping(health);
    notice->refusals = health->refusals;
    return notice;
}

void cw_health_pack(const cw_health *health, cw_array *request)
{
    Commwatch__V1__AgentStatus status = COMMWATCH__V1__AGENT_STATUS__INIT;
    status.node = health->node;
    status.role = health->role;
    status.version = CW_VERSION;
    status.is_stopping = health->is_stopping;
    status.rings = health->rings;
    status.unreadable_rings = health->unreadable_rings;
    status.spooled_bytes = health->spooled_bytes;
    status.dropped = health->dropped;
    status.is_dropping = is_dropping(health);
    status.refusals = health->refusals;
    Commwatch__V1__IngestRequest message = COMMWATCH__V1__INGEST_REQUEST__INIT;
    message.agent = &status;
    request->count = 0;
    commwatch__v1__ingest_request__pack(
        &message,
        cw_array_grow(request, 1, commwatch__v1__ingest_request__get_packed_size(&message)));
}

const cw_gauges *cw_health_gauges(cw_agent_role role)
{
    return &published[role];
}

void cw_health_publish(const cw_health *health, uint64_t spooled_bytes)
{
    cw_gauges *gauges = &published[health->role];
    int64_t now_ns = cw_monotonic_ns();
    gauges->is_delivering = health->notice.acknowledged_ns && !*health->notice.delivery_trouble;
    gauges->spooled_bytes = (int64_t)spooled_bytes;
    if (!spooled_bytes || !gauges->spooling_since_ns)
        gauges->spooling_since_ns = spooled_bytes ? now_ns : 0;
    gauges->rings = health->rings;
    gauges->unreadable_rings = health->unreadable_rings;
    gauges->dropped = (int64_t)health->dropped;
    gauges->refusals = (int64_t)health->refusals;
    gauges->updated_ns = now_ns;
}
