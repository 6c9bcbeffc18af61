/* The state of a timeline, for the files that advance it.
 *
 * A rank is a host that enqueues work and a device that does it. The device has a main stream,
 * which computes and waits, and a stream for each group. Ranks advance one at a time, each until
 * it needs something that another has not got to yet. */
#pragma once

#include "tests/simulator/schedule.h"
#include "tests/simulator/timeline.h"

enum {
    CW_SIM_PORTS = 4 /* Sends to the stage before and to the next, then receives from them. */
};

/* One rank's part in a collective or a message. */
typedef struct {
    cw_op_type type;
    int64_t bytes;
    int64_t step;
    int64_t enqueue_ns;
    int64_t start_ns;
    int64_t end_ns;  /* CW_NULL until it is known. */
    bool disagrees;  /* Or is abandoned, so that no member finishes. */
    bool never_ends; /* On this rank alone. */
} cw_sim_call;

typedef struct {
    cw_sim_group shape;
    cw_symbol id;
    int64_t completed; /* Collectives. */
    /* For the latest collectives, by number modulo the window: how many members have issued it, and
     * each member's call. */
    int64_t *arrived;
    cw_sim_call *calls;
} cw_sim_communicator;

/* One rank's end of the messages that go one way between two stages. */
typedef struct {
    int64_t posted;
    int64_t told;
    cw_sim_call *calls; /* The latest, by number: one more than a step's. */
} cw_sim_port;

typedef struct {
    const cw_array *actions;
    size_t next;
    int64_t step;
    int64_t step_start_ns;
    int64_t now_ns;  /* On the main stream. */
    int64_t host_ns; /* When it enqueues its next action. */
    int64_t last_ns; /* The latest time in any of its records. */
    int64_t draws;
    int64_t issued[CW_SIM_AXIS_COUNT];
    int64_t free_ns[CW_SIM_AXIS_COUNT]; /* When its last collective there ended. */
    cw_sim_communicator *groups[CW_SIM_AXIS_COUNT];
    cw_sim_port ports[CW_SIM_PORTS];
    const cw_sim_fault *stopped_by;
    bool runnable;
} cw_sim_rank;

struct cw_sim_timeline {
    const cw_sim_options *options;
    cw_sim_event_fn *event;
    void *context;
    bool tells_transfers, tells_compute;
    cw_sim_status status;
    cw_sim_sends sends;
    int64_t window;   /* The most collectives that one group has in flight. */
    cw_array *stages; /* The actions of each. */
    cw_sim_rank *ranks;
    cw_array groups[CW_SIM_AXIS_COUNT]; /* cw_sim_communicator */
    cw_array runnable;                  /* Ranks. */
    cw_symbol types[CW_OTHER_TYPE];
    cw_symbol host_link;
    cw_symbol network_link;
};

/* machine.c */

void cw_sim_wake(cw_sim_timeline *timeline, int64_t rank);

/* The call that the rank makes if it performs the action now. */
cw_sim_call cw_sim_call_of(const cw_sim_timeline *timeline, int64_t rank,
                           const cw_sim_action *action);

/* Which call a record is about. */
typedef struct {
    int64_t rank;
    cw_sim_axis axis;
    int64_t seq;
} cw_sim_key;

/* `transit_ns` is how much of it was not waiting, or CW_NULL. */
void cw_sim_tell_op(cw_sim_timeline *timeline, cw_sim_key key, const cw_sim_call *call,
                    int64_t peer, int64_t transit_ns);
void cw_sim_tell_transfer(cw_sim_timeline *timeline, cw_sim_key key, int64_t peer, int64_t bytes,
                          int64_t start_ns, int64_t end_ns);

/* Does nothing if nobody listens. */
void cw_sim_tell(cw_sim_timeline *timeline, cw_kind kind, void *record);

/* collectives.c and messages.c. Waiting gives false if the rank needs another to get further. */

void cw_sim_issue(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action,
                  cw_sim_call call);
bool cw_sim_await(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action);
void cw_sim_tell_pending_collectives(cw_sim_timeline *timeline, int64_t rank);

void cw_sim_post(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action,
                 cw_sim_call call);
bool cw_sim_await_messages(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action);
void cw_sim_tell_pending_messages(cw_sim_timeline *timeline, int64_t rank);

/* stops.c */

/* Makes the call of a CW_SIM_ISSUE or CW_SIM_POST, or what a fault makes of it. False if the rank
 * goes no further. */
bool cw_sim_make_call(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action);

/* Tells what is left unfinished once no rank can go on. */
void cw_sim_stand_still(cw_sim_timeline *timeline);
