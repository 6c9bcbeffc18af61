/* The node agent: moves records from the rings of a folder to an aggregator, on a thread of its
 * own that takes no signals. Trouble after the start goes to the log and is retried. */
#pragma once

#include <stdint.h>

#include "common/error.h"
#include "proto/agent_status.h"

#define CW_DEFAULT_SPOOL_SIZE (UINT64_C(1) << 30)

typedef struct cw_agent cw_agent;

/* The text is copied. */
typedef struct {
    const char *server;  /* As in agent/servers.h. It need not be up yet. */
    const char *rings;   /* Created if missing. */
    const char *spool;   /* NULL for none: records then wait in their rings. */
    uint64_t spool_size; /* In bytes; 0 means the default. */
    const char *node;    /* NULL keeps the host name that each collector found. */
    cw_agent_role role;
    /* Optional. Called on the agent's thread before each new connection but the first. An error
     * from it counts as a failed connection. */
    cw_error *(*before_reconnect)(void *context);
    void *context;
} cw_agent_options;

/* What the aggregator had not acknowledged when the agent stopped. All zero after a full drain.
 * A later agent with the same folders delivers it. */
typedef struct {
    uint64_t spooled_bytes;
    uint64_t rings; /* That still hold records. */
} cw_agent_leftovers;

/* Fails if a folder is unusable or another agent has it, or if the address is malformed. */
CW_MUST_USE cw_error *cw_agent_start(const cw_agent_options *options, cw_agent **agent);

/* Delivers what the rings hold by now and removes those of ranks that have ended. It gives up when
 * `patience_ns` pass without an acknowledgement, or `limit_ns` in all, and spools the rest. Frees
 * the agent. */
cw_agent_leftovers cw_agent_stop(cw_agent *agent, int64_t patience_ns, int64_t limit_ns);

/* A folder under XDG_STATE_HOME that belongs to this rings folder alone. The caller frees it. */
CW_MUST_USE cw_error *cw_agent_default_spool(const char *rings, char **spool);
