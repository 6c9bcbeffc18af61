/* Sets of positions in a source, as ascending ranges that neither overlap nor touch. */
#pragma once

#include "common/array.h"
#include "proto/varint.h"

typedef struct {
    int64_t first;
    int64_t end; /* One past the last. */
} cw_range;

/* Adds `range` to the set, and appends to `fresh` the parts of it that were not there. */
void cw_ranges_add(cw_array *set, cw_range range, cw_array *fresh);

/* For any ascending ranges that do not overlap. */
bool cw_ranges_contain(const cw_array *ranges, int64_t position);
bool cw_ranges_meet(const cw_array *ranges, cw_range range);
int64_t cw_ranges_size(const cw_array *ranges);

/* Appends the parts of `range` that the set has to `inside`, and the others to `outside`. Either
 * may be NULL. */
void cw_ranges_split(const cw_array *set, cw_range range, cw_array *inside, cw_array *outside);

/* How many positions are absent between 0 and the highest one present. */
int64_t cw_ranges_missing(const cw_array *set);

void cw_ranges_encode(const cw_array *ranges, cw_array *bytes);

/* Replaces `ranges`. */
void cw_ranges_decode(cw_cursor *cursor, cw_array *ranges);
