/* What judging callers (gate.c) and following the files (gate_files.c) share. */
#pragma once

#include <pthread.h>

#include "common/access/gate.h"

/* What is known of a set of files, each as a digest of their content or of the error. */
typedef struct {
    cw_digest last_read, last_acted_on;
} cw_readings;

struct cw_gate {
    cw_gate_options options;
    _Atomic uint64_t edition;

    bool has_thread;
    pthread_t thread;
    cw_readings access_readings, tls_readings; /* The thread's. */

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t wake;
    bool closing;
    cw_grants grants;
    cw_identity *identity;
    int64_t quiet_until_ns; /* Refusals before then are only counted. */
    uint64_t unlogged_refusals;
};

/* Reads the files, and starts the thread if there are any. */
CW_MUST_USE cw_error *cw_gate_follow_files(cw_gate *gate);
