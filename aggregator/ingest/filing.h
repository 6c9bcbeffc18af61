/* Repacking: sorts one attempt's arriving records into windows, folds its definitions into the
 * catalog, matches its operations, and marks every window whose summary this changes. */
#pragma once

#include "aggregator/analysis/sparseness.h"
#include "aggregator/data/dataset.h"
#include "aggregator/ingest/diagnosis.h"
#include "aggregator/ingest/dirty.h"
#include "aggregator/ingest/fronts.h"
#include "aggregator/ingest/log.h"
#include "aggregator/ingest/stall_watch.h"
#include "common/clock.h"

/* A window that nothing has come for in so long is closed. */
#define CW_WINDOW_QUIET_NS (1500 * CW_MILLISECOND)

/* The repacking of some log entries, for all attempts, in one commit. */
typedef struct {
    cw_write *write;
    int64_t now_ns; /* On the monotonic clock. */
    cw_log_cursor cursor;
    size_t records;        /* Filed so far. */
    int64_t hang_after_ns; /* See cw_patience. */
} cw_round;

typedef struct {
    cw_dataset data;
    cw_dirty dirty;
    cw_fronts fronts;
    cw_stall_watch stalls;
    cw_diagnosis diagnosis;
    cw_sparseness sparseness;
    cw_map snapshots;    /* The number of each source's latest. */
    int64_t used_ns;     /* When it last had a batch, and */
    int64_t imported_ns; /* one from a file; on the monotonic clock. */

    /* Gathered since the last cw_filing_put(); see staging.h. */
    cw_round *round;     /* NULL if there is nothing. */
    cw_records incoming; /* The batch at hand, and the text of all of them. */
    int64_t source;      /* Of the batch at hand, */
    bool is_live;        /* and whether that is a process. */
    bool has_backlog;    /* The round at hand has batches for it. */
    bool has_records;    /* Not just snapshots. */
    cw_map staged;       /* Records by window. */
    size_t last_staged;  /* The place among them of the one last used. */
    cw_array holders;    /* The places (size_t) of those that hold records, */
    size_t held_records; /* and how many they hold. */
    cw_array spare_records;
    struct cw_known_call *known_calls; /* op_filing.c's, or NULL. */
    int64_t band;                      /* Of the last process that had a batch. */
    cw_array counters;                 /* cw_counter */
    cw_map regrouped;                  /* Groups whose size or reporting members changed. */
    cw_map outdated;                   /* Bands to redo from some slice on. */
} cw_filing;

/* The slice for a time in the batch at hand. */
static inline int64_t cw_filing_slice_of(cw_filing *filing, int64_t time_ns, int64_t base_ns)
{
    cw_catalog *catalog = &filing->data.catalog;
    int64_t slice = cw_narrow_slice_of(time_ns, base_ns);
    if (slice > filing->sparseness.decided_to)
        cw_sparseness_decide(&filing->sparseness, catalog, slice, filing->is_live);
    return cw_widened(slice, &catalog->wide.items);
}

/* Close it even if this fails. */
CW_MUST_USE cw_error *cw_filing_open(cw_filing *filing, cw_reader *reader, int64_t attempt);
void cw_filing_close(cw_filing *filing);

/* `round` must last until cw_filing_put(). What is wrong with the batch itself becomes a counted
 * loss; an error is the store's, and leaves `filing` ahead of it, fit only to be closed. A snapshot
 * `is_superseded` if a newer one of its source will be added in this round. */
CW_MUST_USE cw_error *cw_filing_add(cw_filing *filing, const cw_logged_batch *batch,
                                    bool is_superseded, cw_round *round);

/* Moves all that was gathered into the round's write. */
CW_MUST_USE cw_error *cw_filing_put(cw_filing *filing);
