/* What the C API keeps in the process's own memory. Nothing that a handle points to is ever
 * freed, so a late call from another thread or from an exit handler is safe. */
#pragma once

#include <pthread.h>

#include "agent/collectors/commwatch.h"
#include "agent/collectors/ring_file.h"

typedef struct cw_writer cw_writer;

struct commwatch_rank {
    cw_writer *writer;
    cw_ring_rank *shared;
    uint8_t index;
    int64_t number;
    _Atomic int64_t next_step;
    _Atomic int64_t step_start_ns;
};

/* The next numbers for messages to and from one member. */
typedef struct {
    _Atomic uint64_t sent, received;
} cw_pair;

struct commwatch_group {
    commwatch_rank *rank;
    cw_ring_group *shared; /* NULL if the ring had no room for the group. */
    uint32_t reference;
    int32_t member_count;
    int32_t *members; /* May be NULL. */
    cw_pair *pairs;
    bool closed;
    bool retired; /* Closed and idle: no record at or after `retired_at` refers to it. */
    uint64_t retired_at;
};

struct cw_writer {
    cw_ring ring;
    cw_writer *inherited; /* The parent process's, which the child's old handles point into. */
    size_t rank_count;
    size_t groups_opened, groups_closed;
    commwatch_group *closed[32]; /* The latest, in a circle. */
    commwatch_rank ranks[CW_RING_RANKS];
    commwatch_group unrecorded[CW_RING_RANKS]; /* Each rank's stand-in for groups without room. */
    commwatch_group groups[CW_RING_GROUPS];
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
 * binds them all to one copy of this variable, so they share one ring. Its number must rise with
 * any change to the structs above. */
extern cw_process_state commwatch_process_1;

/* Takes and releases the lock. What the first returns goes to the second, which restores errno. */
int cw_process_lock(void);
void cw_process_unlock(int saved_errno);

/* Under the lock: copies names that the ring lacks into it. */
void cw_publish_names(void);

/* Under the lock: changes a definition so that a reader never takes half of it. */
void cw_publish(cw_writer *writer, _Atomic uint32_t *version, void *shared, const void *definition,
                size_t size);

/* Adds to what a rank is said to watch. Safe on the recording path. */
static inline void cw_cover(commwatch_rank *rank, uint32_t covers)
{
    if ((atomic_load_explicit(&rank->shared->covers, memory_order_relaxed) & covers) == covers)
        return;
    atomic_fetch_or(&rank->shared->covers, covers);
    atomic_fetch_add(&rank->writer->ring.file->changes, 1);
}
