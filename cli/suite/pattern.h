/* What ranks send, and what they must then hold. All values are small whole numbers, and at most 32
 * ranks add to any one sum. So a sum is exact in any order, in every type and on any number of
 * ranks, and validation needs no tolerance. */
#pragma once

#include <stdint.h>

#include "cli/suite/elements.h"

typedef enum {
    CW_PATTERN_MESSAGE, /* From `rank` to `peer`. */
    CW_PATTERN_TERM,    /* What `rank` adds. */
    CW_PATTERN_SUM,     /* Of all ranks' terms. */
} cw_pattern_kind;

typedef struct {
    cw_pattern_kind kind;
    const cw_element *element;
    int group; /* Groups differ, so that data from the wrong one is noticed. */
    int ranks;
    int rank;
    int peer;
    size_t first; /* The place in the whole vector of the first element that is meant. */
} cw_pattern;

void cw_pattern_fill(const cw_pattern *pattern, void *elements, size_t count);
int64_t cw_pattern_count_wrong(const cw_pattern *pattern, const void *elements, size_t count);
