/* The positions that each source has delivered.
 *
 * A key for each source in each commit would cost more than a small batch itself. So a commit adds
 * one journal entry for all its sources, and now and then the journal is folded into their keys.
 *
 * Whoever erases an attempt cannot reach the journal or the cache. It leaves a key for each source
 * to be forgotten and then raises `forgettings`, which is looked at before any position is. */
#pragma once

#include "aggregator/analysis/ranges.h"
#include "aggregator/data/counters.h"
#include "common/map.h"
#include "storage/store.h"

typedef struct {
    cw_reader *reader;           /* Borrowed. */
    const cw_counters *counters; /* Borrowed. */
    int64_t forgettings;         /* As last seen there. */
    cw_array forgotten;          /* Sources (int64_t) that the next fold must say so of. */
    bool is_loaded;
    cw_map sources;    /* A cache; the only whole copy for those in `unfolded`. */
    cw_array unfolded; /* Sources (int64_t) that the journal is ahead on. */
    cw_array journal;  /* The numbers (int64_t) of its entries. */
    size_t additions;  /* In the journal. */
    cw_array prepared; /* The bytes of its next entry. */
} cw_marks;

void cw_marks_init(cw_marks *marks, cw_reader *reader, const cw_counters *counters);

/* Also the way to forget what was added after a failed write. It stays usable. */
void cw_marks_free(cw_marks *marks);

/* Adds ascending `ranges` to the source's. Fills the empty `fresh` with the parts that are new, and
 * sets `*missing` to the positions that the source has now skipped. */
CW_MUST_USE cw_error *cw_marks_add(cw_marks *marks, int64_t source, const cw_array *ranges,
                                   cw_array *fresh, int64_t *missing);

/* The source's ranges, or none if they are not in memory. */
const cw_array *cw_marks_peek(const cw_marks *marks, int64_t source);

/* Moves what was added into `write`. `number` must grow from call to call. */
void cw_marks_put(cw_marks *marks, int64_t number, cw_write *write);
