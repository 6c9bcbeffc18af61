/* The latest status of each node's agents. proto/ingest.proto says what the fields mean. */
#pragma once

#include "proto/agent_status.h"
#include "proto/symbols.h"
#include "storage/store.h"

typedef struct {
    cw_symbol node;
    int64_t role;
    cw_symbol version;
    int64_t heard_ns; /* On the aggregator's wall clock. */
    int64_t is_stopping;
    int64_t rings, unreadable_rings;
    int64_t spooled_bytes;
    int64_t dropped, is_dropping;
    int64_t refusals;
} cw_agent_status;

/* Zeroed, it is empty. */
typedef struct {
    cw_array list; /* cw_agent_status */
    cw_symbols symbols;
} cw_agents;

CW_MUST_USE cw_error *cw_agents_load(cw_reader *reader, cw_agents *agents);

/* Each replaces the stored status of its node and role. */
void cw_agents_put(const cw_agents *agents, cw_write *write);

/* Leaves it empty and usable. */
void cw_agents_free(cw_agents *agents);
