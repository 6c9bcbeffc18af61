/* The analysis thread. It follows the log by itself, and catches up at once when a query asks. */
#pragma once

#include "aggregator/data/counters.h"
#include "aggregator/ingest/log.h"
#include "aggregator/ingest/undefined.h"
#include "proto/deletion.h"
#include "proto/symbols.h"

typedef struct cw_worker cw_worker;

/* The arguments are borrowed. The log holds the entries from `cursor` up to `log_end`. */
cw_worker *cw_worker_start(cw_store *store, cw_log_cursor cursor, int64_t log_end,
                           int64_t hang_after_ns, const cw_policy *policy, cw_counters *counters);

/* Stops soon; what is left undone is in the store. No call may be waiting. */
void cw_worker_stop(cw_worker *worker);

/* The log now ends at `log_end`, and takes so much more of jobs' budgets: see cw_inbox_charge(). */
void cw_worker_note_entry(cw_worker *worker, int64_t log_end, int64_t budget_taken);

/* Requests could not be stored just now, so a job's silence does not show that it is over. */
void cw_worker_note_refusal(cw_worker *worker);

/* The first entry of the log that is not filed. */
int64_t cw_worker_filed(cw_worker *worker);

/* Why its latest round failed, or NULL. */
CW_MUST_USE cw_error *cw_worker_failure(cw_worker *worker);

/* It belongs to the worker. */
cw_undefined *cw_worker_undefined(cw_worker *worker);

/* What a snapshot is to have: everything logged so far, analysed for `job`. */
typedef struct {
    cw_symbol job;      /* CW_NULL for all. */
    bool incidents;     /* By the detectors too. */
    bool patient;       /* Otherwise it gives up when analysis fails, or after some seconds, */
    int64_t until_ns;   /* or at this time if that is sooner. */
    cw_check_fn *check; /* Optional. Called now and then while it waits; an error ends that. */
    void *context;
} cw_catching_up;

/* The caller frees the snapshot. If it gave up, `*behind` says that this is the store as it is. */
CW_MUST_USE cw_error *cw_worker_catch_up(cw_worker *worker, const cw_catching_up *wish,
                                         cw_reader **snapshot, bool *behind);

/* Deletes once everything logged so far is repacked, and gives the disk space back. Blocks. */
CW_MUST_USE cw_error *cw_worker_delete(cw_worker *worker, const cw_deletion *deletion,
                                       cw_deleted *deleted);

/* Makes waiting and future calls of cw_worker_catch_up() fail with CW_UNAVAILABLE. */
void cw_worker_interrupt(cw_worker *worker);
