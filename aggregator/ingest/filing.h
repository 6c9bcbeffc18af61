/* Repacking: sorts one attempt's arriving records into windows, folds its definitions into the
 * catalog, matches its operations, and marks every window whose summary this changes. */
#pragma once

#include "aggregator/data/dataset.h"
#include "aggregator/ingest/dirty.h"
#include "aggregator/ingest/log.h"

typedef struct {
    cw_dataset data;
    cw_dirty dirty;
    cw_map snapshots;    /* The number of each source's latest. */
    int64_t used_ns;     /* When it last had a batch, and */
    int64_t imported_ns; /* one from a file; on the monotonic clock. */

    /* Gathered since the last cw_filing_put(). */
    cw_records incoming; /* The batch at hand, and the text of all of them. */
    cw_map staged;       /* Records by window. */
    cw_map regrouped;    /* Groups whose size or reporting members changed. */
    cw_map outdated;     /* Bands to redo from some slice on. */
} cw_filing;

/* Close it even if this fails. */
CW_MUST_USE cw_error *cw_filing_open(cw_filing *filing, cw_reader *reader, int64_t attempt);
void cw_filing_close(cw_filing *filing);

/* Adds to `*record_count`. What is wrong with the batch itself becomes a counted loss; an error is
 * the store's, and leaves `filing` ahead of it, fit only to be closed. */
CW_MUST_USE cw_error *cw_filing_add(cw_filing *filing, const cw_logged_batch *batch, int64_t now_ns,
                                    cw_write *write, size_t *record_count);

/* Moves all that was gathered into `write`. `log_entry` must differ from call to call. */
CW_MUST_USE cw_error *cw_filing_put(cw_filing *filing, int64_t log_entry, int64_t now_ns,
                                    cw_write *write);
