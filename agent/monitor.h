/* The agent's HTTP server: /metrics, /healthz and /readyz, as docs/prometheus.md describes. */
#pragma once

#include <stdatomic.h>

#include "common/access/gate.h"
#include "common/http/server.h"
#include "common/options.h"
#include "proto/agent_status.h"

typedef struct {
    const char *address; /* NULL for the default. */
    cw_gate_options gate;
    int64_t spool_size;
    cw_agent_role rings_role; /* That of the agent which reads the rings. */
} cw_monitor_settings;

/* Fills in the address. */
extern const cw_option_group cw_monitor_group;

typedef struct {
    const cw_monitor_settings *settings;
    atomic_bool is_ready; /* The caller's to set. */
    cw_gate *gate;
    cw_http *http;
} cw_monitor;

/* `monitor` is zeroed, and `settings` is borrowed. */
CW_MUST_USE cw_error *cw_monitor_start(cw_monitor *monitor, const cw_monitor_settings *settings);

/* Also after a start that failed. */
void cw_monitor_stop(cw_monitor *monitor);
