/* Reading the queue of finished records. */
#include "agent/collectors/reader/internal.h"

enum {
    RELEASE_EVERY = 4096 /* Positions, which take half a megabyte. */
};

void cw_reader_take_head(cw_ring_reader *reader)
{
    uint64_t head = atomic_load(&reader->file->head);
    uint64_t furthest = reader->tail + reader->identity.capacity;
    if (!reader->dead && head > reader->head)
        reader->head = head < furthest ? head : furthest;
}

void cw_reader_begin(cw_ring_reader *reader)
{
    reader->call++;
    cw_mapping_enter(&reader->mapping);
    cw_reader_take_head(reader);
    cw_reader_take_definitions(reader);
}

void cw_reader_end(cw_ring_reader *reader)
{
    reader->file->notes = reader->notes;
    cw_mapping_leave();
}

/* False if the position must be left for later. */
static bool read_one(cw_ring_reader *reader, uint64_t position, cw_records *records)
{
    cw_ring_slot *slot = &reader->file->slots[position & (reader->identity.capacity - 1)];
    cw_ring_record record;
    uint64_t *lost = NULL;
    if (!cw_reader_copy(slot, position + 1, &record)) {
        if (!reader->dead)
            return false;
        lost = &reader->notes.unfinished;
    } else if (!cw_reader_convert(reader, &record, (int64_t)position, records)) {
        /* It may only lack the definition that was being changed. */
        if (reader->changing && !reader->dead)
            return false;
        lost = &reader->notes.invalid;
    }
    if (position >= reader->notes.judged_to) {
        reader->notes.judged_to = position + 1;
        if (lost)
            ++*lost;
    }
    return true;
}

cw_ring_range cw_ring_reader_read(cw_ring_reader *reader, uint64_t position, size_t limit,
                                  cw_records *records)
{
    uint64_t first = position > reader->tail ? position : reader->tail;
    cw_ring_range range = {first, first};
    cw_reader_begin(reader);
    while (range.end < reader->head && range.end - first < limit &&
           read_one(reader, range.end, records))
        range.end++;
    cw_reader_end(reader);
    /* Or the whole of every ring would come to count as the agent's memory. */
    if (range.first / RELEASE_EVERY != range.end / RELEASE_EVERY)
        cw_mapping_release(&reader->mapping, sizeof(cw_ring_file),
                           sizeof(cw_ring_file) + reader->identity.capacity * sizeof(cw_ring_slot));
    return range;
}

uint64_t cw_ring_reader_tail(const cw_ring_reader *reader)
{
    return reader->tail;
}

void cw_ring_reader_advance(cw_ring_reader *reader, uint64_t position)
{
    cw_mapping_enter(&reader->mapping);
    cw_reader_take_head(reader);
    if (position > reader->tail)
        reader->tail = position < reader->head ? position : reader->head;
    /* Release: a writer must not fill a slot again while we could still be reading it. */
    atomic_store_explicit(&reader->file->tail, reader->tail, memory_order_release);
    cw_mapping_leave();
}

double cw_ring_reader_fullness(cw_ring_reader *reader)
{
    cw_mapping_enter(&reader->mapping);
    cw_reader_take_head(reader);
    cw_mapping_leave();
    return (double)(reader->head - reader->tail) / (double)reader->identity.capacity;
}
