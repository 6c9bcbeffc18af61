/* The line between two ranks' clocks, from moments that both saw. */
#pragma once

#include "common/array.h"
#include "common/number.h"

/* Takes `from_ns` to `to_ns`, and from there runs 1 + `drift` times as fast. It is kept as a point
 * because a double cannot hold a time since 1970 to the nanosecond. Zeroed, it changes nothing. */
typedef struct {
    int64_t from_ns, to_ns;
    double drift;
} cw_clock_line;

/* CW_NULL stays CW_NULL. */
int64_t cw_clock_line_at(const cw_clock_line *line, int64_t time_ns);

cw_clock_line cw_clock_line_then(const cw_clock_line *first, const cw_clock_line *second);
cw_clock_line cw_clock_line_inverse(const cw_clock_line *line);

/* One collective on two members, or one message from its receiver (`from`) back to its sender. */
typedef struct {
    int64_t from_end_ns, from_elapsed_ns;
    int64_t to_end_ns, to_elapsed_ns;
} cw_clock_pair;

typedef struct {
    cw_clock_line line;
    double residual_ns; /* The median distance of the ends from the line. */
    double doubt;       /* Lower is better. It orders fits of one kind and has no other meaning. */
} cw_clock_fit;

/* Both take at least one pair, and reorder them. The first is false if no line makes the members'
 * operations overlap, as when equal numbers are not the same call. */
bool cw_fit_collectives(cw_array *pairs, cw_clock_fit *fit);
void cw_fit_messages(cw_array *pairs, cw_clock_fit *fit);
