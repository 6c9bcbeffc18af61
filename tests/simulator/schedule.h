/* What a rank does in one step, as a list of actions. A new schedule is one function that makes
 * such a list; timeline.c works out who then waits for whom. */
#pragma once

#include "proto/op_types.h"
#include "tests/simulator/layout.h"

typedef enum {
    CW_SIM_COMPUTE,
    CW_SIM_HOST,     /* The host waits for the device, and then may pause. */
    CW_SIM_ISSUE,    /* Starts a collective, behind the group's earlier ones, and goes on. */
    CW_SIM_AWAIT,    /* Waits for what the rank has issued on the axis. */
    CW_SIM_POST,     /* Starts a send or a receive, and goes on. */
    CW_SIM_MESSAGES, /* Waits for what the rank has posted. */
} cw_sim_verb;

/* What an action's length or size depends on. */
typedef enum {
    CW_SIM_FIXED,
    CW_SIM_TOKENS, /* The rank's own microbatch. */
    CW_SIM_ROUTED, /* The tokens that its experts were sent. */
    /* On the host. */
    CW_SIM_INPUT,
    CW_SIM_FORWARD,
    CW_SIM_SAVE,
} cw_sim_work;

typedef enum {
    CW_SIM_ALWAYS,
    CW_SIM_AT_START,
    CW_SIM_AT_CHECKPOINTS,
} cw_sim_when;

/* In the order of the words of --sends. */
typedef enum {
    CW_SIM_BUFFERED,   /* A send does not wait for the receiver. In the others it does. */
    CW_SIM_RENDEZVOUS, /* A send and the receive from the same peer after it are posted together, */
    CW_SIM_PAIRED,     /* and also share their times. */
    CW_SIM_BACKGROUND, /* Compute goes on while a send waits. */
} cw_sim_sends;

typedef struct {
    cw_sim_verb verb;
    cw_sim_axis axis;
    cw_op_type type;
    cw_sim_work work;
    cw_sim_when when;
    int64_t bytes;       /* These two of an average microbatch, */
    int64_t duration_ns; /* on a healthy rank without noise. */
    int64_t microbatch, layer;
    int64_t towards;   /* The peer's stage minus this rank's: 1 or -1. */
    int64_t behind;    /* So many of the latest collectives are not awaited. */
    bool leaves_sends; /* Only receives are waited for. */
    bool joined;       /* It is posted in one call with the action before. */
} cw_sim_action;

CW_MUST_USE cw_error *cw_sim_check_schedule(const cw_sim_options *options);

cw_sim_sends cw_sim_sends_of(const cw_sim_options *options);

/* Appends the cw_sim_action of every rank of `stage`. */
void cw_sim_schedule(const cw_sim_options *options, int64_t stage, cw_array *actions);
