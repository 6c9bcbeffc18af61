/* Stored states of the search for slowness, by their count of steps. Their distance grows with
 * their age, so late data costs work in proportion to how late it is. */
#pragma once

#include "aggregator/analysis/slow/state.h"
#include "aggregator/data/dataset.h"

/* Gives the latest before the count `before`, or sets `*count` to CW_NULL. Unless `*is_read`, it is
 * of no use. The caller frees `state` in every case. */
CW_MUST_USE cw_error *cw_checkpoint_load(const cw_dataset *dataset, int64_t before, int64_t *count,
                                         bool *is_read, cw_slow_state *state);

/* Once raw events have expired the oldest checkpoint stands for them, and only retention removes
 * it. Gives its count, or CW_NULL if there is none or nothing has expired. */
CW_MUST_USE cw_error *cw_checkpoint_floor(const cw_dataset *dataset, int64_t *count);

/* Also removes the older ones that are no longer needed. */
CW_MUST_USE cw_error *cw_checkpoint_put(const cw_dataset *dataset, const cw_slow_state *state,
                                        cw_write *write);

void cw_checkpoint_delete(const cw_dataset *dataset, int64_t count, cw_write *write);
