/* Every case that was measured on a system, on a system of another size. */
#pragma once

#include "aggregator/analysis/phrase.h"
#include "aggregator/analysis/projection/scaling.h"
#include "aggregator/analysis/projection/series.h"

enum {
    CW_PROJECTION_REACH = 256,     /* Times the largest measured scale. */
    CW_PROJECTION_LEAST_SWEEP = 4, /* Sizes, among which one can be called optimal. */
};

typedef struct {
    int64_t nodes;
    int64_t ranks_per_node; /* CW_NULL for those of the largest run. */
    /* The target's bandwidth over the measured system's: out of a node, and inside one. */
    double link_speedup, node_link_speedup;
    cw_bench_memory memory;
    bool reduces_in_ring; /* all_reduce runs as a ring, whatever the logs suggest. */
} cw_projection_target;

typedef enum {
    CW_SIZE_MODELLED,
    CW_SIZE_MEASURED,   /* At this very scale. */
    CW_SIZE_NODE_BOUND, /* The time inside one node, since the network would be faster. */
} cw_size_basis;

typedef struct {
    int64_t size_bytes;
    cw_estimate estimate;
    cw_size_basis basis;
    bool is_optimal; /* The smallest that comes near the best projected bandwidth. */
} cw_projected_size;

typedef struct {
    const cw_series *series; /* Of those that have this case, the one that serves best. */
    cw_cost_pattern pattern;
    cw_reach reach;                  /* Of a communicator on the target. */
    cw_phrase refusal;               /* Why there are no sizes, and what to run; or "". */
    cw_cost cost;                    /* Zero if no model was fitted. */
    int64_t least_nodes, most_nodes; /* Of the communicators that it rests on. */
    size_t scale_count;
    double backtest_error;
    bool grows_like_ring;  /* Though it is modelled as a tree. Its ranges take in a ring. */
    bool knows_node_links; /* A run on one node shows what the links inside it allow. */
    cw_array runs;         /* const cw_bench_run *: those of the series that it rests on. */
    cw_array sizes;        /* cw_projected_size, smallest first. */
} cw_projected_case;

typedef struct {
    cw_projection_target target; /* With its ranks per node, if any run has them. */
    cw_array cases;              /* cw_projected_case */
    size_t unplaced_runs;        /* Left out, as their ranks or nodes are unknown. */
    cw_array series;             /* Private. */
} cw_projection;

/* The result borrows from the system. It has no cases if the target is too large. */
cw_projection cw_project(const cw_bench_system *system, const cw_projection_target *target);
void cw_projection_free(cw_projection *projection);

/* Whether it has more ranks than a job may. */
bool cw_projection_is_too_large(const cw_projection *projection);

/* Such as "all_gather half, mask 0x1". */
cw_phrase cw_projected_case_name(const cw_projected_case *projected);

/* Such as "ring model from 2 to 128 nodes". */
cw_phrase cw_projection_method(const cw_projected_case *projected, cw_size_basis basis);
