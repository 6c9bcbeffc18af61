/* Stored summaries. Each band has a tree: windows at level 0, and above them rollups of eight.
 *
 * A rollup that is empty stands for "look at my children". That is its state while they are still
 * changing, so a reader needs no knowledge of what the analysis is doing.
 *
 * To save room, retention may make a rollup of one level *thin*: all below it then keep their
 * bounds and their vectors of steps, and have no block. */
#pragma once

#include "aggregator/analysis/step_vector.h"
#include "aggregator/analysis/summary.h"
#include "aggregator/data/dataset.h"
#include "proto/varint.h"

enum {
    CW_THIN_LEVEL = 2,
    CW_THIN_SLICES = 64, /* Under one of that level: 4.6 minutes. */
};

typedef struct {
    int64_t band, level, index;
    cw_bounds bounds;
    cw_relation relation; /* To the walk's filter. */
    int64_t op_count;
    const void *block; /* For cw_summary_add_block(). Borrowed. */
    size_t block_size;
    cw_cursor child_steps; /* Private. */
} cw_rollup;

typedef cw_error *cw_rollup_fn(void *context, const cw_rollup *rollup);

typedef enum {
    CW_WALK_COARSEST, /* Rollups inside the filter, and the windows or thin ones across its edges.
                       */
    CW_WALK_WINDOWS,  /* Every window that the filter touches. */
    CW_WALK_HIGHEST,  /* The highest that it touches. The visitor opens those that it wants to. */
} cw_walk;

/* Visits them in the order of time. */
CW_MUST_USE cw_error *cw_rollups_walk(cw_dataset *dataset, int64_t band, const cw_filter *filter,
                                      cw_walk walk, cw_rollup_fn *visit, void *context);

/* Goes on with CW_WALK_HIGHEST below a rollup that is not a window. */
CW_MUST_USE cw_error *cw_rollups_open(cw_dataset *dataset, const cw_rollup *rollup,
                                      const cw_filter *filter, cw_rollup_fn *visit, void *context);

/* The same, without reading the children that have none of `steps`, which are ranges. Windows
 * of one that is inside the filter are not read at all: they have no block, and its times. */
CW_MUST_USE cw_error *cw_rollups_open_steps(cw_dataset *dataset, const cw_rollup *rollup,
                                            const cw_filter *filter, const cw_array *steps,
                                            cw_rollup_fn *visit, void *context);

cw_range cw_rollup_slices(const cw_rollup *rollup);

/* Visits the band's first window from `slice` on. */
CW_MUST_USE cw_error *cw_rollups_first_window(cw_dataset *dataset, int64_t band, int64_t slice,
                                              cw_rollup_fn *visit, void *context);

/* Adds the vector of steps of each window that it stands for. */
CW_MUST_USE cw_error *cw_rollups_read_steps(cw_dataset *dataset, const cw_rollup *rollup,
                                            cw_step_vectors *vectors);

/* All that write keep the size in the dataset's holding right, and leave it to the caller to put.
 */

/* Replaces a window's summary, its vector of steps and its encoded carry. If it `is_new`, it
 * has none. */
CW_MUST_USE cw_error *cw_rollups_put_window(cw_dataset *dataset, int64_t band, int64_t slice,
                                            cw_summary *summary, const cw_array *carry, bool is_new,
                                            cw_write *write);

/* Empties a rollup, or fills it from its children. */
CW_MUST_USE cw_error *cw_rollups_put_empty(cw_dataset *dataset, int64_t band, int64_t level,
                                           int64_t index, cw_write *write);
CW_MUST_USE cw_error *cw_rollups_put_merged(cw_dataset *dataset, int64_t band, int64_t level,
                                            int64_t index, cw_write *write);

/* Makes the rollup thin that begins at `slice`, unless it is empty. Its windows must be frozen. */
CW_MUST_USE cw_error *cw_rollups_thin(cw_dataset *dataset, int64_t band, int64_t slice,
                                      cw_write *write);

/* Removes the windows in `slices`, and what they added to the rollups above. `gap` holds them, and
 * reaches on both sides as far as nothing stays. Commit before the next call for this band. */
CW_MUST_USE cw_error *cw_rollups_remove(cw_dataset *dataset, int64_t band, cw_range slices,
                                        cw_range gap, cw_write *write);

/* Appends the encoded carry that the windows before `slice` left. */
CW_MUST_USE cw_error *cw_rollups_read_carry(cw_dataset *dataset, int64_t band, int64_t slice,
                                            cw_array *bytes);
