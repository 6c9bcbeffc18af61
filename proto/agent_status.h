/* What agents and the aggregator agree on about AgentStatus in ingest.proto. */
#pragma once

#include "common/clock.h"

#define CW_AGENT_STATUS_INTERVAL_NS (5 * CW_SECOND)

/* A node may have one agent of each role at a time. The numbers are sent and stored. */
typedef enum {
    CW_AGENT_OF_RINGS,   /* commwatch-agent, as it reads rings, */
    CW_AGENT_OF_FOLDERS, /* and as it watches folders. */
    CW_AGENT_OF_COMMAND, /* The one inside `commwatch run`, which ends with its job. */
    CW_AGENT_ROLES,
} cw_agent_role;
