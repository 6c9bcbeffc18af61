/* What a rank does in one step, as a list of actions. A new schedule is one function that makes
 * such a list; timeline.c works out who then waits for whom. */
#pragma once

#include "proto/op_types.h"
#include "tests/simulator/layout.h"

typedef enum {
    CW_SIM_COMPUTE,
    CW_SIM_ISSUE, /* Starts a collective, behind the group's earlier ones, and goes on. */
    CW_SIM_AWAIT, /* Waits for all that the rank has issued on the axis. */
    CW_SIM_SEND,  /* Buffered: it does not wait for the receiver. */
    CW_SIM_RECV,
} cw_sim_verb;

typedef struct {
    cw_sim_verb verb;
    cw_sim_axis axis;
    cw_op_type type;
    int64_t bytes;
    int64_t towards;     /* The peer's stage minus this rank's: 1 or -1. */
    int64_t duration_ns; /* Of compute, on a healthy rank without noise. */
} cw_sim_action;

CW_MUST_USE cw_error *cw_sim_check_schedule(const char *name);

/* Appends the cw_sim_action of every rank of `stage`. */
void cw_sim_schedule(const cw_sim_options *options, int64_t stage, cw_array *actions);
