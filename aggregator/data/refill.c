#include "aggregator/data/refill.h"

#include "aggregator/analysis/order.h"
#include "aggregator/data/chunks.h"
#include "common/memory.h"

enum {
    /* Over all ranks; about 50 MB. A denser window is read again for the rest. */
    WAITING_CALLS = 1 << 19,
    LEAST_QUOTA = 256,
};

typedef struct {
    cw_queues *queues;
    const cw_catalog *catalog;
    int64_t band, slice;
    uint32_t ranks; /* Those that still take more. */
    size_t quota;   /* Of calls for each. */
} filling;

static const cw_kind fed_kinds[] = {CW_OP, CW_STEP, CW_COMPUTE, CW_TASK};

static int64_t base_of(const cw_catalog *catalog, const cw_queue *queue)
{
    return ((const cw_rank *)cw_map_find(&catalog->ranks, &queue->rank))->base_ns;
}

/* Never one that is only kept for an incident: what follows it is gone. */
static int64_t next_slice(const cw_dataset *dataset, const cw_queue *queue)
{
    int64_t first = cw_max(dataset->holding.is.raw_from, dataset->holding.is.judged_from);
    if (queue->loaded_ns == CW_NULL)
        return first;
    return queue->loaded_ns == CW_FOREVER
               ? INT64_MAX
               : cw_max(first,
                        cw_slice_of(queue->loaded_ns + 1, base_of(&dataset->catalog, queue)));
}

static cw_queue *queue_at(const filling *f, int64_t place)
{
    return cw_map_find(&f->queues->of_rank, &(int64_t){f->band * CW_BAND_RANKS + place});
}

/* Where the quota runs out, or CW_NULL. */
static int64_t find_limit(const filling *f, const cw_queue *queue, const cw_array *ops)
{
    size_t taken = cw_queue_length(queue, CW_FED_CALLS);
    CW_EACH (cw_record *const, op, ops) {
        if ((*op)->start_ns > queue->loaded_ns && ++taken > f->quota)
            return (*op)->start_ns;
    }
    return CW_NULL;
}

static void fill_rank(filling *f, int64_t place, int64_t until_ns, const cw_ordered *ordered,
                      const cw_symbols *symbols)
{
    cw_queue *queue = queue_at(f, place);
    int64_t limit_ns = find_limit(f, queue, &ordered[0].of_rank[place]);
    if (limit_ns != CW_NULL)
        f->ranks &= ~(UINT32_C(1) << place);
    else if (until_ns != CW_NULL)
        limit_ns = until_ns - 1;
    else
        limit_ns = base_of(f->catalog, queue) + (f->slice + 1) * (INT64_C(1) << CW_SLICE_BITS) - 1;
    for (size_t kind = 0; kind < CW_COUNT(fed_kinds); kind++) {
        CW_EACH (cw_record *const, record, &ordered[kind].of_rank[place]) {
            if ((*record)->start_ns > queue->loaded_ns && (*record)->start_ns <= limit_ns)
                cw_queues_add(f->queues, queue, fed_kinds[kind], *record, symbols);
        }
    }
    queue->loaded_ns = cw_max(queue->loaded_ns, limit_ns);
}

static cw_error *fill(void *context, cw_window_part part, cw_records *records)
{
    filling *f = context;
    cw_ordered ordered[CW_COUNT(fed_kinds)] = {0};
    for (size_t kind = 0; kind < CW_COUNT(fed_kinds) && part.ranks & f->ranks; kind++)
        cw_order_records(records, fed_kinds[kind], f->catalog, &ordered[kind]);
    for (int64_t place = 0; place < CW_BAND_RANKS; place++) {
        if ((part.ranks & f->ranks) >> place & 1)
            fill_rank(f, place, part.until_ns, ordered, &records->symbols);
    }
    for (size_t kind = 0; kind < CW_COUNT(fed_kinds); kind++)
        cw_ordered_free(&ordered[kind]);
    return NULL;
}

/* The band's other ranks that need this window next are filled too, as it is decoded anyway. */
static cw_error *load(cw_queues *queues, cw_queue *queue)
{
    cw_dataset *dataset = queues->source;
    filling f = {queues, &dataset->catalog, cw_band_of(queue->rank), CW_NULL};
    int64_t from = next_slice(dataset, queue);
    cw_key row = CW_KEY(CW_KEY_CHUNK, dataset->attempt, f.band);
    CW_TRY(cw_read_first(dataset->reader, cw_keys_between(row, 2, from, INT64_MAX), cw_note_slice,
                         &f.slice));
    if (f.slice == CW_NULL || base_of(f.catalog, queue) == CW_NULL) {
        queue->loaded_ns = CW_FOREVER;
        return NULL;
    }
    f.quota = (size_t)cw_max(LEAST_QUOTA, WAITING_CALLS / (int64_t)queues->of_rank.items.count) +
              2 * cw_queue_length(queue, CW_FED_CALLS);
    for (int64_t place = 0; place < CW_BAND_RANKS; place++) {
        const cw_queue *other = queue_at(&f, place);
        if (!other || base_of(f.catalog, other) == CW_NULL)
            continue;
        int64_t next = next_slice(dataset, other);
        if (next >= from && next <= f.slice && cw_queue_length(other, CW_FED_CALLS) < f.quota)
            f.ranks |= UINT32_C(1) << place;
    }
    return cw_chunks_read(dataset, f.band, f.slice, f.ranks, fill, &f);
}

void cw_queues_refill_from(cw_queues *queues, cw_dataset *dataset)
{
    queues->load = load;
    queues->source = dataset;
}
