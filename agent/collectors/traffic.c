/* The parts of an operation: what it sent to each peer, and how long it waited for one. */
#include "agent/collectors/queue.h"

static bool can_have_parts(const commwatch_op *op)
{
    if (!is_usable(op))
        return false;
    if (!op->group->shared)
        drop(op->group->rank, CW_DROP_NO_GROUP);
    return op->group->shared != NULL;
}

/* At the operation's start, and without an end. */
INLINE cw_ring_record part_of(const commwatch_op *op, cw_ring_kind kind, int64_t peer)
{
    cw_ring_record record = {
        .kind = (uint8_t)kind,
        .group = op->group->reference,
        .start_ns = op->internal[START_NS],
        .end_ns = CW_RING_NULL,
        .seq = op->seq,
        .bytes = CW_RING_NULL,
        .order = CW_RING_NULL,
        .count = CW_RING_NULL,
        .peer = -1,
        .type = (uint16_t)op->type,
    };
    set_peer(&record, op->group, peer);
    return record;
}

void commwatch_transfer(const commwatch_op *op, int64_t peer, int64_t bytes, commwatch_name link,
                        int64_t start_ns, int64_t end_ns)
{
    if (!can_have_parts(op))
        return;
    cw_ring_record record = part_of(op, CW_RING_TRANSFER, peer);
    record.bytes = unless_negative(bytes);
    record.link = (uint16_t)link;
    if (start_ns || end_ns) {
        cw_cover(op->group->rank, CW_RING_COVERS_TRANSFERS);
        record.start_ns = time_or_now(start_ns);
        record.end_ns = time_or_now(end_ns);
    }
    append(op->group->rank, &record);
}

INLINE cw_ring_record total_of(const commwatch_op *op, const commwatch_traffic *traffic,
                               cw_ring_kind kind, int64_t length_ns)
{
    cw_ring_record record = part_of(op, kind, traffic->peer);
    if (traffic->flags & COMMWATCH_HAS_SENDER)
        record.order = traffic->sender;
    if (traffic->start_ns)
        record.start_ns = traffic->start_ns;
    if (length_ns >= 0)
        record.end_ns = (int64_t)((uint64_t)record.start_ns + (uint64_t)length_ns);
    return record;
}

void commwatch_op_traffic(const commwatch_op *op, const commwatch_traffic *traffic)
{
    if (!traffic || traffic->size < sizeof *traffic || !can_have_parts(op))
        return;
    cw_held_rank *rank = op->group->rank;
    if (traffic->bytes > 0) {
        cw_ring_record record = total_of(op, traffic, CW_RING_TOTAL_TRANSFER, traffic->transit_ns);
        record.bytes = traffic->bytes;
        record.count = traffic->pieces > 0 ? traffic->pieces : CW_RING_NULL;
        record.link = (uint16_t)traffic->link;
        cw_cover(rank, traffic->transit_ns >= 0 ? CW_RING_COVERS_TRANSFERS : 0);
        append(rank, &record);
    }
    if (traffic->wait_ns > 0) {
        cw_ring_record record = total_of(op, traffic, CW_RING_TOTAL_WAIT, traffic->wait_ns);
        append(rank, &record);
    }
}
