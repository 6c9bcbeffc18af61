/* Joins two tables with the same columns, over the union of their keys.
 *
 * A key keeps its column. A figure X becomes X, baseline_X and diff_X, and any other column X and
 * baseline_X. The baseline's rows are held, and the job's then pass through. */
#pragma once

#include "common/table.h"
#include "proto/symbols.h"

enum {
    CW_MOST_KEYS = 4,
    CW_MOST_SHOWN = 10,
};

/* Each list names columns and ends early with NULL. */
typedef struct {
    const char *keys[CW_MOST_KEYS];
    size_t sorted_keys; /* Both tables are in the order of this many of them, which are integers. */
    bool others_stand_in; /* The other keys count only where the last of those is null. */
    /* What a narrow table shows besides keys: the first figure in full, other figures' differences,
     * and the job's side of labels. */
    const char *shown[CW_MOST_SHOWN];
    /* A key that is moved by `shift` to meet the job's, and so is kept for both sides. */
    const char *shifted;
} cw_join_rules;

typedef struct {
    const cw_join_rules *rules;
    cw_sink *out;
    int64_t shift;
    /* Optional: says whether to give a joined row, by its difference in the column `judged`. */
    bool (*keeps)(const void *context, double difference);
    const void *context;
    const char *judged;
    size_t mixed_bases; /* Rows so far whose two sides have different bases. */

    /* Private. */
    cw_array fields, columns, texts, cells;
    cw_map held;
    cw_symbols symbols;
    size_t flushed;
} cw_join;

/* Set the members above the private ones, and zero the rest. This writes the joined columns, or
 * fails with CW_USAGE if a key is not among `columns`. Free the join even then. */
CW_MUST_USE cw_error *cw_join_begin(cw_join *join, const cw_column *columns, size_t count);

/* All the baseline's rows come first. Lists and objects in them are not kept. */
CW_MUST_USE cw_error *cw_join_add_baseline(cw_join *join, const cw_value *cells);
CW_MUST_USE cw_error *cw_join_add_job(cw_join *join, const cw_value *cells);
CW_MUST_USE cw_error *cw_join_finish(cw_join *join);

void cw_join_free(cw_join *join);
