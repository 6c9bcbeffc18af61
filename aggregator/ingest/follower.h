/* Stands between queries and the worker, and puts following.h to work. Its threads start when a job
 * is first followed, and ask the worker as a query does. */
#pragma once

#include "aggregator/ingest/worker.h"

typedef struct cw_follower cw_follower;

/* The arguments are borrowed. */
cw_follower *cw_follower_new(cw_store *store, cw_worker *worker);

/* No call may be waiting. */
void cw_follower_free(cw_follower *follower);

/* As cw_worker_catch_up(). Unless the wish is patient, the snapshot of a large running job may be
 * that of a moment ago. */
CW_MUST_USE cw_error *cw_follower_catch_up(cw_follower *follower, const cw_catching_up *wish,
                                           cw_reader **snapshot, bool *behind);
