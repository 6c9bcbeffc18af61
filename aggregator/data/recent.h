/* What an attempt has done lately, at a cost that does not grow with its age. */
#pragma once

#include "aggregator/data/dataset.h"

typedef struct {
    int64_t step;         /* The latest; CW_NULL if it marks none. */
    double step_ns;       /* The median of the last few; NaN if none has finished. */
    double waiting_share; /* Of the ranks' time, from 0 to 1; NaN if the sources cannot say. */
} cw_recent;

/* Past 256 ranks, this reads a sample that is spread evenly over them. Without step marks it takes
 * the last minute, which is rounded out to whole windows unless `exact`: its edge takes raw events.
 */
CW_MUST_USE cw_error *cw_recent_read(cw_dataset *dataset, bool exact, cw_recent *recent);

/* When the attempt was last heard of, going by a few of its processes and without opening it.
 * CW_NULL if it has none. */
CW_MUST_USE cw_error *cw_recent_heard(cw_reader *reader, int64_t attempt, int64_t *arrived_ns);
