/* The recording path. Nothing here may lock, allocate or make a system call. */
#include <time.h>

#include "agent/collectors/process.h"

#define INLINE static inline __attribute__((always_inline))

enum { /* What commwatch_op.internal holds. */
    START_NS,
    STEP,
    ORDER,
    STATE,
};

enum { /* internal[STATE] is one of these, or SHOWN plus the index of its pending slot. */
    IDLE,
    HIDDEN, /* In flight, but not among the pending. */
    SHOWN,
};

enum {
    PENDING_PROBES = 32
};

_Static_assert((int)COMMWATCH_END_UNOBSERVED == CW_RING_END_UNOBSERVED &&
                   (int)COMMWATCH_NOT_SYNCHRONISING == CW_RING_NOT_SYNCHRONISING,
               "these flags are copied as they are");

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

static void drop(const commwatch_rank *rank, cw_drop_reason reason)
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

INLINE void append(const commwatch_rank *rank, const cw_ring_record *record)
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
INLINE int64_t step_at(commwatch_rank *rank, int64_t start_ns)
{
    int64_t step = atomic_load_explicit(&rank->shared->step, memory_order_acquire);
    bool inside = start_ns >= atomic_load_explicit(&rank->step_start_ns, memory_order_relaxed);
    return inside ? step : CW_RING_NULL;
}

int64_t commwatch_now(void)
{
    return time_or_now(COMMWATCH_NOW);
}

static void change_step(commwatch_rank *rank, int64_t step)
{
    cw_ring_record record = {.kind = CW_RING_STEP, .rank = rank->index};
    record.end_ns = time_or_now(COMMWATCH_NOW);
    record.start_ns = atomic_exchange(&rank->step_start_ns, record.end_ns);
    record.step = atomic_exchange(&rank->shared->step, step);
    if (record.step != CW_RING_NULL)
        append(rank, &record);
}

void commwatch_step_begin(commwatch_rank *rank, int64_t step)
{
    if (!rank)
        return;
    if (step < 0)
        step = atomic_fetch_add(&rank->next_step, 1);
    else
        atomic_store(&rank->next_step, step < INT64_MAX ? step + 1 : step);
    cw_cover(rank, CW_RING_COVERS_STEPS);
    change_step(rank, step);
}

void commwatch_step_end(commwatch_rank *rank)
{
    if (rank)
        change_step(rank, CW_RING_NULL);
}

INLINE bool is_usable(const commwatch_op *op)
{
    return op && op->size >= sizeof *op && op->group;
}

INLINE bool is_in_flight(const commwatch_op *op)
{
    return is_usable(op) && op->group->shared && op->internal[STATE] != IDLE;
}

INLINE bool is_message(const commwatch_op *op)
{
    return op->type == COMMWATCH_SEND || op->type == COMMWATCH_RECV;
}

INLINE bool is_member(const commwatch_group *group, int64_t peer)
{
    return peer >= 0 && peer < group->member_count;
}

/* The counter that numbers a message, or NULL while its peer is unknown. */
INLINE _Atomic uint64_t *pair_counter(const commwatch_op *op)
{
    if (!is_member(op->group, op->peer))
        return NULL;
    cw_pair *pair = &op->group->pairs[op->peer];
    return op->type == COMMWATCH_SEND ? &pair->sent : &pair->received;
}

INLINE void number_message(commwatch_op *op)
{
    _Atomic uint64_t *counter = pair_counter(op);
    op->seq = counter ? (int64_t)count_up(counter) : COMMWATCH_UNKNOWN;
}

INLINE void set_peer(cw_ring_record *record, const commwatch_group *group, int64_t peer)
{
    if (!is_member(group, peer))
        return;
    record->peer = group->members ? group->members[peer] : (int32_t)peer;
    record->flags |= group->members ? 0 : CW_RING_PEER_IS_LOCAL;
}

INLINE cw_ring_record describe(const commwatch_op *op, int64_t end_ns)
{
    bool host_times = op->flags & COMMWATCH_HAS_HOST_TIMES;
    cw_ring_record record = {
        .kind = CW_RING_OP,
        .group = op->group->reference,
        .start_ns = op->internal[START_NS],
        .end_ns = end_ns,
        .step = op->internal[STEP],
        .order = op->internal[ORDER],
        .seq = op->seq < 0 ? 0 : op->seq,
        .bytes = unless_negative(op->bytes),
        .count = op->dtype ? unless_negative(op->count) : CW_RING_NULL,
        .stream = unless_zero(op->stream),
        .enqueue_ns = unless_zero(op->enqueue_ns),
        .outside_ns = host_times ? op->outside_ns : CW_RING_NULL,
        .blocked_ns = host_times && end_ns != CW_RING_NULL ? op->blocked_ns : CW_RING_NULL,
        .peer = -1,
        .type = (uint16_t)op->type,
        .name = (uint16_t)op->name,
        .dtype = (uint16_t)op->dtype,
        .algorithm = (uint16_t)op->algorithm,
        .flags = op->flags & (CW_RING_END_UNOBSERVED | CW_RING_NOT_SYNCHRONISING),
        .space = is_message(op)                      ? CW_RING_SPACE_PAIR
                 : op->flags & COMMWATCH_SEQ_BY_TYPE ? CW_RING_SPACE_FUNCTION
                                                     : CW_RING_SPACE_GROUP,
    };
    if (op->type >= COMMWATCH_BROADCAST && op->type <= COMMWATCH_RECV)
        set_peer(&record, op->group, op->peer);
    return record;
}

/* Numbers the operation before anything can drop it. False if it is not to be recorded. */
INLINE bool start(commwatch_op *op, int64_t start_ns)
{
    if (!is_usable(op))
        return false;
    commwatch_group *group = op->group;
    if (!group->shared) {
        drop(group->rank, CW_DROP_NO_GROUP);
        return false;
    }
    op->internal[STATE] = HIDDEN;
    op->internal[START_NS] = time_or_now(start_ns);
    op->internal[STEP] = step_at(group->rank, op->internal[START_NS]);
    bool numbered = op->flags & COMMWATCH_HAS_SEQ;
    if (is_message(op)) {
        op->internal[ORDER] = CW_RING_NULL;
        count_up(&group->shared->messages.started);
        if (!numbered)
            number_message(op);
    } else {
        op->internal[ORDER] = (int64_t)count_up(&group->shared->collectives.started);
        if (!numbered)
            op->seq = op->internal[ORDER];
    }
    return true;
}

INLINE size_t scatter(uint64_t value)
{
    return (value * UINT64_C(0x9e3779b97f4a7c15) >> 40) % CW_RING_PENDING;
}

/* Puts the operation among the pending. The first try follows from its address, so that one
 * blocking call after another stays in one cached slot. If all tries fail it is still recorded at
 * its end. */
INLINE void show(commwatch_op *op)
{
    cw_ring_slot *pending = op->group->rank->writer->ring.file->pending;
    size_t index = scatter((uintptr_t)op);
    for (uint64_t probe = 0; probe < PENDING_PROBES; probe++) {
        cw_ring_slot *slot = &pending[index];
        uint64_t stamp = atomic_load_explicit(&slot->stamp, memory_order_relaxed);
        if (stamp % CW_PENDING_STATES == CW_PENDING_FREE &&
            atomic_compare_exchange_strong(&slot->stamp, &stamp, stamp + CW_PENDING_CLAIMED)) {
            cw_ring_record record = describe(op, CW_RING_NULL);
            fill(slot, &record, stamp + CW_PENDING_SHOWN);
            op->internal[STATE] = SHOWN + (int64_t)index;
            return;
        }
        index = scatter((uint64_t)op->internal[START_NS] + (uint64_t)op->seq * 64 + probe);
    }
}

/* Comes after the record is queued: a reader then never finds the operation in neither place, and
 * a group that looks idle has no record still to come. */
INLINE void settle(commwatch_op *op)
{
    commwatch_group *group = op->group;
    if (op->internal[STATE] >= SHOWN) {
        size_t index = (size_t)(op->internal[STATE] - SHOWN) % CW_RING_PENDING;
        _Atomic uint64_t *stamp = &group->rank->writer->ring.file->pending[index].stamp;
        uint64_t shown = atomic_load_explicit(stamp, memory_order_relaxed);
        atomic_store_explicit(stamp, (shown | (CW_PENDING_STATES - 1)) + 1, memory_order_release);
    }
    op->internal[STATE] = IDLE;
    count_up(is_message(op) ? &group->shared->messages.completed
                            : &group->shared->collectives.completed);
}

INLINE void finish(commwatch_op *op, int64_t end_ns)
{
    end_ns = time_or_now(end_ns);
    if (is_message(op) && op->seq < 0)
        number_message(op);
    cw_ring_record record = describe(op, end_ns);
    append(op->group->rank, &record);
    settle(op);
}

void commwatch_op_begin(commwatch_op *op, int64_t start_ns)
{
    if (start(op, start_ns))
        show(op);
}

void commwatch_op_end(commwatch_op *op, int64_t end_ns)
{
    if (is_in_flight(op))
        finish(op, end_ns);
}

void commwatch_op_record(commwatch_op *op, int64_t start_ns, int64_t end_ns)
{
    if (start(op, start_ns))
        finish(op, end_ns);
}

void commwatch_op_cancel(commwatch_op *op)
{
    if (!is_in_flight(op))
        return;
    /* The peer never counted this message, so its number goes back unless a later one is out. */
    _Atomic uint64_t *counter = is_message(op) ? pair_counter(op) : NULL;
    uint64_t next = (uint64_t)op->seq + 1;
    if (counter && op->seq >= 0 && !(op->flags & COMMWATCH_HAS_SEQ))
        atomic_compare_exchange_strong(counter, &next, (uint64_t)op->seq);
    settle(op);
}

void commwatch_op_abandon(commwatch_op *op)
{
    if (!is_in_flight(op))
        return;
    drop(op->group->rank, CW_DROP_NOT_FOLLOWED);
    settle(op);
}

void commwatch_op_missed(commwatch_rank *rank)
{
    if (rank)
        drop(rank, CW_DROP_NOT_FOLLOWED);
}

void commwatch_transfer(const commwatch_op *op, int64_t peer, int64_t bytes, commwatch_name link,
                        int64_t start_ns, int64_t end_ns)
{
    if (!is_usable(op))
        return;
    commwatch_group *group = op->group;
    if (!group->shared) {
        drop(group->rank, CW_DROP_NO_GROUP);
        return;
    }
    bool timed = start_ns || end_ns;
    if (timed)
        cw_cover(group->rank, CW_RING_COVERS_TRANSFERS);
    cw_ring_record record = {
        .kind = CW_RING_TRANSFER,
        .group = group->reference,
        .start_ns = timed ? time_or_now(start_ns) : op->internal[START_NS],
        .end_ns = timed ? time_or_now(end_ns) : CW_RING_NULL,
        .seq = op->seq,
        .bytes = unless_negative(bytes),
        .peer = -1,
        .type = (uint16_t)op->type,
        .link = (uint16_t)link,
    };
    set_peer(&record, group, peer);
    append(group->rank, &record);
}

void commwatch_compute(commwatch_rank *rank, commwatch_name name, int64_t stream, int64_t start_ns,
                       int64_t end_ns)
{
    if (!rank)
        return;
    cw_cover(rank, CW_RING_COVERS_COMPUTE);
    cw_ring_record record = {.kind = CW_RING_COMPUTE, .rank = rank->index, .name = (uint16_t)name};
    record.start_ns = time_or_now(start_ns);
    record.end_ns = time_or_now(end_ns);
    record.step = step_at(rank, record.start_ns);
    record.stream = unless_zero(stream);
    append(rank, &record);
}
