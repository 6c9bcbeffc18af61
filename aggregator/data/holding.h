/* What the store holds of one attempt: how much, since when, and where retention has cut it.
 *
 *            rollups_from        raw_from
 *   slices  .....|##|......|ooooooo|##|ooo|###############|
 *                kept              kept                   last_slice
 *
 * `#` has raw events and summaries, `o` summaries alone. A window before `raw_from` is frozen: it
 * takes no more records and is never analysed again, even if it is kept for an incident. The
 * holding is written in the same commits as what it describes. */
#pragma once

#include "aggregator/analysis/ranges.h"
#include "aggregator/data/policy.h"
#include "storage/store.h"

/* Stored in this order, so members are only appended. Times are on the aggregator's wall clock. */
typedef struct {
    int64_t heard_ns; /* When its latest batch arrived. */
    /* When the oldest data of each class did, or earlier. CW_NULL if there is none. */
    int64_t since_ns[CW_CLASSES];
    int64_t last_slice;             /* The highest that has had anything. */
    int64_t current_slice;          /* The highest among the records that came last. */
    int64_t raw_from, rollups_from; /* CW_NULL while nothing has expired. */
    int64_t judged_to;         /* `current_slice` when the detectors' last finished run began, */
    int64_t judged_checkpoint; /* and the count of the latest checkpoint when it ended. */
    int64_t judged_from;       /* Where they last started afresh, */
    int64_t generation;        /* and how often they have. Counts and sizes follow. */
    int64_t chunk_bytes, match_bytes; /* Of which these are kept for incidents: */
    int64_t kept_chunk_bytes, kept_match_bytes;
    int64_t checkpoint_bytes, summary_bytes, catalog_bytes, incident_bytes;
    int64_t expired_records; /* Raw ones. */
    int64_t expired_ops;     /* Completed operations that no summary counts any more. */
    int64_t expired_incidents;
    int64_t expired_stops; /* Those of stalls, whose count goes into the next one's id. */
    int64_t needs_review;  /* 1 if its incidents may have changed since retention last looked. */
    int64_t needs_sweep;   /* 1 if it has matches whose raw events are gone. */
    int64_t thinned_to;    /* Rollups before it may be thin: see rollups.h. */
} cw_held;

typedef struct {
    cw_held is;
    cw_array kept; /* cw_range: the slices before `raw_from` that still have raw events. */
} cw_holding;

/* That of an attempt that has nothing yet. */
void cw_holding_init(cw_holding *holding);
void cw_holding_free(cw_holding *holding);

/* These two replace an initialised one. The first leaves it alone if none is stored. */
CW_MUST_USE cw_error *cw_holding_load(cw_reader *reader, int64_t attempt, cw_holding *holding);
CW_MUST_USE cw_error *cw_holding_decode(const void *value, size_t size, cw_holding *holding);

void cw_holding_put(const cw_holding *holding, int64_t attempt, cw_write *write);

/* Measures what changes too often to be counted as it is written: the catalog, the checkpoints and
 * the incidents. */
CW_MUST_USE cw_error *cw_held_weigh_rest(cw_reader *reader, int64_t attempt, cw_held *held);

int64_t cw_held_bytes(const cw_held *held, cw_class which);

static inline bool cw_holding_has_raw(const cw_holding *holding, int64_t slice)
{
    return slice >= holding->is.raw_from || cw_ranges_contain(&holding->kept, slice);
}

/* Whether all its windows are frozen. */
static inline bool cw_held_is_spent(const cw_held *held)
{
    return held->raw_from > held->last_slice;
}

/* What an entry is taken to cost on disk. */
static inline int64_t cw_entry_bytes(size_t value_size)
{
    return (int64_t)value_size + 16;
}

/* When the latest record of a slice arrived. */
void cw_arrival_put(int64_t attempt, int64_t slice, int64_t arrived_ns, cw_write *write);

typedef struct {
    int64_t slice, arrived_ns;
} cw_arrival;

/* Gives that of the first slice from `from` on; its slice is CW_NULL if there is none. */
CW_MUST_USE cw_error *cw_arrival_next(cw_reader *reader, int64_t attempt, int64_t from,
                                      cw_arrival *arrival);

/* Adds what the range's entries cost to `*bytes`. With a `write`, it also deletes them. */
CW_MUST_USE cw_error *cw_weigh(cw_reader *reader, cw_key_range range, cw_write *write,
                               int64_t *bytes);
