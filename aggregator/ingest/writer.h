/* The group-commit writer: one thread that takes whatever requests have queued, writes them as one
 * log entry, syncs once for all of them, and only then answers. It never waits for analysis. */
#pragma once

#include "aggregator/ingest/worker.h"

typedef struct cw_writer cw_writer;

/* See cw_committed_fn in aggregator/engine.h. */
typedef void cw_written_fn(void *context, uint64_t request_id, const cw_error *error);

/* The arguments are borrowed. `log_end` is the number for the next entry; `worker` is told of each.
 */
cw_writer *cw_writer_start(cw_store *store, int64_t log_end, cw_worker *worker,
                           cw_counters *counters);

/* Finishes what is queued first. */
void cw_writer_stop(cw_writer *writer);

void cw_writer_submit(cw_writer *writer, const void *request, size_t size, cw_written_fn *written,
                      void *context);
