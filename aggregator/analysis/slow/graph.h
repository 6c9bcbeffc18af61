/* One step of a job as a graph of calls. It needs no common clock: every figure is a duration on
 * one rank, or a difference between two ranks that is taken from the step's own messages.
 *
 *     rank 0  --gap--[ call ]--gap--[   call   ]      A port is one rank's calls in a channel.
 *                       |                |            A channel is one sequence space.
 *     rank 1  -gap-[  call  ]---gap---[  call  ]      A slot is one place in the step, on all the
 *                    meeting           meeting        ranks of a crew: those with the same work.
 *
 * graph.c links the calls, crews.c finds crews and slots, habits.c which calls are waited for,
 * gaps.c the work between them, meetings.c the transfers, and replay.c runs it all again.
 *
 * Most steps have the *shape* of the one before: the same calls on each rank, which meet the same
 * others. All links are then kept, and only times and sizes are new. A large job's nodes do not fit
 * the processor's cache, so judge.c takes one rank at a time through as many stages as it can. */
#pragma once

#include "aggregator/analysis/slow/cut.h"

typedef struct cw_node cw_node;
typedef struct cw_crew cw_crew;
typedef struct cw_runner cw_runner;

/* Logarithms of a rank's time over its slots' usual time. */
typedef enum {
    CW_ALL_WORK,
    CW_STEADY_WORK, /* See spells.h. */
    CW_MEASURES,
} cw_measure;

/* Two ranks with messages from one to the other. */
typedef struct cw_pair {
    int64_t sender, receiver;
    const struct cw_pair *back; /* The other way round, or NULL. */
    int64_t ahead_ns;           /* How far the receiver's clock can at most be ahead. */
    cw_symbol hosts[2];         /* The sender's first. */
} cw_pair;

/* Where a group's members lie. See groups.c. */
typedef struct {
    bool is_known, is_whole, has_hosts;
    int64_t spread;
} cw_placement;

typedef struct {
    cw_symbol group;
    int64_t space;
    /* Of the shape. */
    size_t calls, first_meeting, meetings;
    const cw_group *known;
    cw_channel_state *past;
    cw_pair *pair;    /* NULL unless it has a whole message. */
    uint64_t pattern; /* A digest of the order of its types, */
    uint32_t types;   /* and a bit for each cw_op_type. */
    bool is_message;
    bool is_matched; /* Otherwise each of its calls is a meeting of its own. */
    cw_placement placement;
    /* Of this step. */
    int64_t first_seq, last_seq;
    int64_t largest_bytes;
    int64_t steady_bytes;  /* What stands for its sizes in a signature. */
    bool has_steady_sizes; /* So they say what kind of work a rank has. */
    bool has_transfers, has_slow_link;
    double buffered_rate; /* See meetings.c. */
} cw_channel;

/* The send or the receive of a message. */
typedef struct {
    int64_t start_ns, end_ns;
} cw_message_end;

typedef struct {
    /* Of the shape. */
    cw_channel *channel;
    cw_node *first, *second; /* Of a message, its send and its receive. Either may be NULL. */
    cw_symbol type;          /* Of the first. */
    int32_t members;
    bool is_whole; /* No member's record is missing. */
    /* Of this step. Of the first, what is needed is copied, as it lies far away in memory. */
    uint8_t known_type;
    bool synchronises, is_timed_by_host;
    int64_t bytes, largest_bytes;
    double transfer_ns; /* From the last arrival to the end. */
    bool is_blurred;    /* Some member's duration says nothing of the transfer. */
    bool is_uneven;     /* Members differ in size. */
    /* Of a message. */
    bool is_sent_alone, is_received_alone; /* No other call of that rank ends with it. */
    bool sender_waits;
    double shortest_ns; /* Of its calls. */
    cw_message_end send, receive;
} cw_meeting;

typedef struct {
    cw_habit *habit;
    cw_node **nodes;
    size_t count;
    uint64_t key;    /* Its habit's. */
    bool is_awaited; /* A rank does nothing further until its call here has ended. */
    bool is_aside;   /* That call's start says nothing of how far the rank has got. */
    /* What is usual there. */
    bool is_visible; /* Gaps from the anchor show work, and can be compared. */
    bool is_uneven;  /* In size. */
    uint64_t anchor;
    double gap_ns, least_gap_ns, bytes;
    double least_ns; /* See cw_slot_least_ns(). */
    /* Tallied as ranks are walked. See gaps.c. */
    int64_t first_bytes;
    size_t anchored, plain;
    const cw_node *least;
} cw_slot;

struct cw_runner {
    cw_rank_state *state;
    const cw_queue *queue;
    const cw_cut_rank *part;
    cw_node *nodes; /* By start. */
    size_t count;
    uint32_t *events; /* Twice a node's index for its start, and one more for its end; by time. */
    size_t first_port, ports;
    cw_crew *crew;
    int64_t last_stage;
    bool is_intact;               /* None of its records seems to be lost. */
    bool runs_on_cpu, is_untimed; /* See cw_signal. */
    bool follows;                 /* Its last step was the one before. */
    double length_ns, busy_ns;
    /* Its own time: in all, as it should be for its crew, and what its share of data adds. */
    double work_ns, usual_ns, excused_ns;
    double computing_ns;
    double measures[CW_MEASURES];
    double score; /* All its work against its crew's centre; NaN if it cannot be compared. */
    double rise;  /* Its work against its own past; NaN without one. */
    double steady_share, steady_scatter; /* Of its work, and from step to step. */
    double stage_ns, inner_ns;           /* See balance.c. */
};

struct cw_node {
    const cw_call *call;
    int64_t start_ns, end_ns;
    int64_t bytes;
    cw_runner *runner;
    cw_meeting *meeting;
    cw_slot *slot;
    uint32_t port, ordinal;
    uint64_t anchor; /* Names the event at which its gap begins. */
    /* Its gap as seen, as it should be, and as a replay takes it. */
    double gap_ns, usual_ns, work_ns;
    double after_ns;    /* If it is held: from that end to its start. */
    uint8_t known_type; /* These three are its call's. */
    bool is_message, synchronises;
    bool is_held;       /* It began as another ended, so its gap only bounds the work in it. */
    bool is_queued;     /* That other is of its own group. */
    bool is_deferred;   /* It stands for the rank's wait for a call that it began earlier. */
    bool is_comparable; /* Its gap shows work that can be compared with the slot's. */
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

/* Its calls are there until the next cw_graph_build(), and only while the queues stand still. */
typedef struct {
    int64_t number;
    double length_ns; /* The median over ranks; NaN if none knows. */
    cw_array runners; /* cw_runner: the ranks that have calls, by rank. */
    cw_array nodes, events, meetings, ports, slots, crews;
    cw_map channels, pairs;
    bool has_shape;     /* That the next step may keep. Clear it if what it points into changes. */
    bool keeps_shape;   /* Of the step before. */
    bool keeps_sizes;   /* Those that are steady. */
    bool has_all_ports; /* No rank has fewer than it had. */
    cw_array crew_members, slot_members; /* What crews and slots point into. */
    cw_array calls;                      /* Scratch pointers. */
    cw_array values;                     /* Scratch doubles. */
} cw_graph;

void cw_graph_init(cw_graph *graph);
void cw_graph_free(cw_graph *graph);

void cw_graph_build(cw_graph *graph, const cw_cut *cut, cw_slow_state *state,
                    const cw_queues *queues, const cw_catalog *catalog);

/* NULL if the rank has no calls in the step. */
cw_runner *cw_graph_runner(const cw_graph *graph, int64_t rank);

/* The length of its shortest call. Ask only once the lengths are final. */
double cw_slot_least_ns(cw_slot *slot);

/* Unlike fmax() and fmin() these are no calls into the library. They take no NaN. */
static inline double cw_larger(double a, double b)
{
    return a > b ? a : b;
}

static inline double cw_smaller(double a, double b)
{
    return a < b ? a : b;
}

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
