/* What an agent's latest status says of its node now. */
#pragma once

#include "aggregator/data/agents.h"

/* In rising order of concern. */
typedef enum {
    CW_AGENT_OK,
    CW_AGENT_STOPPED,
    CW_AGENT_SPOOLING,
    CW_AGENT_UNREADABLE,
    CW_AGENT_DROPPING,
    CW_AGENT_SILENT,
} cw_agent_state;

cw_agent_state cw_agent_state_of(const cw_agent_status *status, int64_t now_ns);
const char *cw_agent_state_word(cw_agent_state state);

/* Whether `a`, and not `b`, should speak for the node that both are on. */
bool cw_agent_precedes(const cw_agent_status *a, const cw_agent_status *b);
