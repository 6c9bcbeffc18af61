/* What the recording path's files share. Nothing on it may lock, allocate or make a system call. */
#pragma once

#include <time.h>

#include "agent/collectors/process.h"

#define INLINE static inline __attribute__((always_inline))

enum { /* What commwatch_op.internal holds. */
    START_NS,
    STEP,
    ORDER,
    STATE,
};

INLINE int64_t time_or_now(int64_t ns)
{
    if (ns != COMMWATCH_NOW)
        return ns;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

INLINE int64_t unless_zero(int64_t value)
{
    return value ? value : CW_RING_NULL;
}

INLINE int64_t unless_negative(int64_t value)
{
    return value < 0 ? CW_RING_NULL : value;
}

INLINE uint64_t count_up(_Atomic uint64_t *counter)
{
    return atomic_fetch_add_explicit(counter, 1, memory_order_acq_rel);
}

static inline void drop(const cw_held_rank *rank, cw_drop_reason reason)
{
    count_up(&rank->writer->ring.file->drops[reason]);
}

/* The reader must not see the stamp before the words. */
INLINE void fill(cw_ring_slot *slot, const cw_ring_record *record, uint64_t stamp)
{
    uint64_t words[CW_RING_RECORD_WORDS] = {0};
#define PACK(field, word, shift) words[word] |= (uint64_t)record->field << (shift);
    CW_RING_FIELDS(PACK)
#pragma GCC unroll 16
    for (size_t i = 0; i < CW_RING_RECORD_WORDS; i++)
        atomic_store_explicit(&slot->words[i], words[i], memory_order_relaxed);
    atomic_store_explicit(&slot->stamp, stamp, memory_order_release);
}

INLINE void append(const cw_held_rank *rank, const cw_ring_record *record)
{
    const cw_ring *ring = &rank->writer->ring;
    cw_ring_file *file = ring->file;
    uint64_t position = atomic_load_explicit(&file->head, memory_order_relaxed);
    do {
        /* Acquire: the reader has finished with a slot before we fill it again. The difference is
         * signed since `position` may be stale, and then the exchange fails. */
        uint64_t tail = atomic_load_explicit(&file->tail, memory_order_acquire);
        if ((int64_t)(position - tail) >= (int64_t)ring->capacity || !ring->capacity) {
            drop(rank, CW_DROP_RING_FULL);
            return;
        }
        /* Release: whoever sees the new head also sees the definitions that the record uses. */
    } while (!atomic_compare_exchange_weak_explicit(&file->head, &position, position + 1,
                                                    memory_order_release, memory_order_relaxed));
    uint64_t mask = ring->capacity - 1;
    fill(&file->slots[position & mask], record, position + 1);
    /* The next slot has long left the cache, and the next atomic would wait for it. */
    const char *next = (const char *)&file->slots[(position + 2) & mask];
    __builtin_prefetch(next, 1);
    __builtin_prefetch(next + CW_CACHE_LINE, 1);
}

/* The open step, unless `start_ns` lies before it. */
INLINE int64_t step_at(cw_held_rank *rank, int64_t start_ns)
{
    int64_t step = atomic_load_explicit(&rank->shared->step, memory_order_acquire);
    bool inside = start_ns >= atomic_load_explicit(&rank->step_start_ns, memory_order_relaxed);
    return inside ? step : CW_RING_NULL;
}

INLINE bool is_usable(const commwatch_op *op)
{
    return op && op->size >= sizeof *op && op->group;
}

INLINE bool is_member(const commwatch_group *group, int64_t peer)
{
    return peer >= 0 && peer < group->member_count;
}

INLINE void set_peer(cw_ring_record *record, const commwatch_group *group, int64_t peer)
{
    if (!is_member(group, peer))
        return;
    const int32_t *members = atomic_load_explicit(&group->members, memory_order_acquire);
    record->peer = members ? members[peer] : (int32_t)peer;
    record->flags |= members ? 0 : CW_RING_PEER_IS_LOCAL;
}
