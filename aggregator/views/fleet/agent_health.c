#include "aggregator/views/fleet/agent_health.h"

#define SILENT_AFTER_NS (3 * CW_AGENT_STATUS_INTERVAL_NS)

cw_agent_state cw_agent_state_of(const cw_agent_status *status, int64_t now_ns)
{
    if (status->is_stopping)
        return CW_AGENT_STOPPED;
    /* A command that was killed leaves nothing that should be running. */
    if (now_ns - status->heard_ns > SILENT_AFTER_NS)
        return status->role == CW_AGENT_OF_COMMAND ? CW_AGENT_STOPPED : CW_AGENT_SILENT;
    if (status->is_dropping)
        return CW_AGENT_DROPPING;
    if (status->unreadable_rings > 0)
        return CW_AGENT_UNREADABLE;
    return status->spooled_bytes > 0 ? CW_AGENT_SPOOLING : CW_AGENT_OK;
}

const char *cw_agent_state_word(cw_agent_state state)
{
    static const char *const words[] = {
        [CW_AGENT_OK] = "ok",
        [CW_AGENT_STOPPED] = "stopped",
        [CW_AGENT_SPOOLING] = "spooling",
        [CW_AGENT_UNREADABLE] = "unreadable",
        [CW_AGENT_DROPPING] = "dropping",
        [CW_AGENT_SILENT] = "silent",
    };
    return words[state];
}

/* A node's own agent comes first unless it was stopped, so that no other can hide its silence. */
bool cw_agent_precedes(const cw_agent_status *a, const cw_agent_status *b)
{
    if (a->is_stopping != b->is_stopping)
        return b->is_stopping;
    return a->is_stopping ? a->heard_ns > b->heard_ns : a->role < b->role;
}
