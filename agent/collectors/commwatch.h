/* Tell commwatch what a rank is doing. Link with -lcommwatch; docs/c-api.md has examples.
 *
 * No call fails in a way that the job must handle. When the collector is off, commwatch_init()
 * returns NULL, and every function accepts a NULL rank or group and then does nothing.
 *
 * Every function may be called from any thread. Those under "Recording" never block, allocate or
 * make a system call; the others take a lock. In a forked child the parent's handles do nothing.
 *
 * A struct begins with its own size, so that later versions can add fields. Zero it, set `size` and
 * fill in what you know. Text is copied. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct commwatch_rank commwatch_rank;
typedef struct commwatch_group commwatch_group;
typedef struct commwatch_counter commwatch_counter;

#define COMMWATCH_UNKNOWN (-1) /* For a peer, a size in bytes or a step. */
#define COMMWATCH_NOW 0        /* For a time; any other is a reading of CLOCK_MONOTONIC in ns. */

/* Ranks */

enum { /* commwatch_options.flags */
    COMMWATCH_HAS_DEVICE = 1,
    /* Where the caller sits: inside the communication library, or in hooks of a framework, which
     * see calls and not devices. Where both report one group, the library's records win. */
    COMMWATCH_IN_LIBRARY = 2,
    COMMWATCH_IN_FRAMEWORK = 16,
    /* The caller never reports this kind of operation, so its absence means nothing. */
    COMMWATCH_NO_COLLECTIVES = 4,
    COMMWATCH_NO_P2P = 8,
    /* `rank` and `world_size` are those of some communicator. They give way to what another
     * collector of the process or else the launcher says, unless that world is smaller. */
    COMMWATCH_RANK_IS_GUESS = 32,
    /* The caller comes and goes with its communicators, and cannot tell when the job is done. The
     * rank then counts as exited only once its process is gone. */
    COMMWATCH_TRANSIENT = 64,
    COMMWATCH_HAS_RANK = 128, /* `rank` counts even though `world_size` is unknown. */
};

typedef struct {
    uint32_t size;
    uint32_t flags;
    int32_t rank;          /* Used if world_size is given; else the process's or the launcher's. */
    int32_t world_size;    /* 0 if unknown. */
    int64_t device;        /* Its index on the host, with COMMWATCH_HAS_DEVICE. */
    const char *collector; /* Who reports, such as "my-framework". */
    const char *versions;  /* Lines of name=value. */
    const char *world_id; /* Equal on all ranks and new at each launch, such as NCCL's unique id. */
    const char *device_uuid; /* Such as "GPU-5f3a...", and */
    const char *device_pci;  /* "0000:1b:00.0". Either may be NULL. They outweigh `device`. */
} commwatch_options;

/* Starts watching a rank; a process may hold up to 64. Each collector, known by its name, has its
 * own handle for a rank, and all write into one ring. Asking again gives the same handle, adds to
 * what is known of the rank, and undoes commwatch_finish(). With NULL for `options` it is the rank
 * that the process holds, or else the launcher's. */
commwatch_rank *commwatch_init(const commwatch_options *options);

/* Says that this collector is done. When none that has a name still uses the rank, the open step
 * ends and the rank has left in good order. One whose process ends before that has died. Handles
 * stay valid. */
void commwatch_finish(commwatch_rank *rank);

/* The number that the rank was given, or COMMWATCH_UNKNOWN. `world_size` is 0 if unknown. */
int64_t commwatch_rank_number(commwatch_rank *rank, int64_t *world_size);

/* Changes whenever an operation of the rank is queued, begins or ends, whoever reports it. */
uint64_t commwatch_moves(commwatch_rank *rank);

/* Where the rank's program stands, for the evidence of a hang: up to 4,000 bytes of lines such as
 * "step (train.py:34)", innermost first. It holds until replaced, or withdrawn with NULL. A process
 * shows one at a time. */
void commwatch_stack(commwatch_rank *rank, const char *text);

/* Groups */

typedef struct {
    uint32_t size;
    int32_t member_count;
    int64_t local_rank;     /* The caller's place among the members. */
    const char *id;         /* The same on every member, and used by no other group of the job. */
    const char *role;       /* tp, dp, pp, ep, cp, world, another word or NULL. */
    const char *name;       /* A label for people, or NULL. */
    const int32_t *members; /* Their global ranks, or NULL if the caller does not know them. */
} commwatch_group_options;

commwatch_group *commwatch_group_open(commwatch_rank *rank, const commwatch_group_options *options);

/* Tells what was not known when the group was opened, perhaps by another collector. NULL leaves
 * each as it is. `members` has the group's member_count, and is taken once. */
void commwatch_group_describe(commwatch_group *group, const char *role, const char *name,
                              const int32_t *members);

/* Operations in flight may still end, but no more may begin. */
void commwatch_group_close(commwatch_group *group);

typedef struct { /* This struct will not grow. */
    commwatch_group *group;
    uint64_t serial;     /* Tells it from earlier groups that had the same handle. */
    uint64_t operations; /* How many have been issued in it. */
    int32_t member_count;
    int32_t local_rank;
} commwatch_group_state;

/* Lists up to `capacity` of the rank's open groups that a collector with COMMWATCH_IN_LIBRARY made,
 * and returns how many there are. A framework finds its own among them by which one a call moves.
 */
size_t commwatch_library_groups(commwatch_rank *rank, commwatch_group_state *groups,
                                size_t capacity);

/* Names */

/* Stands for a text of up to 255 bytes, and holds for the life of the process. 0 is no name. */
typedef uint32_t commwatch_name;

enum { /* Names that need no look-up. */
    COMMWATCH_ALL_REDUCE = 1,
    COMMWATCH_ALL_GATHER,
    COMMWATCH_REDUCE_SCATTER,
    COMMWATCH_ALLTOALL,
    COMMWATCH_ALLTOALLV,
    COMMWATCH_BARRIER,
    COMMWATCH_BROADCAST,
    COMMWATCH_REDUCE,
    COMMWATCH_GATHER,
    COMMWATCH_SCATTER,
    COMMWATCH_SEND,
    COMMWATCH_RECV,
    COMMWATCH_OTHER,
};

/* Look a name up once and keep it. After 1,000 different names it returns COMMWATCH_OTHER. */
commwatch_name commwatch_name_of(const char *text);

/* Counters: a library's own statistics, each a count of samples, their sum and the largest */

enum {                    /* commwatch_counter_options.style */
    COMMWATCH_BY_NAME,    /* As RapidsMPF's statistic of that name, or else a total. */
    COMMWATCH_TOTAL,      /* The sum matters. */
    COMMWATCH_HIT_RATE,   /* Each sample is 1 for a hit and 0 for a miss. */
    COMMWATCH_GAUGE,      /* Each sample is a level, so the mean and the largest matter. */
    COMMWATCH_THROUGHPUT, /* One of NAME-bytes, NAME-time and NAME-stream-delay. */
    /* The memory that a scope of the program used: the count is its calls, the sum all that it
     * allocated, and the largest its largest allocation. */
    COMMWATCH_MEMORY,
};

typedef struct {
    uint32_t size;
    uint32_t style;
    const char *name; /* One of more than 175 bytes ends in a hash of the whole. */
    const char *unit; /* "bytes", "seconds", another word or NULL. */
} commwatch_counter_options;

/* Asking for a name again gives the same handle, which holds for the life of the process. After
 * 1,024 counters it returns NULL, which the functions for recording accept. */
commwatch_counter *commwatch_counter_open(commwatch_rank *rank,
                                          const commwatch_counter_options *options);

/* Recording */

int64_t commwatch_now(void);

/* Says what is not watched on the rank, or only in part, and why. It replaces the note on that
 * subject, and 0 for `text` removes it. There is room for 16 subjects. The usual ones are
 * "collectives", "p2p", "transfers", "compute" and "steps". */
void commwatch_note(commwatch_rank *rank, commwatch_name subject, commwatch_name text);

/* Ends the open step, if any, and begins `step`. COMMWATCH_UNKNOWN counts on, from 0. */
void commwatch_step_begin(commwatch_rank *rank, int64_t step);
void commwatch_step_end(commwatch_rank *rank);

/* Instead of ending it: what was begun has turned out to be no step. */
void commwatch_step_cancel(commwatch_rank *rank);

enum {                               /* commwatch_op.flags */
    COMMWATCH_END_UNOBSERVED = 1,    /* It had finished at some unknown time before its end. */
    COMMWATCH_NOT_SYNCHRONISING = 2, /* Members need not finish together, despite the type. */
    COMMWATCH_HAS_SEQ = 4,           /* The caller numbers its operations itself, in `seq`. */
    COMMWATCH_SEQ_BY_TYPE = 8,       /* That number counts each type of collective apart. */
    COMMWATCH_HAS_HOST_TIMES = 16,   /* `outside_ns` and `blocked_ns` count, unless negative. */
    COMMWATCH_UNTIMED = 32,          /* It has finished, and nothing says when it ran. */
    COMMWATCH_UNNUMBERED = 64,       /* Its number is not that of other members: never match it. */
};

/* One collective, send or receive. The caller owns it and may move it or use it again. Between
 * begin and end it may change any field but `group`, `type`, `seq` and a `peer` that was known.
 * Its calls may come from different threads, one after the other. */
typedef struct {
    uint32_t size;
    uint32_t flags;
    commwatch_group *group;
    commwatch_name type;
    commwatch_name name; /* The caller's own name for the call. */
    commwatch_name dtype;
    commwatch_name algorithm;
    /* Within the group: the other end of a send or recv, or the root of a broadcast, reduce, gather
     * or scatter. Ignored for other types. */
    int64_t peer;
    /* The whole buffer: all_gather's output, reduce_scatter's and alltoall's input. For gather and
     * scatter, one member's share. */
    int64_t bytes;
    int64_t count; /* Elements of `dtype`, if that is given. */
    int64_t seq;
    int64_t enqueue_ns; /* When it was queued, if that was before its start; else 0. */
    int64_t stream;     /* Any number but 0 that tells the device's streams apart. */
    int64_t outside_ns; /* All the time that the rank had spent outside the library at the start. */
    int64_t blocked_ns; /* How much of start to end it spent inside the library. */
    int64_t internal[4];
} commwatch_op;

/* Optional, before begin: the operation waits in a device's queue. It gets its number and its step
 * now, and shows as pending and not started. If it ends without having begun, it is untimed. */
void commwatch_op_enqueue(commwatch_op *op, int64_t enqueue_ns);

/* Between these two the operation shows as pending, which is what tells a hang from a pause. */
void commwatch_op_begin(commwatch_op *op, int64_t start_ns);
void commwatch_op_end(commwatch_op *op, int64_t end_ns);

/* Shows a pending operation with the fields that it has now. With COMMWATCH_END_UNOBSERVED it may
 * be over already. */
void commwatch_op_update(commwatch_op *op);

/* Records an operation that has finished already. One that is in flight ends, with this start. */
void commwatch_op_record(commwatch_op *op, int64_t start_ns, int64_t end_ns);

/* Instead of ending it: the operation did not take place. */
void commwatch_op_cancel(commwatch_op *op);

/* Instead of ending it: it took place, but the caller cannot follow it. It counts as dropped. */
void commwatch_op_abandon(commwatch_op *op);

/* Counts an operation that the caller could not even begin as dropped. */
void commwatch_op_missed(commwatch_rank *rank);

/* Data that `op`, which has begun, sent to `peer` within its group, timed without waiting. With 0
 * for both times it gives bytes alone. `link` is the name of nvlink, hccs, sio, pcie, shm, rdma,
 * tcp or local, or 0. */
void commwatch_transfer(const commwatch_op *op, int64_t peer, int64_t bytes, commwatch_name link,
                        int64_t start_ns, int64_t end_ns);

enum { /* commwatch_traffic.flags */
    COMMWATCH_HAS_SENDER = 1,
};

/* All that one operation sent to one peer, in pieces that may overlap. Any figure may be
 * COMMWATCH_UNKNOWN. Without bytes there is no transfer, and without `wait_ns` no wait. */
typedef struct {
    uint32_t size;
    uint32_t flags;
    commwatch_name link;
    int32_t sender; /* A global rank on this host, if this process sent on its behalf. */
    int64_t peer;   /* Within the group. */
    int64_t bytes;
    int64_t pieces;
    int64_t transit_ns; /* For how long any piece was on its way. */
    int64_t wait_ns;    /* For how long data was ready and the peer was not. */
    int64_t start_ns;   /* Any moment of the operation; 0 for its start, as `op` has it. */
} commwatch_traffic;

/* `op` may have ended, and may be a copy. For another sender it needs only `size`, `group`, `type`
 * and `seq`, with this process's handle for the same group. */
void commwatch_op_traffic(const commwatch_op *op, const commwatch_traffic *traffic);

/* For a caller that sees compute only at times: all of it from start to end will be reported next,
 * and belongs to `step`, which may be COMMWATCH_UNKNOWN. Outside windows, overlap is unknown. */
void commwatch_compute_window(commwatch_rank *rank, int64_t step, int64_t start_ns, int64_t end_ns);

/* A time during which the rank's device computed. `name` and `stream` may be 0. */
void commwatch_compute(commwatch_rank *rank, commwatch_name name, int64_t stream, int64_t start_ns,
                       int64_t end_ns);

/* Adds one sample, unless it is not finite. A counter is either added to or set. */
void commwatch_counter_add(commwatch_counter *counter, double sample);

/* For a library that keeps the totals itself: gives them as they stood at that time. `count` may be
 * COMMWATCH_UNKNOWN and `max` NaN. Totals that have fallen were reset, and what they held is kept.
 * Of two calls at once for one counter, one may do nothing. */
void commwatch_counter_set(commwatch_counter *counter, int64_t count, double sum, double max,
                           int64_t time_ns);

/* With COMMWATCH_MEMORY: the most that the scope held at once, and that the process did meanwhile.
 */
void commwatch_counter_peaks(commwatch_counter *counter, int64_t peak_bytes,
                             int64_t global_peak_bytes);

#ifdef __cplusplus
}
#endif
