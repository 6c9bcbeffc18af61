/* The group-commit writer: one thread that takes whatever requests have queued, writes them as one
 * log entry, syncs once for all of them, and only then answers. It waits for the worker only on
 * behalf of a job that sends faster than it is filed: see inbox.h. */
#pragma once

#include "aggregator/ingest/disk_guard.h"
#include "aggregator/ingest/inbox.h"
#include "aggregator/ingest/worker.h"

typedef struct cw_writer cw_writer;

/* The arguments are borrowed. `log_end` is the number for the next entry; `worker` is told of each.
 */
cw_writer *cw_writer_start(cw_store *store, int64_t log_end, cw_worker *worker,
                           cw_disk_guard *guard, cw_counters *counters);

/* From now on it holds no job back, so that every request is answered soon. */
void cw_writer_hurry(cw_writer *writer);

/* Finishes what is queued first. */
void cw_writer_stop(cw_writer *writer);

void cw_writer_submit(cw_writer *writer, const void *request, size_t size, cw_written_fn *written,
                      void *context);

/* Fills in the queues and the lag. */
void cw_writer_measure(cw_writer *writer, cw_vitals *vitals);

/* See cw_engine_expect(). */
void cw_writer_expect(cw_writer *writer, size_t streams);

/* How long a writer that has caught up waits for more, with so many streams open. */
int64_t cw_writer_pause_ns(size_t streams);
