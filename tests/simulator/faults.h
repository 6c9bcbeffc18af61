/* What can be planted in a simulated job, and how a command line says it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

typedef enum {
    /* These slow the job from one step to another. */
    CW_SIM_SLOW_RANK,   /* All that its device computes. */
    CW_SIM_INPUT_STALL, /* Its host is late with each step's input. */
    CW_SIM_SLOW_HOST,
    CW_SIM_SLOW_LINK,
    CW_SIM_HEAVY_STAGE,
    CW_SIM_DATA_IMBALANCE,
    CW_SIM_HOT_EXPERT,
    CW_SIM_JOB_SLOWDOWN,
    CW_SIM_OUTAGE, /* A host's records are lost. Nothing happens to the job. */
    /* These stop it for good. */
    CW_SIM_HANG,         /* It never makes its next call. */
    CW_SIM_STUCK_DEVICE, /* A collective that its peers finish never ends on it. */
    CW_SIM_WRONG_TYPE,
    CW_SIM_WRONG_SIZE,
    CW_SIM_WRONG_ORDER, /* It calls its group's next collective before the world's. */
    CW_SIM_DEATH,
    CW_SIM_DEATH_IN_CALL,
    CW_SIM_FAULT_KINDS,
} cw_sim_fault_kind;

/* What does not apply, or is left open, is CW_NULL. */
typedef struct {
    int64_t kind;
    int64_t rank;
    int64_t host;
    int64_t stage;
    int64_t axis; /* The group of `rank` in which it happens: a cw_sim_axis. */
    int64_t percent;
    int64_t from, to; /* Steps, without `to`. */
    int64_t at;       /* A stop comes at the first call past this percentage of the step's work. */
} cw_sim_fault;

/* For the whole job, and with no rank, host, stage or group. */
cw_sim_fault cw_sim_fault_of(cw_sim_fault_kind kind);

/* Reads text such as "slow-rank,rank=5,percent=30,from=20,to=40". */
CW_MUST_USE cw_error *cw_sim_parse_fault(const char *text, cw_sim_fault *fault);

const char *cw_sim_fault_name(const cw_sim_fault *fault);

static inline bool cw_sim_fault_stops(const cw_sim_fault *fault)
{
    return fault->kind >= CW_SIM_HANG;
}

static inline bool cw_sim_fault_is_on(const cw_sim_fault *fault, int64_t step)
{
    return step >= fault->from && step < fault->to;
}
