/* What an attempt has done lately, at a cost that does not grow with its age. */
#pragma once

#include "aggregator/data/dataset.h"

typedef struct {
    int64_t step;         /* The latest; CW_NULL if it marks none. */
    double step_ns;       /* The median of the last few; NaN if none has finished. */
    double waiting_share; /* Of the ranks' time, from 0 to 1; NaN if the sources cannot say. */
    double communication_share, exposed_share; /* Likewise. The second has no compute beside it. */
} cw_recent;

/* Past 256 ranks, this reads a sample that is spread evenly over them. Without step marks it takes
 * the last minute, which is rounded out to whole windows unless `exact`: its edge takes raw events.
 */
CW_MUST_USE cw_error *cw_recent_read(cw_dataset *dataset, bool exact, cw_recent *recent);

typedef struct {
    cw_symbol kind; /* A type of operation, or a kind of link. */
    double bytes, time_ns;
} cw_flow;

/* What the same ranks moved in the last minute, rounded out to whole windows, as far as it was
 * timed. It goes into two maps of cw_flow: by type over the operations' transit, and by link. */
CW_MUST_USE cw_error *cw_recent_flows(cw_dataset *dataset, cw_map *types, cw_map *links);

/* When the attempt was last heard of, going by a few of its processes and without opening it.
 * CW_NULL if it has none. */
CW_MUST_USE cw_error *cw_recent_heard(cw_reader *reader, int64_t attempt, int64_t *arrived_ns);
