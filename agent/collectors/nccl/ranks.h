/* Which of the job's ranks a communicator's member is. NCCL tells only its place in that
 * communicator. The caller serialises all calls. */
#pragma once

#include <pthread.h>

#include "agent/collectors/commwatch.h"
#include "agent/collectors/nccl/runtime.h"

enum {
    CW_MOST_NCCL_RANKS = 64
};

typedef struct {
    commwatch_rank *handle;
    commwatch_options options; /* With which it was asked for, without its device. */
    uint64_t bit;              /* Stands for it in a set of the process's ranks. */
    int64_t number;
    int64_t world_size;
    uint64_t device;  /* A hash, or 0 if it is unknown. */
    pthread_t thread; /* That set it up. */
    int communicators;
    bool was_aborted; /* A communicator went while its operations were unfinished. */
    cw_gpu_clock clock;
} cw_nccl_rank;

/* What NCCL says of a new member, and what its thread can learn. */
typedef struct {
    uint64_t id;
    const char *name; /* May be NULL. */
    int size, local_rank;
    int interface; /* The version of the plugin interface. */
    cw_runtime runtime;
} cw_nccl_member;

/* `taken` is the set of the process's ranks that are in the communicator already. NULL if the
 * member cannot be told from them, or the collector is off. */
cw_nccl_rank *cw_nccl_rank_join(const cw_nccl_member *member, uint64_t taken);

/* With its last communicator the rank is done, unless one was aborted. */
void cw_nccl_rank_leave(cw_nccl_rank *rank, bool is_abort);

/* The clock that the member shares with others on its GPU. NULL if that is not known. */
cw_gpu_clock *cw_nccl_rank_clock(cw_nccl_rank *rank, const cw_nccl_member *member);

/* The process is exiting. After a failure its ranks have died, whatever they destroyed before. */
void cw_nccl_ranks_exit(bool is_failure);

/* For a forked child, whose ranks are not its parent's. */
void cw_nccl_ranks_forget(void);
