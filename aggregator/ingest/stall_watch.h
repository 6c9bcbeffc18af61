/* Decides, from what passes through filing, whether an attempt is worth examining for a stall. One
 * that moves is never examined.
 *
 * An attempt is *watched* from the first sign of trouble until an examination finds it moving, and
 * is *due* whenever it is watched and has new data. Both are stored with that data. */
#pragma once

#include "aggregator/data/status.h"

typedef struct {
    int64_t attempt;
    bool is_watched, is_due;
    int64_t witness;      /* The rank on whose clock its open incident's times are. */
    bool has_new_records; /* Since it was last examined, and not only snapshots. */
    int64_t examined_ns;  /* On the monotonic clock. */
    int64_t cost_ns;      /* Of that examination. */
    int64_t heard_ns, examined_heard_ns; /* The latest snapshot's own time: now, and then. */
    bool saw_trouble;                    /* Since the last cw_stall_watch_put(). */
    cw_map sources;                      /* What the latest snapshot of each showed. */
} cw_stall_watch;

/* Free it even if this fails. */
CW_MUST_USE cw_error *cw_stall_watch_load(cw_stall_watch *watch, cw_reader *reader,
                                          int64_t attempt);
void cw_stall_watch_free(cw_stall_watch *watch);

void cw_stall_watch_note_records(cw_stall_watch *watch, const cw_records *records);
void cw_stall_watch_note_snapshot(cw_stall_watch *watch, int64_t source,
                                  const cw_snapshot *snapshot);

/* To be called in each round in which anything was noted. */
void cw_stall_watch_put(cw_stall_watch *watch, int64_t hang_after_ns, cw_write *write);

/* Records an examination. `stalled_ns` is CW_NULL unless the attempt is stalled. */
void cw_stall_watch_clear(cw_stall_watch *watch, bool keep_watching, int64_t stalled_ns,
                          cw_write *write);
