/* The bytes of a ring file, which one process writes and one agent reads on the same machine.
 *
 *   identity | ranks | stack | names | groups | pending | slots ... | counters
 *   `----------------- the state area -----------------'
 *
 * The slots are a queue. A writer claims a position by moving `head`, fills the slot of that
 * position and then stamps it. The reader takes stamped slots in order, and moves `tail` when they
 * are safe elsewhere. With no slot free a writer drops its record and counts that, so whatever must
 * survive an overflow lives in the state area. So do the counters, though they lie at the end.
 *
 * The process holds an fcntl write lock on the file for as long as it lives. Times are
 * CLOCK_MONOTONIC. Any change to this file needs a new CW_RING_VERSION. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define CW_RING_MAGIC UINT64_C(0x0a474e4952574d43) /* "CMWRING\n" */
#define CW_RING_SUFFIX ".ring"
#define CW_RING_DRAFT_SUFFIX ".ring-new" /* Its name until it is locked and initialised. */
#define CW_RING_NULL INT64_MIN

enum {
    CW_RING_VERSION = 4,
    CW_RING_OLDEST_VERSION = 3, /* That is still read. */
    CW_RING_VERSION_OF_COUNTERS = 4,
    CW_RING_RANKS = 64,
    CW_RING_NAMES = 1024,
    CW_RING_NAME_SIZE = 256,
    CW_RING_NOTES = 16,
    CW_RING_GROUPS = 2048,
    CW_RING_PENDING = 2048,
    CW_RING_COUNTERS = 1024,
    CW_RING_RECORD_WORDS = 15,
    CW_CACHE_LINE = 64,
    CW_ACTIVITY_DEPTH_BITS = 10,
    CW_ACTIVITY_DEPTH_MASK = (1 << CW_ACTIVITY_DEPTH_BITS) - 1,
};

/* These repeat values of proto/model.h, which collectors cannot include. The reader checks them. */
enum {
    CW_RING_ORIGIN_FRAMEWORK = 20,
    CW_RING_ORIGIN_API = 28,
    CW_RING_ORIGIN_LIBRARY = 36,

    CW_RING_COVERS_COLLECTIVES = 1,
    CW_RING_COVERS_P2P = 2,
    CW_RING_COVERS_TRANSFERS = 4,
    CW_RING_COVERS_COMPUTE = 8,
    CW_RING_COVERS_STEPS = 16,

    CW_RING_END_UNOBSERVED = 1,
    CW_RING_NOT_SYNCHRONISING = 2,
    CW_RING_PEER_IS_LOCAL = 4,
    CW_RING_UNNUMBERED = 8,
    CW_RING_NOT_STARTED = 512,
    CW_RING_UNTIMED = 4096,

    CW_RING_SPACE_GROUP = 0,
    CW_RING_SPACE_FUNCTION = 1,
    CW_RING_SPACE_PAIR = 2,
};

enum { /* As in commwatch.h. */
    CW_RING_STYLE_TOTAL = 1,
    CW_RING_STYLE_HIT_RATE,
    CW_RING_STYLE_GAUGE,
    CW_RING_STYLE_THROUGHPUT,
    CW_RING_STYLE_MEMORY,
};

typedef enum {
    CW_RING_STEP = 1,
    CW_RING_OP,
    CW_RING_TRANSFER,
    CW_RING_COMPUTE,
    CW_RING_WINDOW,
    CW_RING_TOTAL_TRANSFER, /* In these two, `order` is the rank that sent, if it is another. */
    CW_RING_TOTAL_WAIT,
} cw_ring_kind;

typedef enum {
    CW_DROP_RING_FULL,
    CW_DROP_NO_GROUP,
    CW_DROP_NOT_FOLLOWED,
    CW_DROP_REASONS,
} cw_drop_reason;

/* The fields mean what they do in proto/model.h. Each kind sets those that it has. */
typedef struct {
    int64_t start_ns, end_ns, step, seq, bytes, order, count, stream;
    int64_t enqueue_ns, blocked_ns, outside_ns;
    uint32_t group;                              /* A cw_ring_group_definition's `reference`. */
    int32_t peer;                                /* Negative if there is none. */
    uint16_t type, name, dtype, algorithm, link; /* Indexes into `names`. */
    uint16_t flags;
    uint8_t kind, space;
    uint8_t rank; /* An index into `ranks`. */
} cw_ring_record;

/* Where each field lies in a slot: X(field, word, shift). Writers put words together in registers,
 * since reading a word back from narrower stores stalls the processor. */
/* clang-format off */
#define CW_RING_FIELDS(X)                                                                          \
    X(start_ns, 0, 0) X(end_ns, 1, 0) X(step, 2, 0) X(seq, 3, 0) X(bytes, 4, 0) X(order, 5, 0)     \
    X(count, 6, 0) X(stream, 7, 0) X(enqueue_ns, 8, 0) X(blocked_ns, 9, 0) X(outside_ns, 10, 0)    \
    X(group, 11, 0) X(peer, 11, 32)                                                                \
    X(type, 12, 0) X(name, 12, 16) X(dtype, 12, 32) X(algorithm, 12, 48)                           \
    X(link, 13, 0) X(kind, 13, 16) X(flags, 13, 24) X(space, 13, 40) X(rank, 13, 48)
/* clang-format on */

/* In the queue, `stamp` is one more than the position whose record is complete here.
 * Among the pending, it only rises, and its remainder by 4 is the slot's state. */
typedef struct {
    _Atomic uint64_t stamp;
    _Atomic uint64_t words[CW_RING_RECORD_WORDS];
} cw_ring_slot;

enum {
    CW_PENDING_FREE,
    CW_PENDING_CLAIMED,
    CW_PENDING_SHOWN,
    CW_PENDING_STATES = 4,
};

/* Written once, before the file gets its name. The first two fields stay in every version. */
typedef struct {
    uint64_t magic;
    uint32_t version;
    uint32_t origin;   /* Of its first collector. Each group has its own. */
    uint64_t capacity; /* Slots: a power of two. */
    uint64_t id;
    uint64_t incarnation;
    int64_t pid;
    int64_t first_rank;
    int64_t world_size; /* 0 if unknown. */
    int64_t started_ns;
    int64_t started_wall_ns; /* The same moment: the anchor for every time in the ring. */
    char time_namespace[32];
    char job[256];
    char attempt_token[256];
    char host[256];
    char pod[256];
    char settings[8192];
} cw_ring_identity;

typedef struct {
    int64_t rank, world_size, device;
    char device_uuid[64];
    char device_pci[32];
    char collector[64];
    char versions[1024];
} cw_ring_rank_definition;

/* A definition's `version` is 0 before it exists and odd while it changes. */
typedef struct {
    _Alignas(CW_CACHE_LINE) _Atomic uint32_t version;
    _Atomic uint32_t covers;
    _Atomic int64_t step;      /* The open one. */
    _Atomic int64_t exited_ns; /* 0 until it says goodbye, */
    _Atomic uint32_t lingers;  /* and whether that holds only once its process is gone. */
    _Atomic uint32_t revision; /* Rises after any change to `covers`, `notes` or `definition`. */
    _Atomic uint32_t notes[CW_RING_NOTES]; /* Two names each: the subject << 16, and the text. */
    cw_ring_rank_definition definition;
    _Atomic int64_t aborted_ns; /* 0 unless its program has given up by itself. */
} cw_ring_rank;

typedef struct {
    uint32_t rank; /* An index into `ranks`. */
    char text[4092];
} cw_ring_stack;

typedef struct {
    /* Its index, plus a multiple of CW_RING_GROUPS that rises whenever the entry is used again. */
    uint32_t reference;
    uint32_t rank; /* An index into `ranks`. */
    int32_t local_rank, size;
    uint32_t origin;
    uint32_t revision; /* How often it has been described anew. */
    char id[88];
    char name[64];
    char role[16];
} cw_ring_group_definition;

typedef struct {
    _Atomic uint64_t issued, completed;
    _Atomic uint64_t queued; /* Issued, and neither begun nor completed. */
} cw_ring_progress;

typedef struct {
    _Atomic uint32_t version;
    _Atomic uint32_t closed;
    cw_ring_group_definition definition;
    _Alignas(CW_CACHE_LINE) cw_ring_progress collectives;
    cw_ring_progress messages;
} cw_ring_group;

/* Written once, before the table's count includes it. */
typedef struct {
    int64_t opened_ns;
    uint8_t rank; /* An index into `ranks`. */
    uint8_t style;
    char unit[22];
    char name[176];
} cw_ring_counter_definition;

typedef struct {
    _Atomic int64_t time_ns, count;
    _Atomic uint64_t sum, max; /* These and the others of their names are the bits of doubles. */
} cw_ring_totals;

typedef struct {
    _Alignas(CW_CACHE_LINE) _Atomic uint64_t added_count;
    _Atomic uint64_t added_sum, added_max;
    /* How often it has been set. The latest totals are those at its remainder by 2, so a process
     * that dies while it writes the others leaves these whole. */
    _Atomic uint64_t version;
    cw_ring_totals totals[2];
    _Atomic int64_t peak_bytes, global_peak_bytes;
    cw_ring_counter_definition definition;
} cw_ring_counter;

typedef struct {
    _Atomic uint64_t count;
    cw_ring_counter counters[CW_RING_COUNTERS];
} cw_ring_counters;

/* What one reader leaves for the next. */
typedef struct {
    uint64_t judged_to; /* Positions before this are in the two counts, if they belong there. */
    uint64_t invalid, unfinished;
    int64_t latest_ns;  /* The last moment at which the process is known to have lived. */
    int64_t gone_ns;    /* When it was first found dead or dying, */
    int64_t stopped_ns; /* and stopped; 0 if it is not. */
    uint64_t moves;     /* The sum of its counters, */
    int64_t moved_ns;   /* and when that was last seen to change. */
} cw_ring_notes;

typedef struct {
    cw_ring_identity identity;
    _Alignas(CW_CACHE_LINE) _Atomic uint64_t head;
    _Alignas(CW_CACHE_LINE) _Atomic uint64_t tail;
    _Alignas(CW_CACHE_LINE) cw_ring_notes notes;
    /* For a library that works only while it is called, else 0. It changes with each call, and its
     * lowest bits count the calls in progress. */
    _Alignas(CW_CACHE_LINE) _Atomic uint64_t activity;
    _Alignas(CW_CACHE_LINE) _Atomic uint64_t drops[CW_DROP_REASONS];
    _Alignas(CW_CACHE_LINE) _Atomic uint64_t changes; /* Rises after any definition or name. */
    _Atomic uint32_t name_count;
    cw_ring_rank ranks[CW_RING_RANKS];
    _Atomic uint32_t stack_version;
    cw_ring_stack stack;
    _Alignas(CW_CACHE_LINE) char names[CW_RING_NAMES][CW_RING_NAME_SIZE];
    cw_ring_group groups[CW_RING_GROUPS];
    _Alignas(2 * CW_CACHE_LINE) cw_ring_slot pending[CW_RING_PENDING];
    cw_ring_slot slots[];
} cw_ring_file;

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "atomics must work between processes");

static inline size_t cw_ring_file_size(uint64_t capacity)
{
    return sizeof(cw_ring_file) + capacity * sizeof(cw_ring_slot) + sizeof(cw_ring_counters);
}

static inline cw_ring_counters *cw_ring_counters_of(cw_ring_file *file, uint64_t capacity)
{
    return (cw_ring_counters *)&file->slots[capacity];
}

/* Rises whenever one of the group's operations is queued, begins or ends. */
static inline uint64_t cw_ring_moves(const cw_ring_group *group)
{
    const cw_ring_progress *a = &group->collectives, *b = &group->messages;
    return 2 * (a->issued + b->issued) - (a->queued + b->queued) + a->completed + b->completed;
}

static inline const char *cw_ring_folder(void)
{
    const char *folder = getenv("COMMWATCH_RINGS");
    return folder && *folder ? folder : "/dev/shm/commwatch";
}

/* Two processes share CLOCK_MONOTONIC if this gives both the same text. `text` starts zeroed. */
static inline void cw_time_namespace(char text[static 32])
{
    if (readlink("/proc/self/ns/time", text, 31) < 0)
        text[0] = '\0';
}
