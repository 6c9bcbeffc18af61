/* What the C API keeps in the process's own memory. Nothing that a handle points to is ever
 * freed, so a late call from another thread or from an exit handler is safe. */
#pragma once

#include <pthread.h>

#include "agent/collectors/commwatch.h"
#include "agent/collectors/ring_file.h"
#include "agent/collectors/stopwatch.h"

typedef struct cw_writer cw_writer;

typedef struct cw_held_rank cw_held_rank;

enum {
    CW_MOST_COLLECTORS = 6 /* Of one rank. Any more share the last handle. */
};

/* One collector's hold on a rank. */
struct commwatch_rank {
    cw_writer *writer;
    cw_held_rank *held;
    uint32_t flags;
    bool finished;
    char collector[32]; /* Empty if it gave no name. */
    char versions[480];
};

struct cw_held_rank {
    cw_writer *writer;
    cw_ring_rank *shared;
    uint8_t index;
    bool is_guess;
    int device_certainty; /* Of the best that a collector has said. */
    int64_t number;
    int64_t world_size; /* 0 if unknown. */
    _Atomic int64_t next_step;
    _Atomic int64_t step_start_ns;
    _Atomic int64_t window_step, window_start_ns, window_end_ns; /* The latest compute window. */
    size_t collector_count;
    commwatch_rank collectors[CW_MOST_COLLECTORS];
};

/* The next numbers for messages to and from one member. */
typedef struct {
    _Atomic uint64_t sent, received;
} cw_pair;

struct commwatch_group {
    cw_held_rank *rank;
    cw_ring_group *shared; /* NULL if the ring had no room for the group. */
    uint32_t reference;
    int32_t member_count, local_rank;
    int32_t *_Atomic members; /* NULL until they are known. */
    cw_pair *pairs;
    bool closed;
    bool retired; /* Closed and idle: no record at or after `retired_at` refers to it. */
    uint64_t retired_at;
};

struct commwatch_counter {
    cw_ring_counter *shared;
    atomic_bool is_being_set; /* Guards the rest. */
    int64_t count;            /* As last set. */
    double sum;
    uint64_t earlier_count; /* Of all before the last reset. */
    double earlier_sum;
    double max;
};

struct cw_writer {
    cw_ring ring;
    cw_stopwatch stopwatch;
    cw_writer *inherited; /* The parent process's, which the child's old handles point into. */
    size_t rank_count;
    size_t groups_opened, groups_closed;
    commwatch_group *closed[32]; /* The latest, in a circle. */
    cw_held_rank ranks[CW_RING_RANKS];
    commwatch_group unrecorded[CW_RING_RANKS]; /* Each rank's stand-in for groups without room. */
    commwatch_group groups[CW_RING_GROUPS];
    size_t counter_count;
    commwatch_counter counters[CW_RING_COUNTERS];
};

typedef struct {
    pthread_mutex_t lock; /* Guards all that changes here and in the writer, but for atomics. */
    bool watching_forks;
    bool refused; /* Making the ring failed, and is not tried again. */
    cw_writer *writer;
    cw_writer *inherited;
    uint32_t name_count;
    char names[CW_RING_NAMES][CW_RING_NAME_SIZE];
} cw_process_state;

/* Several of our libraries may be loaded at once, each with a copy of this code. The dynamic linker
 * binds them all to one copy of this variable, however they were opened, so they share one ring.
 * Its number must rise with any change to the structs above. */
extern cw_process_state commwatch_process_4;

/* Takes and releases the lock. What the first returns goes to the second, which restores errno. */
int cw_process_lock(void);
void cw_process_unlock(int saved_errno);

/* Under the lock: copies names that the ring lacks into it. */
void cw_publish_names(void);

/* Under the lock: changes a definition so that a reader never takes half of it. */
void cw_publish(cw_writer *writer, _Atomic uint32_t *version, void *shared, const void *definition,
                size_t size);

static inline uint32_t cw_origin_of(uint32_t option_flags)
{
    return option_flags & COMMWATCH_IN_LIBRARY     ? CW_RING_ORIGIN_LIBRARY
           : option_flags & COMMWATCH_IN_FRAMEWORK ? CW_RING_ORIGIN_FRAMEWORK
                                                   : CW_RING_ORIGIN_API;
}

/* Has the rank announced again. This and the next are safe on the recording path. */
static inline void cw_revise(cw_held_rank *rank)
{
    atomic_fetch_add(&rank->shared->revision, 1);
    atomic_fetch_add(&rank->writer->ring.file->changes, 1);
}

/* Adds to what a rank is said to watch. */
static inline void cw_cover(cw_held_rank *rank, uint32_t covers)
{
    if ((atomic_load_explicit(&rank->shared->covers, memory_order_relaxed) & covers) == covers)
        return;
    atomic_fetch_or(&rank->shared->covers, covers);
    cw_revise(rank);
}
