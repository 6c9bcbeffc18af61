/* What a simulated job is like. The same options always give the same job. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

enum {
    CW_SIM_MAX_LAYERS = 32
};

typedef struct {
    int64_t seed;

    /* The layout. A rank is (its data replica * pp + its stage) * tp + its place in the stage. */
    int64_t tp;
    int64_t pp;
    int64_t dp;
    int64_t ranks_per_host;

    /* The work. */
    const char *schedule; /* See schedule.c. */
    int64_t steps;
    int64_t microbatches;
    int64_t layers;        /* On each stage. */
    int64_t step_us;       /* One healthy rank's compute in a step. Message sizes grow with it. */
    int64_t noise_percent; /* Each compute and transfer takes up to this much longer. */
    bool overlap;          /* Gradients are reduced while the backward pass goes on. */

    /* The faults. */
    int64_t slow_rank;    /* CW_NULL for none. */
    int64_t slow_percent; /* How much longer it computes. */

    /* The clocks. They change what is recorded and nothing that happens. */
    int64_t epoch_ns;  /* What a true clock shows when the job starts. */
    int64_t skew_ms;   /* Offsets lie within plus and minus half of this. */
    int64_t drift_ppm; /* Rates lie within plus and minus this. */

    /* What is recorded besides processes and operations. */
    bool step_marks;
    bool step_fields;
    bool compute;
    bool transfers;
    bool groups;
} cw_sim_options;

cw_sim_options cw_sim_defaults(void);

/* A CW_USAGE error unless the job can be simulated. Everything else relies on this check. */
CW_MUST_USE cw_error *cw_sim_check(const cw_sim_options *options);

static inline int64_t cw_sim_ranks(const cw_sim_options *options)
{
    return options->tp * options->pp * options->dp;
}

static inline int64_t cw_sim_host_of(const cw_sim_options *options, int64_t rank)
{
    return rank / options->ranks_per_host;
}

/* Each purpose has its own random numbers, so that changing one leaves the others as they were. */
typedef enum {
    CW_SIM_COMPUTE_NOISE,
    CW_SIM_TRANSFER_NOISE,
    CW_SIM_CLOCK,
    CW_SIM_IDENTITY,
} cw_sim_stream;

/* The draw number `index` for `rank`, whatever was drawn before. */
uint64_t cw_sim_random(const cw_sim_options *options, cw_sim_stream stream, int64_t rank,
                       int64_t index);

/* What the rank's clock shows `true_ns` after the job's start. */
int64_t cw_sim_clock(const cw_sim_options *options, int64_t rank, int64_t true_ns);
