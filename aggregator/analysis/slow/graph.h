/* One step of a job as a graph of calls. It needs no common clock: every figure is a duration on
 * one rank, or a difference between two ranks that is taken from the step's own messages.
 *
 *     rank 0  --gap--[ call ]--gap--[   call   ]      A port is one rank's calls in a channel.
 *                       |                |            A channel is one sequence space.
 *     rank 1  -gap-[  call  ]---gap---[  call  ]      A slot is one place in the step, on all the
 *                    meeting           meeting        ranks of a crew: those with the same work.
 *
 * graph.c links the calls, crews.c finds crews and slots, habits.c which calls are waited for,
 * gaps.c the work between them, meetings.c the transfers, and replay.c runs it all again. */
#pragma once

#include "aggregator/analysis/slow/cut.h"

typedef struct cw_node cw_node;
typedef struct cw_crew cw_crew;

/* Logarithms of a rank's time over its slots' usual time. */
typedef enum {
    CW_ALL_WORK,
    CW_STEADY_WORK, /* See spells.h. */
    CW_MEASURES,
} cw_measure;

typedef struct {
    cw_symbol group;
    int64_t space;
    int64_t first_seq, last_seq;
    size_t calls, first_meeting, meetings;
    const cw_group *known;
    uint32_t types;   /* A bit for each cw_op_type. */
    uint64_t pattern; /* A digest of their order. */
    int64_t largest_bytes;
    bool is_message;
    bool is_matched;       /* Otherwise each of its calls is a meeting of its own. */
    bool has_steady_sizes; /* So they say what kind of work a rank has. */
    bool has_transfers, has_slow_link;
    double buffered_rate; /* See meetings.c. */
    double free_ns;       /* In a replay, when its last transfer ended. */
} cw_channel;

typedef struct {
    cw_channel *channel;
    cw_node *first, *second; /* Of a message, its send and its receive. Either may be NULL. */
    int64_t largest_bytes;
    int32_t members;
    bool is_whole;      /* No member's record is missing. */
    bool is_blurred;    /* Some member's duration says nothing of the transfer. */
    bool is_uneven;     /* Members differ in size. */
    double transfer_ns; /* From the last arrival to the end. */
    /* For a replay. */
    double trial_ns, ready_ns, end_ns;
    cw_node *last;
    int32_t absent;
} cw_meeting;

typedef struct {
    cw_habit *habit;
    cw_node **nodes;
    size_t count;
    /* What is usual there. */
    uint64_t anchor;
    bool is_visible; /* Gaps from that anchor show work, and can be compared. */
    double gap_ns, least_gap_ns, least_ns, bytes;
} cw_slot;

typedef struct {
    cw_rank_state *state;
    const cw_queue *queue;
    const cw_cut_rank *part;
    cw_node *nodes; /* By start. */
    size_t count;
    uint32_t *events; /* Twice a node's index for its start, and one more for its end; by time. */
    size_t first_port, ports;
    cw_crew *crew;
    bool is_intact; /* None of its records seems to be lost. */
    bool follows;   /* Its last step was the one before. */
    double length_ns, busy_ns;
    /* Its own time: in all, as it should be for its crew, and what its share of data adds. */
    double work_ns, usual_ns, excused_ns;
    double computing_ns;
    double measures[CW_MEASURES];
    double score; /* All its work against its crew's centre; NaN if it cannot be compared. */
    double rise;  /* Its work against its own past; NaN without one. */
    double steady_share, steady_scatter; /* Of its work, and from step to step. */
    double now_ns, ended_ns;             /* In a replay. */
} cw_runner;

struct cw_node {
    const cw_call *call;
    int64_t start_ns, end_ns;
    cw_runner *runner;
    cw_meeting *meeting;
    cw_slot *slot;
    uint32_t port, ordinal;
    uint64_t anchor; /* Names the event at which its gap begins. */
    /* Its gap as seen, as it should be, as a replay takes it, and in the replay at hand. */
    double gap_ns, usual_ns, work_ns, trial_ns;
    double after_ns;  /* If it is held: from that end to its start. */
    double own_ns;    /* How long it takes however early the others are. */
    double began_ns;  /* In a replay. */
    bool is_held;     /* It began as another ended, so its gap only bounds the work in it. */
    bool is_queued;   /* That other is of its own group. */
    bool is_aside;    /* Its start says nothing of how far the rank has got. */
    bool is_deferred; /* It stands for the rank's wait for a call that it began earlier. */
    bool is_awaited;  /* The rank does nothing further until it has ended. */
    bool gates;       /* The meeting cannot end without it. */
    bool waits;       /* It cannot end before the meeting does. */
};

typedef struct {
    cw_channel *channel;
    bool receives;
    size_t calls;
    uint64_t key; /* Equal on the ranks of a crew. */
    size_t slots, first_slot;
    int64_t ended_ns;
} cw_port;

struct cw_crew {
    uint64_t signature;
    cw_runner **runners; /* By rank. */
    size_t count;
    double computing_ns; /* The median; 0 without compute records. */
    double centres[CW_MEASURES];
};

/* Everything in it lasts until the next cw_graph_build(), and only while the queues stand still. */
typedef struct {
    int64_t number;
    double length_ns; /* The median over ranks; NaN if none knows. */
    cw_array runners; /* cw_runner: the ranks that have calls, by rank. */
    cw_array nodes, events, meetings, ports, slots, crews;
    cw_map channels;
    cw_array crew_members, slot_members; /* What crews and slots point into. */
    cw_array order;                      /* See replay.c. */
    cw_array values;                     /* Scratch doubles. */
} cw_graph;

void cw_graph_init(cw_graph *graph);
void cw_graph_free(cw_graph *graph);

void cw_graph_build(cw_graph *graph, const cw_cut *cut, cw_slow_state *state,
                    const cw_queues *queues, const cw_catalog *catalog);

/* NULL if the rank has no calls in the step. */
cw_runner *cw_graph_runner(const cw_graph *graph, int64_t rank);

static inline double cw_node_length(const cw_node *node)
{
    return (double)(node->end_ns - node->start_ns);
}

static inline cw_node *cw_event_node(const cw_runner *runner, size_t event)
{
    return &runner->nodes[runner->events[event] / 2];
}

static inline bool cw_event_is_end(const cw_runner *runner, size_t event)
{
    return runner->events[event] % 2;
}
