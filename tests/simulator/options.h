/* What a simulated job is like. The same options always give the same job. */
#pragma once

#include <stddef.h>

#include "common/number.h"
#include "tests/simulator/faults.h"

enum {
    CW_SIM_MAX_LAYERS = 32,
    CW_SIM_MAX_FAULTS = 8,
};

typedef struct {
    int64_t seed;

    /* The layout. A rank is (its data replica * pp + its stage) * tp + its place in the stage. */
    int64_t tp;
    int64_t pp;
    int64_t dp;
    int64_t ep; /* So many replicas in a row share one set of experts. */
    int64_t ranks_per_host;

    /* The work. schedule.c lists the words that the first two take. */
    const char *schedule;
    const char *sends;
    int64_t steps;
    int64_t microbatches;
    int64_t layers;  /* On each stage. */
    int64_t step_us; /* One healthy rank's compute in a step. Message sizes grow with it. */
    bool fsdp;
    bool overlap;    /* The data group's collectives run behind compute, */
    bool overlap_tp; /* and so do the tensor group's. */

    /* What varies in a healthy job. A pause is a percentage of step_us. */
    int64_t noise_percent;  /* Each compute and transfer takes up to this much longer, */
    int64_t card_percent;   /* and so does all that one card computes. */
    int64_t uneven_percent; /* A microbatch holds up to this much more or less work. */
    bool sizes_show_data;   /* Its activations grow with it. */
    int64_t warmup_steps;
    int64_t gc_every, gc_percent;
    int64_t checkpoint_every, checkpoint_percent;

    cw_sim_fault faults[CW_SIM_MAX_FAULTS];
    size_t fault_count;
    int64_t stall_s; /* How long a job that has stopped is watched. */

    /* The clocks. They change what is recorded and nothing that happens. */
    int64_t epoch_ns;  /* What a true clock shows when the job starts. */
    int64_t skew_ms;   /* Offsets lie within plus and minus half of this. */
    int64_t drift_ppm; /* Rates lie within plus and minus this. */

    /* What is recorded besides operations. */
    bool step_marks;
    bool step_fields;
    bool compute;
    bool transfers;
    bool groups;
    bool roles; /* In the groups' records and in their ids. */
    bool hosts;
    bool bytes;
    bool enqueue_times;
    bool heartbeats; /* A job that stops has them in any case. */

    /* What is lost. */
    int64_t lost_ppm; /* The chance that a record is lost, */
    int64_t lost_run; /* in a run of up to so many. */
    bool declare_losses;
} cw_sim_options;

cw_sim_options cw_sim_defaults(void);

/* A CW_USAGE error unless the job can be simulated. Everything else relies on this check. */
CW_MUST_USE cw_error *cw_sim_check(const cw_sim_options *options);

CW_MUST_USE cw_error *cw_sim_plant(cw_sim_options *options, cw_sim_fault fault);

/* Whether any fault is planted that stops the job. */
bool cw_sim_stops(const cw_sim_options *options);

/* Finds `word` among the names of some `what`, or suggests others in a CW_USAGE error. */
CW_MUST_USE cw_error *cw_sim_choose(const char *what, const char *word, const char *const *names,
                                    size_t count, int64_t *index);

/* Loops over pointers to the faults. */
#define CW_SIM_EACH_FAULT(fault, options)                                                          \
    for (const cw_sim_fault *(fault) = (options)->faults;                                          \
         (fault) < (options)->faults + (options)->fault_count; (fault)++)

static inline int64_t cw_sim_ranks(const cw_sim_options *options)
{
    return options->tp * options->pp * options->dp;
}

static inline int64_t cw_sim_host_of(const cw_sim_options *options, int64_t rank)
{
    return rank / options->ranks_per_host;
}

static inline int64_t cw_sim_stage_of(const cw_sim_options *options, int64_t rank)
{
    return rank / options->tp % options->pp;
}

static inline int64_t cw_sim_replica_of(const cw_sim_options *options, int64_t rank)
{
    return rank / (options->tp * options->pp);
}

/* Each purpose has its own random numbers, so that changing one leaves the others as they were. */
typedef enum {
    CW_SIM_COMPUTE_NOISE,
    CW_SIM_TRANSFER_NOISE,
    CW_SIM_CLOCK,
    CW_SIM_IDENTITY,
    CW_SIM_CARD,
    CW_SIM_BATCH,
    CW_SIM_MICROBATCH,
    CW_SIM_ROUTING,
    CW_SIM_WARMUP,
    CW_SIM_GARBAGE,
    CW_SIM_WRITING,
    CW_SIM_LOSS,
} cw_sim_stream;

/* The draw number `index` for `rank`, whatever was drawn before. */
uint64_t cw_sim_random(const cw_sim_options *options, cw_sim_stream stream, int64_t rank,
                       int64_t index);

/* The same draw, from 0 up to 1. */
double cw_sim_fraction(const cw_sim_options *options, cw_sim_stream stream, int64_t rank,
                       int64_t index);

/* What the rank's clock shows `true_ns` after the job's start. CW_NULL stays so. */
int64_t cw_sim_clock(const cw_sim_options *options, int64_t rank, int64_t true_ns);

/* The same in two steps, for reading one clock often. */
typedef struct {
    int64_t start_ns, drift_ppb;
} cw_sim_dial;

cw_sim_dial cw_sim_dial_of(const cw_sim_options *options, int64_t rank);
int64_t cw_sim_read(cw_sim_dial dial, int64_t true_ns);
