/* A window's totals by rank and step, as they are stored. docs/formats.md gives the bytes.
 *
 * A job has a row for each rank and step, ten million before long, and some views read them all.
 * Unlike a block, a vector gives one rank's rows without touching the others'. */
#pragma once

#include "aggregator/analysis/summary.h"

/* Appends nothing if there are no rows (cw_activity). They must be of one band. */
void cw_step_vector_encode(const cw_array *rows, cw_array *bytes);

/* Some vectors of one band, which are copied. Zeroed, it has none. */
typedef struct {
    cw_array bytes;         /* Of them all. */
    cw_array shapes, heads; /* Private. */
} cw_step_vectors;

CW_MUST_USE cw_error *cw_step_vectors_add(cw_step_vectors *vectors, const void *data, size_t size);

/* Appends the rows (cw_activity) of one rank that have the filter's steps, vector by vector. A step
 * that reaches into several windows may have several rows. */
CW_MUST_USE cw_error *cw_step_vectors_read(const cw_step_vectors *vectors, int64_t rank,
                                           const cw_filter *filter, cw_array *rows);

void cw_step_vectors_free(cw_step_vectors *vectors);

/* Orders one rank's rows by step, and folds those of the same step into one. */
void cw_fold_steps(cw_array *rows);
