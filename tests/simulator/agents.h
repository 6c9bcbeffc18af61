/* Cuts a simulated job into the batches that its hosts' agents would send: each rank is a source,
 * with its definitions in a batch without ranges, its events by position, and a heartbeat snapshot
 * about once a second and when it exits or dies. A snapshot also holds the pending operations,
 * progress counters and declared losses. A job that stops never exits. */
#pragma once

#include "agent/packer.h"
#include "tests/simulator/simulator.h"

typedef struct {
    const char *job;
    const char *attempt_token;
    int64_t interval_ms; /* Of simulated time, between one host's requests. */
    bool paced;          /* An interval is sent when as much real time has passed. */
    int64_t rush_s;      /* So much of the start is sent at once, in longer intervals. */
    void *context;
    /* Borrows the batch. */
    cw_error *(*batch)(void *context, int64_t host, const cw_uplink_batch *batch);
    /* The host's batches since the last call make one request. */
    cw_error *(*end_request)(void *context, int64_t host);
} cw_sim_agents_options;

/* Borrows both. */
cw_sim_output *cw_sim_agents_new(const cw_sim_options *options,
                                 const cw_sim_agents_options *agents);
