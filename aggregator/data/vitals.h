/* How an aggregator is doing at one moment. */
#pragma once

#include <stdint.h>

typedef enum {
    CW_STATE_OK,
    CW_STATE_DISK_FULL, /* It takes no data, answers queries, and goes on once there is room. */
    CW_STATE_FAILED,    /* Writing or analysis fails for another reason, and is being retried. */
} cw_engine_state;

typedef struct {
    cw_engine_state state;
    char reason[512]; /* A sentence for people. Empty if the state is ok. */

    int64_t disk_bytes, free_bytes; /* CW_NULL if the file system does not say. */
    int64_t used_bytes;             /* By the store, roughly. */

    /* Acknowledged, and not yet filed by the analysis worker. */
    int64_t log_entries_waiting;
    int64_t analysis_lag_ns; /* The age of the oldest, or 0. */

    /* Received, and not yet acknowledged. */
    int64_t requests_queued, bytes_queued;
    int64_t jobs_held_back; /* They send faster than they are filed, so their agents spool. */

    int64_t long_queries_running, long_queries_waiting;
} cw_vitals;
