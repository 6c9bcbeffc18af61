/* An operation's way from the queue to its record. */
#include "agent/collectors/queue.h"

enum { /* The bits of internal[STATE], which is 0 unless the operation is in flight. */
    ISSUED = 1,
    QUEUED = 2,  /* It has not begun, and START_NS is when it was queued. */
    SHOWN = 4,   /* It is among the pending, in the slot whose index is in the bits above. */
    ALONE = 8,   /* When it was issued, none of its sort was in flight in its group. */
    TICKED = 16, /* The highest bits are the processor's counter just after START_NS. */
    SLOT_SHIFT = 5,
    TICKS_SHIFT = 16,
};

enum {
    /* Among the pending, the first groups have a place each for a collective and for a message. An
     * operation that is alone takes that without an atomic exchange, since no other can want it. */
    OWN_PLACES = 64,
    NEAR_PROBES = 4,
    PENDING_PROBES = 36,
};

_Static_assert(CW_RING_PENDING << SLOT_SHIFT <= 1 << TICKS_SHIFT, "the state's parts lie apart");
_Static_assert((int)COMMWATCH_END_UNOBSERVED == CW_RING_END_UNOBSERVED &&
                   (int)COMMWATCH_NOT_SYNCHRONISING == CW_RING_NOT_SYNCHRONISING,
               "these flags are copied as they are");

INLINE bool is_in_flight(const commwatch_op *op)
{
    return is_usable(op) && op->group->shared && op->internal[STATE];
}

INLINE bool is_message(const commwatch_op *op)
{
    return op->type == COMMWATCH_SEND || op->type == COMMWATCH_RECV;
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

INLINE cw_ring_progress *progress_of(const commwatch_op *op)
{
    return is_message(op) ? &op->group->shared->messages : &op->group->shared->collectives;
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
        .outside_ns = host_times ? unless_negative(op->outside_ns) : CW_RING_NULL,
        .blocked_ns =
            host_times && end_ns != CW_RING_NULL ? unless_negative(op->blocked_ns) : CW_RING_NULL,
        .peer = -1,
        .type = (uint16_t)op->type,
        .name = (uint16_t)op->name,
        .dtype = (uint16_t)op->dtype,
        .algorithm = (uint16_t)op->algorithm,
        .flags = (op->flags & (CW_RING_END_UNOBSERVED | CW_RING_NOT_SYNCHRONISING)) |
                 (op->flags & COMMWATCH_UNNUMBERED ? CW_RING_UNNUMBERED : 0),
        .space = is_message(op)                      ? CW_RING_SPACE_PAIR
                 : op->flags & COMMWATCH_SEQ_BY_TYPE ? CW_RING_SPACE_FUNCTION
                                                     : CW_RING_SPACE_GROUP,
    };
    if (is_message(op) && op->peer == op->group->local_rank)
        record.peer = (int32_t)op->group->rank->number; /* Known without the list of members. */
    else if (op->type >= COMMWATCH_BROADCAST && op->type <= COMMWATCH_RECV)
        set_peer(&record, op->group, op->peer);
    return record;
}

/* After the clock is read, so that an interruption between the two moves the operation back in time
 * and keeps its length, where the other order would push its end into what follows. */
INLINE void start_stopwatch(commwatch_op *op)
{
    if (op->group->rank->writer->stopwatch.range)
        op->internal[STATE] |= (int64_t)(cw_ticks() << TICKS_SHIFT | TICKED);
}

INLINE int64_t end_or_now(const commwatch_op *op, int64_t end_ns)
{
    if (end_ns == COMMWATCH_NOW && op->internal[STATE] & TICKED) {
        const cw_stopwatch *watch = &op->group->rank->writer->stopwatch;
        uint64_t started = (uint64_t)op->internal[STATE] >> TICKS_SHIFT;
        uint64_t ticks = (cw_ticks() - started) << TICKS_SHIFT >> TICKS_SHIFT;
        if (ticks < watch->range)
            return op->internal[START_NS] + cw_stopwatch_ns(watch, ticks);
    }
    return time_or_now(end_ns);
}

/* Numbers the operation before anything can drop it. False if it is not to be recorded. */
INLINE bool issue(commwatch_op *op, int64_t start_ns)
{
    if (!is_usable(op))
        return false;
    commwatch_group *group = op->group;
    if (!group->shared) {
        drop(group->rank, CW_DROP_NO_GROUP);
        return false;
    }
    op->internal[START_NS] = time_or_now(start_ns);
    op->internal[STEP] = step_at(group->rank, op->internal[START_NS]);
    /* Completed first: if that equals the count before this one, all earlier ones are settled. */
    cw_ring_progress *progress = progress_of(op);
    uint64_t completed = atomic_load_explicit(&progress->completed, memory_order_acquire);
    uint64_t earlier = count_up(&progress->issued);
    op->internal[STATE] = earlier == completed ? ISSUED | ALONE : ISSUED;
    bool numbered = op->flags & COMMWATCH_HAS_SEQ;
    if (is_message(op)) {
        op->internal[ORDER] = CW_RING_NULL;
        if (!numbered)
            number_message(op);
    } else {
        op->internal[ORDER] = (int64_t)earlier;
        if (!numbered)
            op->seq = op->internal[ORDER];
    }
    return true;
}

INLINE void dequeue(commwatch_op *op)
{
    if (op->internal[STATE] & QUEUED)
        atomic_fetch_sub_explicit(&progress_of(op)->queued, 1, memory_order_release);
    op->internal[STATE] &= ~(int64_t)QUEUED;
}

INLINE cw_ring_slot *slot_of(const commwatch_op *op)
{
    size_t index = (size_t)op->internal[STATE] >> SLOT_SHIFT;
    return &op->group->rank->writer->ring.file->pending[index % CW_RING_PENDING];
}

INLINE void fill_pending(const commwatch_op *op, cw_ring_slot *slot, uint64_t stamp)
{
    cw_ring_record record = describe(op, CW_RING_NULL);
    record.flags |= op->internal[STATE] & QUEUED ? CW_RING_NOT_STARTED : 0;
    fill(slot, &record, stamp);
}

INLINE size_t shared_place(uint64_t value, uint64_t offset)
{
    uint64_t scattered = (value * UINT64_C(0x9e3779b97f4a7c15) >> 40) + offset;
    return OWN_PLACES + scattered % (CW_RING_PENDING - OWN_PLACES);
}

/* Claims a place among the pending, and returns its index and its stamp before that. Without one,
 * returns CW_RING_PENDING. The first tries follow from the group, and so stay in the cache. */
INLINE size_t claim_place(const commwatch_op *op, cw_ring_slot *pending, uint64_t *stamp)
{
    size_t own = op->group->reference % CW_RING_GROUPS * 2 + is_message(op);
    if (op->internal[STATE] & ALONE && own < OWN_PLACES) {
        *stamp = atomic_load_explicit(&pending[own].stamp, memory_order_relaxed);
        if (*stamp % CW_PENDING_STATES == CW_PENDING_FREE)
            return own;
    }
    for (uint64_t probe = 0; probe < PENDING_PROBES; probe++) {
        uint64_t mine = (uint64_t)op->internal[START_NS] + (uint64_t)op->seq * 64 + probe;
        size_t index = probe < NEAR_PROBES ? shared_place(own, probe) : shared_place(mine, 0);
        *stamp = atomic_load_explicit(&pending[index].stamp, memory_order_relaxed);
        if (*stamp % CW_PENDING_STATES == CW_PENDING_FREE &&
            atomic_compare_exchange_strong(&pending[index].stamp, stamp,
                                           *stamp + CW_PENDING_CLAIMED))
            return index;
    }
    return CW_RING_PENDING;
}

/* Puts the operation among the pending. Without a place it is still recorded at its end. */
INLINE void show(commwatch_op *op)
{
    cw_ring_slot *pending = op->group->rank->writer->ring.file->pending;
    uint64_t stamp;
    size_t index = claim_place(op, pending, &stamp);
    if (index == CW_RING_PENDING)
        return;
    fill_pending(op, &pending[index], stamp + CW_PENDING_SHOWN);
    op->internal[STATE] |= SHOWN | (int64_t)index << SLOT_SHIFT;
}

/* The slot goes straight to its next claim, so that nobody takes it and no reader half of it. */
static void show_again(commwatch_op *op)
{
    cw_ring_slot *slot = slot_of(op);
    const uint64_t to_next_claim = CW_PENDING_STATES - CW_PENDING_SHOWN + CW_PENDING_CLAIMED;
    fill_pending(op, slot, atomic_fetch_add(&slot->stamp, to_next_claim) + CW_PENDING_STATES);
}

/* Comes after the record is queued: a reader then never finds the operation in neither place, and
 * a group that looks idle has no record still to come. */
INLINE void settle(commwatch_op *op)
{
    if (op->internal[STATE] & SHOWN) {
        _Atomic uint64_t *stamp = &slot_of(op)->stamp;
        uint64_t shown = atomic_load_explicit(stamp, memory_order_relaxed);
        atomic_store_explicit(stamp, (shown | (CW_PENDING_STATES - 1)) + 1, memory_order_release);
    }
    dequeue(op);
    op->internal[STATE] = 0;
    count_up(&progress_of(op)->completed);
}

INLINE void finish(commwatch_op *op, int64_t end_ns)
{
    bool untimed = op->flags & COMMWATCH_UNTIMED || op->internal[STATE] & QUEUED;
    end_ns = untimed ? op->internal[START_NS] : end_or_now(op, end_ns);
    if (is_message(op) && op->seq < 0)
        number_message(op);
    cw_ring_record record = describe(op, end_ns);
    record.flags |= untimed ? CW_RING_UNTIMED | CW_RING_END_UNOBSERVED : 0;
    append(op->group->rank, &record);
    settle(op);
}

void commwatch_op_enqueue(commwatch_op *op, int64_t enqueue_ns)
{
    if (!issue(op, enqueue_ns))
        return;
    op->enqueue_ns = op->internal[START_NS];
    op->internal[STATE] |= QUEUED;
    count_up(&progress_of(op)->queued);
    show(op);
}

static void move_start(commwatch_op *op, int64_t start_ns)
{
    op->internal[START_NS] = time_or_now(start_ns);
    op->internal[STATE] &= ~(int64_t)TICKED;
    dequeue(op);
}

void commwatch_op_begin(commwatch_op *op, int64_t start_ns)
{
    if (is_in_flight(op) && op->internal[STATE] & QUEUED) {
        move_start(op, start_ns);
        if (op->internal[STATE] & SHOWN)
            show_again(op);
    } else if (issue(op, start_ns)) {
        if (start_ns == COMMWATCH_NOW)
            start_stopwatch(op);
        show(op);
    }
}

void commwatch_op_update(commwatch_op *op)
{
    if (is_in_flight(op) && op->internal[STATE] & SHOWN)
        show_again(op);
}

void commwatch_op_end(commwatch_op *op, int64_t end_ns)
{
    if (is_in_flight(op))
        finish(op, end_ns);
}

void commwatch_op_record(commwatch_op *op, int64_t start_ns, int64_t end_ns)
{
    if (is_in_flight(op))
        move_start(op, start_ns);
    else if (!issue(op, start_ns))
        return;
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
        drop(rank->held, CW_DROP_NOT_FOLLOWED);
}
