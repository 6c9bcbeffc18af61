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

/* The log now ends at `log_end`, and holds about `records` more. */
void cw_worker_note_entry(cw_worker *worker, int64_t log_end, int64_t records);

/* The first entry of the log that is not filed. */
int64_t cw_worker_filed(cw_worker *worker);

/* Why its latest round failed, or NULL. */
CW_MUST_USE cw_error *cw_worker_failure(cw_worker *worker);

/* It belongs to the worker. */
cw_undefined *cw_worker_undefined(cw_worker *worker);

/* Gives a snapshot, which the caller frees, in which everything logged so far is analysed for `job`
 * (for all jobs if CW_NULL), with `incidents` by the detectors too. Unless `patient`, it gives up
 * after some seconds or when analysis fails, and sets `*behind` to say that the snapshot is just
 * the store as it is. */
CW_MUST_USE cw_error *cw_worker_catch_up(cw_worker *worker, cw_symbol job, bool patient,
                                         bool incidents, cw_reader **snapshot, bool *behind);

/* Deletes once everything logged so far is repacked, and gives the disk space back. Blocks. */
CW_MUST_USE cw_error *cw_worker_delete(cw_worker *worker, const cw_deletion *deletion,
                                       cw_deleted *deleted);

/* Makes waiting and future calls of cw_worker_catch_up() fail with CW_UNAVAILABLE. */
void cw_worker_interrupt(cw_worker *worker);
