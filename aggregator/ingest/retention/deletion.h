/* Deletes a job, or one attempt of it, on request. */
#pragma once

#include "aggregator/ingest/roster.h"
#include "proto/deletion.h"

/* One synced commit for all. Appends the ids (int64_t) of the attempts to `erased`. `write` must be
 * empty. After an error the roster is fit only to be freed. */
CW_MUST_USE cw_error *cw_delete_attempts(cw_roster *roster, const cw_deletion *deletion,
                                         cw_write *write, cw_counters *counters, cw_array *erased,
                                         cw_deleted *deleted);
