/* What a collective's algorithm costs: t = fixed + per_step x steps + per_byte x load. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/array.h"

typedef enum {
    CW_PATTERN_TREE,      /* Up a tree of nodes and down again. */
    CW_PATTERN_TWO_RINGS, /* Twice round all ranks, a share at a time. */
    CW_PATTERN_RING,      /* Once round. */
    CW_PATTERN_CHAIN,     /* The whole buffer through one rank after another, pipelined. */
    CW_PATTERN_FAN,       /* The whole buffer along a tree, one way. */
    CW_PATTERN_DIRECT,    /* Every rank to every other. */
    CW_PATTERN_ROOTED,    /* One rank to or from every other. */
    CW_PATTERN_NEIGHBOUR, /* Every rank to the next. */
} cw_cost_pattern;

/* The extent of one communicator. */
typedef struct {
    int64_t nodes, ranks;
} cw_reach;

typedef struct {
    cw_reach reach;
    double bytes; /* As nccl-tests sizes the buffer. */
    double seconds;
} cw_timing;

typedef struct {
    double steps; /* That follow one another. */
    double load;  /* Bytes that leave the busiest node. */
    /* The size that the library sees when it picks a protocol and cuts the data up. Two scales
     * behave alike where this is equal, which in a ring is not where their buffers are. */
    double grain;
} cw_cost_terms;

typedef struct {
    cw_cost_pattern pattern;
    double fixed_s, per_step_s, per_byte_s;
} cw_cost;

/* For two nodes or more. */
cw_cost_terms cw_cost_terms_of(cw_cost_pattern pattern, cw_reach reach, double bytes);

/* Fits at least one cw_timing by least absolute relative error, which single slow points do not
 * move. No coefficient is negative, and the cost is positive. */
cw_cost cw_cost_fit(cw_cost_pattern pattern, const cw_array *timings);

double cw_cost_seconds(const cw_cost *cost, cw_reach reach, double bytes);

/* Whether the sizes of these cw_timing lie far enough apart to tell latency from bandwidth. */
bool cw_timings_span_sizes(const cw_array *timings);

/* One word, and the formula in words. */
const char *cw_cost_pattern_name(cw_cost_pattern pattern);
const char *cw_cost_pattern_formula(cw_cost_pattern pattern);

static inline bool cw_reach_equals(cw_reach left, cw_reach right)
{
    return left.nodes == right.nodes && left.ranks == right.ranks;
}
