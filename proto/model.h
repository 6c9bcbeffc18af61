/* The event model: what every collector and importer turns its source into.
 *
 * Every field is an int64_t and is CW_NULL when the source cannot give it. Times are nanoseconds on
 * the recording rank's own clock. Ranks are global unless a flag says otherwise.
 *
 * A job is the *set* of its records: one that arrives twice, by any road, counts once. */
#pragma once

#include "proto/schema.h"
#include "proto/symbols.h"

#define CW_MAX_RANKS (INT64_C(1) << 20)
#define CW_MAX_TIME_NS (INT64_C(1) << 62) /* Times lie strictly between minus and plus this. */

#define CW_IMPORT_TOKEN "import" /* The attempt token of files, unless the user gives one. */

typedef enum {
    CW_PROCESS,
    CW_MEMBER,
    CW_STEP,
    CW_OP,
    CW_TASK,
    CW_COMPUTE,
    CW_PROGRESS,
    CW_COUNTER,
    CW_REPORTED,
    CW_LOSS,
    CW_ROUTE,
    CW_KIND_COUNT,
} cw_kind;

/* The kind of source, which is also its precedence: where two describe one rank's steps, its
 * compute, or its operations in one group, the higher wins. The gaps leave room for new ones. */
typedef enum {
    CW_ORIGIN_DAMAGED = 1,     /* What is left of any form of a profiler's capture. */
    CW_ORIGIN_KERNEL_LIST = 2, /* A profiler's table of kernels, which has no tasks or copies. */
    CW_ORIGIN_MERGED = 3,      /* A vendor's summary of many ranks, as text, */
    CW_ORIGIN_MERGED_DB = 4,   /* and as a database. */
    CW_ORIGIN_SUMMARY = 5,     /* A vendor's summary of one rank, as text, */
    CW_ORIGIN_SUMMARY_DB = 6,  /* and as a database. */
    CW_ORIGIN_DEBUG_LOG = 11,  /* A library's log, which has definitions and routes alone. */
    CW_ORIGIN_FILE = 12,       /* An events file. */
    CW_ORIGIN_STATISTICS = 14, /* A library's own statistics, as a file of counters alone. */
    CW_ORIGIN_RECORDER = 16,   /* A dump of a framework's latest operations. */
    CW_ORIGIN_FRAMEWORK = 20,  /* Hooks in a framework, which see calls and not devices. */
    CW_ORIGIN_API = 28,        /* The C API. */
    CW_ORIGIN_INSPECTOR = 32,  /* The file that NCCL Inspector writes for one process. */
    CW_ORIGIN_LIBRARY = 36,    /* Inside the communication library: MPI, NCCL. */
    CW_ORIGIN_BARE_TRACE = 43, /* A profiler's device trace, without its groups' whole ids, */
    CW_ORIGIN_TRACE = 44,      /* with them, */
    CW_ORIGIN_TRACE_DB = 45,   /* and as a database. */
    CW_ORIGIN_LIMIT = 63,
} cw_origin;

/* A profiler writes one capture in several forms, which name and number its operations alike. So
 * ranks match whatever their forms, and each capture of a rank counts in its best form alone. */
static inline bool cw_origin_is_profile(int64_t origin)
{
    return origin < CW_ORIGIN_FILE || origin >= CW_ORIGIN_BARE_TRACE;
}

/* One process may hold collectors of all these kinds. */
static inline bool cw_origin_is_collector(int64_t origin)
{
    return origin == CW_ORIGIN_FRAMEWORK || origin == CW_ORIGIN_API || origin == CW_ORIGIN_LIBRARY;
}

/* Every record begins with these fields. `origin` is filled in by the aggregator from the batch,
 * unless that is a process's and the record names another kind of collector.
 * `position` is the record's place in its source and travels only as far as the aggregator's log.
 * `start_ns` is when it began or, for a record without a duration, when it was true. */
#define CW_RECORD_HEAD                                                                             \
    int64_t position;                                                                              \
    int64_t origin;                                                                                \
    int64_t rank;                                                                                  \
    int64_t start_ns

typedef struct {
    CW_RECORD_HEAD;
} cw_record;

enum { /* cw_process.covers: what the source watches, whether or not any has happened. */
    CW_COVERS_COLLECTIVES = 1,
    CW_COVERS_P2P = 2,
    CW_COVERS_TRANSFERS = 4,
    CW_COVERS_COMPUTE = 8,
    CW_COVERS_STEPS = 16,
};

/* Who holds a rank. A process that holds several ranks gives one record for each. */
typedef struct {
    CW_RECORD_HEAD;
    int64_t incarnation; /* Random, and new each time that a process starts. */
    int64_t pid;
    int64_t world_size;
    int64_t covers;
    int64_t device; /* Its index on the host. */
    cw_symbol device_uuid;
    cw_symbol device_pci;
    cw_symbol host;
    cw_symbol pod;
    cw_symbol collector; /* Such as "openmpi". */
    cw_symbol versions;  /* Lines of name=value. */
    cw_symbol settings;  /* Lines of name=value. */
    cw_symbol notes;     /* Lines of subject=text: what is not watched, or in part, and why. */
    int64_t revision;    /* A higher one from the same origin replaces the whole record. */
} cw_process;

/* One rank's place in a communicator. Membership is assembled from these and may stay partial. */
typedef struct {
    CW_RECORD_HEAD;
    cw_symbol group;
    int64_t local_rank;
    int64_t size;
    cw_symbol role;   /* tp, dp, pp, ep, world or any other word. */
    cw_symbol name;   /* A label for people, where the id is not one. */
    int64_t revision; /* The role and name of a higher one replace those of a lower, or of none. */
} cw_member;

typedef struct {
    CW_RECORD_HEAD;
    int64_t end_ns;
    int64_t step;
    int64_t preparing_ns; /* From the host's start of the step to the device's first work in it. */
} cw_step;

/* What an operation's `seq` counts. CW_NULL means pair for send and recv, and group otherwise. */
typedef enum {
    CW_SPACE_GROUP,    /* The group's collectives. */
    CW_SPACE_FUNCTION, /* The group's collectives of this type, as NCCL counts. */
    CW_SPACE_PAIR,     /* Messages from one sender to one receiver in the group. */
} cw_space;

enum { /* The `flags` of any record; CW_NULL means none. */
    /* It had finished, at some unknown time, before end_ns. If it is pending, it may have. */
    CW_END_UNOBSERVED = 1,
    CW_NOT_SYNCHRONISING = 2, /* Members need not finish together, whatever the type suggests. */
    CW_PEER_IS_LOCAL = 4,     /* `peer` is a rank within the group. */
    /* `seq` tells it from the rank's other operations in the group and no more, so it is never
     * matched. Such a message may lack its peer. */
    CW_UNNUMBERED = 8,
    CW_STATES_RETRIES = 16, /* The source says whether the next two happened. */
    CW_RELAYED = 32,        /* It went round a failed link. */
    CW_RETRIED = 64,
    CW_ON_MAIN_PLANE = 128, /* The task is on the plane that splits its operation's time. */
    /* The task stands for `count` equal transfers on one kind of link, to any peers, which a vendor
     * has summed. It starts with its operation, and its length is their summed time. */
    CW_SUMMED = 256,
    /* The pending operation is queued and was not seen to start. start_ns is when it was queued. */
    CW_NOT_STARTED = 512,
    /* The heartbeat stands for a dump of the rank's state, made at an unknown time after start_ns.
     * Nothing says how long its operations had been pending. */
    CW_DUMPED = 1024,
    /* The heartbeat's rank has for a while been outside a library that works only while it is
     * called, so it is not waiting for its pending operations. */
    CW_OUTSIDE_LIBRARY = 2048,
    /* The operation has finished, and nothing says when: end_ns only repeats start_ns. It has
     * CW_END_UNOBSERVED too, and is never matched. A counter's start_ns only gives its order. */
    CW_UNTIMED = 4096,
    /* Only its length is measured: it was queued at start_ns, or logged at end_ns. */
    CW_UNPLACED = 8192,
    CW_INSIDE_LIBRARY = 16384, /* The heartbeat's rank is in some call of its library. */
    /* The dump has a counter for each of its groups, so all of them have been used. */
    CW_COUNTS_ALL_GROUPS = 32768,
    /* The task stands for all of its operation's transfers to `peer`, in `count` pieces, or for all
     * its waits for it. Its length is their union, and start_ns any moment of the operation. */
    CW_TOTAL = 65536,
    CW_ABORTED = 131072, /* The heartbeat's program gave up by itself at gone_ns. */
    CW_CRASHED = 262144, /* It died of a signal that a program brings on itself, such as SIGSEGV. */
    /* The untimed operation is run by the host, as on gloo. A rank that needs its result queues
     * nothing more until then, so the times of queuing bear the marks of waits. */
    CW_RUN_BY_HOST = 524288,
    /* The counter was read from text for people: its figures are rounded, and its count may be
     * worked out from them. It stands only while its rank has no exact one of that name. */
    CW_ROUNDED = 1048576,
    CW_KILLED = 2097152,     /* The heartbeat's rank died of SIGKILL, */
    CW_NOT_KILLED = 4194304, /* or is known to have ended in another way. */
};

static inline bool cw_has_flag(int64_t flags, int64_t flag)
{
    return flags != CW_NULL && flags & flag;
}

/* One call of a collective, send or receive on one rank. */
typedef struct {
    CW_RECORD_HEAD;
    int64_t end_ns; /* CW_NULL while pending. */
    cw_symbol group;
    int64_t seq;
    cw_symbol type; /* See proto/op_types.h. */
    int64_t peer;   /* The other end of a send or recv; the root of a rooted collective. */
    int64_t space;
    int64_t step;
    /* The whole buffer, as nccl-tests sizes it: all_gather's output, reduce_scatter's and
     * alltoall's input. For gather and scatter it is one member's share. */
    int64_t bytes;
    int64_t flags;
    int64_t order; /* Its place among all the collectives that the rank issued in the group. */
    int64_t enqueue_ns;
    int64_t blocked_ns; /* How much of start to end the rank spent inside the library. */
    int64_t outside_ns; /* All the time that the rank had spent outside the library at start. */
    int64_t count;      /* Elements. */
    int64_t stream;
    cw_symbol dtype;
    cw_symbol algorithm;
    cw_symbol name;     /* The source's own name for the call, such as MPI_Iallreduce. */
    int64_t epoch;      /* Where numbering restarts: operations match only within one epoch. */
    int64_t connection; /* The id that ties the host's call to the device's work. */
    int64_t model;      /* The id of the compiled graph that it is a part of. */
    int64_t transit_ns, wait_ns, sync_ns; /* As a vendor's summary reports them. */
    cw_symbol caller; /* Where the job issued it, such as "step (train.py:34)". */
} cw_op;

/* CW_NULL while it is pending, and if it was not timed. */
static inline int64_t cw_op_elapsed_ns(const cw_op *op)
{
    return cw_has_flag(op->flags, CW_UNTIMED) ? CW_NULL : cw_minus(op->end_ns, op->start_ns);
}

/* Whether start_ns and end_ns say when it ran, so that gaps and overlaps mean something. */
static inline bool cw_op_is_placed(const cw_op *op)
{
    return !cw_has_flag(op->flags, CW_UNTIMED | CW_UNPLACED);
}

typedef enum {
    CW_TASK_TRANSFER, /* Data sent to `peer`, timed without waiting. Also what CW_NULL means. */
    CW_TASK_WAIT,     /* Waiting for `peer`. */
    CW_TASK_OTHER,
} cw_task_kind;

/* A part of an operation: of the one on this rank with the same group and seq during which it
 * starts. A transfer without end_ns gives bytes per peer and no time. */
typedef struct {
    CW_RECORD_HEAD;
    int64_t end_ns;
    cw_symbol group;
    int64_t seq;
    cw_symbol type; /* The operation's, where group and seq alone could mean two. */
    int64_t peer;
    int64_t kind;
    int64_t plane;
    int64_t bytes;
    int64_t flags;
    cw_symbol link; /* See cw_link_class_of(). */
    cw_symbol name;
    int64_t count; /* With CW_SUMMED or CW_TOTAL, if the source says; `bytes` is then their sum. */
    /* What a device trace adds, for people to read. Analysis uses none of it. */
    int64_t local_rank; /* Of `rank` in the group. */
    int64_t stream;
    int64_t task_id;
    int64_t context;
    int64_t model;
    int64_t estimated_ns;
    cw_symbol notify_id; /* Text, for it takes all 64 bits. */
    cw_symbol transport; /* These two in the source's own words, such as SDMA and HCCS_SW. */
    cw_symbol link_type;
    cw_symbol dtype;
} cw_task;

typedef enum {
    CW_COMPUTE_KERNEL, /* Also what CW_NULL means. */
    /* No work, but the stretch in which a profiler saw all that the device did: one step, or a
     * capture without steps. Time between two of them was not watched, so it is not free time. */
    CW_COMPUTE_WINDOW,
    CW_COMPUTE_UNSEEN, /* No work either, but a stretch from which a damaged file may lack some. */
    /* Nor this: a window in a job whose operations are recorded all the time. Once a rank has one,
     * its compute and its overlap are unknown outside them. */
    CW_COMPUTE_SAMPLE,
} cw_compute_form;

typedef struct {
    CW_RECORD_HEAD;
    int64_t end_ns;
    int64_t step;
    int64_t stream;
    cw_symbol name;
    int64_t form;
} cw_compute;

typedef enum {
    CW_ALIVE,   /* Also what CW_NULL means. */
    CW_EXITED,  /* It said goodbye. */
    CW_DIED,    /* It is gone and did not. */
    CW_STOPPED, /* It exists and cannot run: a signal or a debugger holds it. */
} cw_liveness;

/* With a group: how many collectives the rank has got through there. Without: a heartbeat,
 * whose counts, if it has any, are those of some group that the source cannot name. */
typedef struct {
    CW_RECORD_HEAD;
    cw_symbol group;
    int64_t enqueued;
    int64_t started;
    int64_t completed;
    int64_t step;
    int64_t liveness;
    int64_t flags;
    int64_t moved_ns; /* Of a heartbeat: the rank has begun and ended no operation since then. */
    /* When it was first found dead or stopped, which may be long after it died. It was last seen
     * alive at start_ns. */
    int64_t gone_ns;
    cw_symbol stack; /* Of a heartbeat: where the program stands, in lines, innermost first. */
} cw_progress;

/* How a counter is read. CW_NULL leaves it to the name. */
typedef enum {
    CW_STYLE_TOTAL,      /* The sum matters. */
    CW_STYLE_HIT_RATE,   /* Each sample is 1 for a hit and 0 for a miss. */
    CW_STYLE_GAUGE,      /* Each sample is a level, so the mean and the largest matter. */
    CW_STYLE_THROUGHPUT, /* One of NAME-bytes, NAME-time and NAME-stream-delay. */
    /* No statistic, but the memory that a scope of the program used: `count` is its calls, the sum
     * all that it allocated, and the max its largest allocation. Scopes have names of their own. */
    CW_STYLE_MEMORY,
} cw_counter_style;

/* A cumulative snapshot of a library's own statistic: how many samples it has had, their sum and
 * the largest. All of one snapshot have the same start_ns. Without one it cannot be ordered, and
 * the largest stands. Totals that fall have been reset, and what they held before is kept. */
typedef struct {
    CW_RECORD_HEAD;
    cw_symbol name;
    int64_t count;
    int64_t sum_bits; /* All `_bits` are reals: see cw_real_bits(). */
    int64_t max_bits;
    cw_symbol unit; /* "bytes", "seconds" or any other word. CW_NULL leaves it to the name. */
    int64_t style;
    int64_t flags;
    int64_t mean_bits; /* Only where the source lacks the count or the sum. */
    /* When the totals were last zero, if the source knows. A new value means a reset. */
    int64_t since_ns;
    /* Counters of one set are reset together, so one that falls gives the others away. */
    cw_symbol set;
    /* Of a scope: the most that it held at once, and that the whole process did meanwhile. */
    int64_t peak_bytes, global_peak_bytes;
} cw_counter;

typedef enum {
    /* How the rank spent `step`, in `total_ns`. */
    CW_METRIC_COMPUTING,
    CW_METRIC_COMMUNICATION,
    CW_METRIC_OVERLAPPED,
    CW_METRIC_FREE,
    CW_METRIC_STAGE,
    CW_METRIC_BUBBLE,
    CW_METRIC_PREPARING,
    /* The `bytes` that it exchanged with `peer` in `group`, over `link`, in `total_ns`: for all
     * operations of `type`, or for the one called `name`. */
    CW_METRIC_CELL,
    /* One operation of such a cell, by its `place` in bandwidth. It is a part of the cell's total.
     */
    CW_METRIC_PICK,
    /* The `count`, `total_ns`, `shortest_ns` and `longest_ns` of its operations of `type`. */
    CW_METRIC_OP_STATS,
    CW_METRIC_COUNT,
} cw_metric;

/* A figure from a vendor's summary. It has no time, so that it is the same record whatever else
 * was imported with it. */
typedef struct {
    CW_RECORD_HEAD;
    int64_t step;
    cw_symbol group;
    cw_symbol type;
    cw_symbol name;
    int64_t peer;
    cw_symbol link;
    int64_t metric;
    int64_t flags;
    int64_t place; /* N for the Nth highest, -N for the Nth lowest, 0 for the middle. */
    int64_t count;
    int64_t bytes;
    int64_t total_ns, shortest_ns, longest_ns;
} cw_reported;

/* Records that never reached the store. `count` is a running total for its source and reason, so
 * the largest one stands. It is void once a better form has displaced all of that source. */
typedef struct {
    CW_RECORD_HEAD;
    int64_t source;
    cw_symbol reason; /* Such as "ring full". */
    int64_t count;
} cw_loss;

typedef enum {
    CW_ROUTE_MEMBER,     /* `rank` is the communicator's member at `local_rank`. It has no peer. */
    CW_ROUTE_RING,       /* `peer` comes next in these channels' rings. */
    CW_ROUTE_PARENT,     /* `peer` is the parent in these channels' trees, */
    CW_ROUTE_CHILD,      /* or a child. */
    CW_ROUTE_CONNECTION, /* What is sent to `peer` goes over `link`. */
} cw_route_part;

enum {
    CW_MASK_CHANNELS = 32,
    CW_MAX_CHANNELS = 1024,
};

/* A piece of the way that a library has laid for one communicator, from its member at `local_rank`
 * to the one at `peer`, as `rank` tells it. Operations may know the communicator by another id. */
typedef struct {
    CW_RECORD_HEAD;
    cw_symbol group; /* CW_NULL for a connection that is of any one of the rank's communicators. */
    int64_t part;
    int64_t local_rank;
    int64_t peer;
    cw_symbol link;      /* See cw_link_class_of(). */
    cw_symbol transport; /* In the library's own words, such as NET/IB/2/GDRDMA. */
    int64_t relay;       /* The member whose network card it borrows (PXN). */
    int64_t first_channel;
    /* Records that agree so far are merged. */
    int64_t channel_mask; /* Bit N, below CW_MASK_CHANNELS, is the channel first_channel + N. */
    int64_t channels;     /* How many the communicator has, */
    int64_t size;         /* and how many members. */
} cw_route;

const cw_schema *cw_kind_schema(cw_kind kind);

/* NULL if analysis can use the record; otherwise why not, as static text that names the field. */
const char *cw_record_fault(cw_kind kind, const void *record);

/* Records of all kinds with the text of their symbols. Zeroed, it is empty. */
typedef struct {
    cw_array of[CW_KIND_COUNT];
    cw_symbols symbols;
} cw_records;

/* Appends a record whose fields are all CW_NULL. It moves when the next of its kind is added. */
void *cw_records_add(cw_records *records, cw_kind kind);

/* Appends a copy of `record`, and of its text unless `symbols` is NULL. */
void *cw_records_copy(cw_records *records, cw_kind kind, const void *record,
                      const cw_symbols *symbols);

cw_record *cw_records_at(const cw_records *records, cw_kind kind, size_t index);
size_t cw_records_count(const cw_records *records);

/* Both leave no records and no symbols; the first keeps the arrays' memory. */
void cw_records_clear(cw_records *records);
void cw_records_free(cw_records *records);
