/* From a ring's records to the event model's. */
#include "agent/collectors/reader/internal.h"

#define SAME(name) ((int)CW_RING_##name == (int)CW_##name)
_Static_assert(SAME(ORIGIN_API) && SAME(ORIGIN_LIBRARY) && SAME(COVERS_COLLECTIVES) &&
                   SAME(COVERS_P2P) && SAME(COVERS_TRANSFERS) && SAME(COVERS_COMPUTE) &&
                   SAME(COVERS_STEPS) && SAME(END_UNOBSERVED) && SAME(NOT_SYNCHRONISING) &&
                   SAME(PEER_IS_LOCAL) && SAME(SPACE_GROUP) && SAME(SPACE_FUNCTION) &&
                   SAME(SPACE_PAIR) && SAME(ORIGIN_FRAMEWORK) && SAME(UNNUMBERED) &&
                   SAME(NOT_STARTED) && SAME(UNTIMED),
               "the ring's values are copied into the model as they are");

int64_t cw_reader_time(const cw_ring_reader *reader, int64_t ring_ns)
{
    return ring_ns == CW_RING_NULL ? CW_NULL : cw_sum(ring_ns, reader->anchor_ns);
}

bool cw_reader_copy(cw_ring_slot *slot, uint64_t stamp, cw_ring_record *record)
{
    /* Acquire on each: no word is read before the first look at the stamp or after the second. */
    if (atomic_load_explicit(&slot->stamp, memory_order_acquire) != stamp)
        return false;
    uint64_t words[CW_RING_RECORD_WORDS];
    for (size_t i = 0; i < CW_RING_RECORD_WORDS; i++)
        words[i] = atomic_load_explicit(&slot->words[i], memory_order_acquire);
#define UNPACK(field, word, shift)                                                                 \
    record->field = (__typeof__(record->field))(words[word] >> (shift));
    CW_RING_FIELDS(UNPACK)
    return atomic_load_explicit(&slot->stamp, memory_order_relaxed) == stamp;
}

bool cw_reader_keep_if_valid(cw_records *records, cw_kind kind)
{
    if (!cw_record_fault(kind, cw_records_at(records, kind, records->of[kind].count - 1)))
        return true;
    records->of[kind].count--;
    return false;
}

static cw_symbol name_of(cw_ring_reader *reader, uint16_t index, cw_records *records)
{
    return index < CW_RING_NAMES ? cw_reader_symbol(reader, &reader->names[index], records)
                                 : CW_NULL;
}

static cw_record *add_op(cw_ring_reader *reader, const cw_ring_record *from, cw_known_group *group,
                         cw_records *records)
{
    cw_op *op = cw_records_add(records, CW_OP);
    op->rank = group->rank;
    op->end_ns = cw_reader_time(reader, from->end_ns);
    op->group = cw_reader_symbol(reader, &group->id, records);
    op->seq = from->seq;
    op->type = name_of(reader, from->type, records);
    op->peer = from->peer < 0 ? CW_NULL : from->peer;
    op->space = from->space;
    op->step = from->step;
    op->bytes = from->bytes;
    op->flags = from->flags ? from->flags : CW_NULL;
    op->order = from->order;
    /* A device's times are mapped to the host's clock, and may come out a little early. */
    if (from->enqueue_ns != CW_RING_NULL)
        op->enqueue_ns = cw_reader_time(reader, cw_min(from->enqueue_ns, from->start_ns));
    op->blocked_ns = from->blocked_ns;
    op->outside_ns = from->outside_ns;
    op->count = from->count;
    op->stream = from->stream;
    op->dtype = name_of(reader, from->dtype, records);
    op->algorithm = name_of(reader, from->algorithm, records);
    op->name = name_of(reader, from->name, records);
    return (cw_record *)op;
}

static cw_record *add_task(cw_ring_reader *reader, const cw_ring_record *from,
                           cw_known_group *group, cw_records *records)
{
    cw_task *task = cw_records_add(records, CW_TASK);
    int64_t flags =
        (from->flags & CW_PEER_IS_LOCAL) | (from->kind == CW_RING_TRANSFER ? 0 : CW_TOTAL);
    task->rank = cw_or(from->order, group->rank);
    task->end_ns = cw_reader_time(reader, from->end_ns);
    task->group = cw_reader_symbol(reader, &group->id, records);
    task->seq = from->seq;
    task->type = name_of(reader, from->type, records);
    task->peer = from->peer < 0 ? CW_NULL : from->peer;
    task->kind = from->kind == CW_RING_TOTAL_WAIT ? CW_TASK_WAIT : CW_TASK_TRANSFER;
    task->bytes = from->bytes;
    task->count = from->count;
    task->flags = flags ? flags : CW_NULL;
    task->link = name_of(reader, from->link, records);
    return (cw_record *)task;
}

static cw_record *add_step(const cw_ring_reader *reader, const cw_ring_record *from,
                           cw_records *records)
{
    cw_step *step = cw_records_add(records, CW_STEP);
    step->end_ns = cw_reader_time(reader, from->end_ns);
    step->step = from->step;
    return (cw_record *)step;
}

static cw_record *add_compute(cw_ring_reader *reader, const cw_ring_record *from,
                              cw_records *records)
{
    cw_compute *compute = cw_records_add(records, CW_COMPUTE);
    compute->end_ns = cw_reader_time(reader, from->end_ns);
    compute->step = from->step;
    compute->form = from->kind == CW_RING_WINDOW ? CW_COMPUTE_SAMPLE : CW_NULL;
    compute->stream = from->stream;
    compute->name = name_of(reader, from->name, records);
    return (cw_record *)compute;
}

static cw_kind kind_of(const cw_ring_record *record)
{
    switch (record->kind) {
    case CW_RING_STEP:
        return CW_STEP;
    case CW_RING_OP:
        return CW_OP;
    case CW_RING_TRANSFER:
    case CW_RING_TOTAL_TRANSFER:
    case CW_RING_TOTAL_WAIT:
        return CW_TASK;
    case CW_RING_COMPUTE:
    case CW_RING_WINDOW:
        return CW_COMPUTE;
    default:
        return CW_KIND_COUNT;
    }
}

bool cw_reader_convert(cw_ring_reader *reader, const cw_ring_record *record, int64_t position,
                       cw_records *records)
{
    cw_kind kind = kind_of(record);
    cw_record *added;
    if (kind == CW_OP || kind == CW_TASK) {
        cw_known_group *group = &reader->groups[record->group % CW_RING_GROUPS];
        if (!group->id.text || group->reference != record->group)
            return false;
        added = (kind == CW_OP ? add_op : add_task)(reader, record, group, records);
        added->origin = group->origin;
    } else if (kind == CW_STEP || kind == CW_COMPUTE) {
        if (record->rank >= CW_RING_RANKS || !reader->ranks[record->rank].version)
            return false;
        added = kind == CW_STEP ? add_step(reader, record, records)
                                : add_compute(reader, record, records);
        added->rank = reader->ranks[record->rank].definition.rank;
    } else {
        return false;
    }
    added->position = position;
    added->start_ns = cw_reader_time(reader, record->start_ns);
    if (!cw_reader_keep_if_valid(records, kind))
        return false;
    reader->notes.latest_ns =
        cw_max(reader->notes.latest_ns, cw_max(record->start_ns, record->end_ns));
    return true;
}
