/* Keeps the store within a policy. It runs on the worker's thread, between turns of the analysis.
 *
 * A *pass* reads every attempt's holding, and goes through these stages in bounded steps: it
 * reviews the attempts that have changed, expires what is too old, expires the oldest of any class
 * that is too large, and sweeps up matches. Nothing of a pass is stored, so a restart begins
 * another. */
#pragma once

#include "aggregator/ingest/retention/edges.h"
#include "aggregator/ingest/retention/reclaimer.h"
#include "aggregator/ingest/roster.h"

typedef struct {
    cw_store *store;       /* Borrowed. */
    cw_counters *counters; /* Borrowed. */
    cw_policy policy;
    int64_t filed_ns;        /* The caller's: all that arrived before then has been repacked. */
    int64_t refused_ns;      /* The caller's too: when ingest last had to turn data away. */
    cw_reclaimer *reclaimer; /* NULL until the first pass has ended. */
    int64_t freed[CW_FAMILY_COUNT];
    int64_t due_ns;     /* Of the next pass, on the monotonic clock. */
    int64_t erasing_ns; /* When silent agents and processes are next looked for. */
    int64_t started_ns; /* Of the first pass. This and the one before are on the wall clock. */
    bool was_full[CW_CLASSES];

    /* The pass under way. */
    bool is_passing;
    cw_array tenants; /* What is known of each attempt. */
    size_t stage, next;
    bool is_in_stage;
    cw_cut_off cut_off;
    cw_sweep sweep;
} cw_retention;

void cw_retention_init(cw_retention *retention, cw_store *store, const cw_policy *policy,
                       cw_counters *counters);

/* Works until the deadline at most, and sets `*finished` to false if the pass is not over by then.
 * `write` must be empty. After an error the roster is fit only to be freed. */
CW_MUST_USE cw_error *cw_retain(cw_retention *retention, cw_roster *roster, cw_write *write,
                                int64_t deadline_ns, bool *finished);

/* Gives up the pass, for attempts have gone or the store must be read again. */
void cw_retention_reset(cw_retention *retention);

void cw_retention_free(cw_retention *retention);
