/* The slots in which operations live from their launch until all is said of them. There is no count
 * of references, since NCCL's starts and stops do not pair up: a handle stops working when its slot
 * is used again. Nothing here blocks. */
#pragma once

#include "agent/collectors/nccl/communicator.h"

enum {
    CW_POOL_SLOTS = 1 << CW_SLOT_BITS
};

typedef enum {
    CW_PHASE_FREE,    /* Its handles work until the slot is taken again. */
    CW_PHASE_QUEUED,  /* No channel has started. */
    CW_PHASE_RUNNING, /* Some channel has started and not stopped. */
    CW_PHASE_QUIET,   /* All that started have stopped, but NCCL promised more. */
    CW_PHASE_OWING,   /* It is recorded, and its network traffic is not yet. */
} cw_phase;

/* The latch guards all but the atomics. */
typedef struct {
    /* Beside the lock it holds the phase and a count of events, for those who look without it. */
    _Alignas(CW_CACHE_LINE) cw_latch latch;
    uint32_t events;
    cw_handle handle;
    _Atomic(cw_communicator *) communicator;
    cw_phase phase;
    bool has_begun;     /* It shows as started. */
    bool is_uncounted;  /* NCCL gave no number of channels. */
    uint8_t flow_count; /* Peers to which it has sent over the network. */
    uint16_t proxy_ops; /* Those that have started and not stopped. */
    cw_channels channels;
    cw_sighting first_start, first_stop;
    cw_tick_map map;
    int64_t start_ns, end_ns;              /* Once it is recorded with times; else 0. */
    cw_handle guest_context, guest_handle; /* If it is another process's: how that knows it. */
    commwatch_op record;
} cw_operation;

/* Tries to free a held slot that is in use, and says whether it did. */
typedef bool cw_evict(cw_operation *operation, int64_t now_ns);

/* A held slot with a new generation in its handle and nothing else set. NULL if all are in use. */
cw_operation *cw_pool_claim(cw_evict *evict, int64_t now_ns);

extern cw_operation cw_pool[CW_POOL_SLOTS];

/* The slots from here on have never been used. */
size_t cw_pool_extent(void);

/* Frees all slots without a word, and makes their handles unlike those of other processes. */
void cw_pool_reset(uint64_t seed);

/* Any handle has a slot. */
static inline cw_operation *cw_pool_slot(cw_handle handle)
{
    return &cw_pool[handle % CW_POOL_SLOTS];
}

static inline cw_phase cw_phase_in(uint32_t latch)
{
    return (cw_phase)(latch >> 1 & 7);
}

/* Whether or not anything has happened. */
static inline void cw_pool_put_back(cw_operation *operation)
{
    cw_latch_release(&operation->latch, operation->events << 4 | (uint32_t)operation->phase << 1);
}

/* After an event. */
static inline void cw_pool_release(cw_operation *operation)
{
    operation->events++;
    cw_pool_put_back(operation);
}

/* Holds the operation that a handle of that kind refers to. NULL if there is none, or none now. */
static inline cw_operation *cw_pool_hold(cw_handle handle, cw_handle_kind kind)
{
    cw_operation *operation = cw_pool_slot(handle);
    if (cw_handle_kind_of(handle) != kind || !cw_latch_take(&operation->latch))
        return NULL;
    uint64_t difference = operation->handle ^ handle;
    if (kind != CW_HANDLE_OPERATION)
        difference = cw_low_bits(difference, CW_REFERENCE_BITS);
    if (operation->handle && !difference)
        return operation;
    cw_pool_put_back(operation);
    return NULL;
}
