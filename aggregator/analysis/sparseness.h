/* Decides which spans of slices are wide (see grid.h), each before it gets its first record. */
#pragma once

#include "aggregator/analysis/catalog.h"

typedef struct {
    int64_t decided_to; /* The last slice of the last span that is decided. */
    bool is_sparse;     /* The last verdict, if any. */
    bool is_wide;       /* What the last span was made. */
    int64_t ops;        /* Since that verdict, */
    cw_map stretches;   /* and the time that each rank took for them. */
} cw_sparseness;

/* `last_slice` is the highest that has had anything, or CW_NULL. */
void cw_sparseness_init(cw_sparseness *sparseness, const cw_catalog *catalog, int64_t last_slice);
void cw_sparseness_free(cw_sparseness *sparseness);

/* For each batch's operations (cw_op), before any of its records is given a slice. */
void cw_sparseness_note(cw_sparseness *sparseness, const cw_array *ops);

/* Decides the spans up to that of `slice`, which is past `decided_to`. */
void cw_sparseness_decide(cw_sparseness *sparseness, cw_catalog *catalog, int64_t slice,
                          bool is_live);
