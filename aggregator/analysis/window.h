/* The analysis of one window: a pure function of its records, of what the window before it left
 * open, and of the matches.
 *
 * A record is stored in the window where it starts. An operation is accounted in the window where
 * it ends, because only there are all its tasks known; until then it travels in the carry. */
#pragma once

#include "aggregator/analysis/split.h"
#include "aggregator/analysis/summary.h"

/* What is still open at the end of a window. Zeroed, it is empty. */
typedef struct {
    cw_records records; /* Operations with their tasks, and each rank's current step mark. */
    cw_array lanes;     /* cw_lanes */
} cw_carry;

/* Equal carries give equal bytes, and an empty one gives none. */
void cw_carry_encode(const cw_carry *carry, cw_array *bytes);
CW_MUST_USE cw_error *cw_carry_decode(const void *data, size_t size, cw_carry *carry);
void cw_carry_free(cw_carry *carry);

/* A large window is taken in parts: some of its ranks, or a stretch of one rank's time. A stretch
 * has a carry in and out, as a window has. */
typedef struct {
    uint32_t ranks;            /* One bit for each rank of the band. */
    int64_t from_ns, until_ns; /* Of records' starts, the second excluded; CW_NULL at its edges. */
} cw_window_part;

typedef struct {
    const cw_catalog *catalog;
    const cw_filter *filter;
    int64_t band, slice;

    /* The page of that key, which lasts while `*evictions` stays. An absent page is an empty one.
     */
    cw_error *(*find_page)(void *pages, const cw_match_key *key, const cw_match_page **page);
    void *pages;
    const uint64_t *evictions;

    const cw_carry *carried_in;
    cw_carry *carried_out; /* Added to. */
    cw_summary *summary;   /* Added to. */

    /* Optional: sees each operation that the filter takes. An error stops the analysis. */
    cw_error *(*visit)(void *visitor, const cw_resolved_op *resolved);
    /* Optional: sees each step mark, compute record and reported figure that the filter's steps and
     * times take, before the rank's operations and each kind in order of time. */
    cw_error *(*visit_record)(void *visitor, cw_kind kind, const void *record,
                              const cw_symbols *symbols);
    void *visitor;
} cw_window;

/* `records` holds all the window's records of that part and no others, and is changed. */
CW_MUST_USE cw_error *cw_window_analyse(const cw_window *window, cw_window_part part,
                                        cw_records *records);
