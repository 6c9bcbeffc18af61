#include "aggregator/data/refill.h"

#include "aggregator/analysis/order.h"
#include "aggregator/data/chunks.h"
#include "common/memory.h"

enum {
    /* Over all ranks; about 50 MB. A denser window is read again for the rest. */
    WAITING_CALLS = 1 << 19,
    LEAST_QUOTA = 256,
    /* The same for new records, of which a round of filing brings several seconds' worth. */
    TOPPED_UP_CALLS = 1 << 21,
    LEAST_TOPPED_UP = 512,
    MOST_OVERLAP = 256, /* Items that a new one may have to pass. Beyond, reading is quicker. */
};

typedef struct {
    cw_queues *queues;
    const cw_catalog *catalog;
    int64_t band, slice;
    uint32_t ranks; /* Those that still take more. */
    size_t quota;   /* Of calls for each. */
    bool is_last;   /* The band has no later window. */
} filling;

static const cw_kind fed_kinds[] = {CW_OP, CW_STEP, CW_COMPUTE, CW_TASK}; /* By cw_fed_kind. */

static int64_t base_of(const cw_catalog *catalog, const cw_queue *queue)
{
    return ((const cw_rank *)cw_map_find(&catalog->ranks, &queue->rank))->base_ns;
}

/* Never one that is only kept for an incident: what follows it is gone. */
static int64_t next_slice(const cw_dataset *dataset, const cw_queue *queue)
{
    const cw_catalog *catalog = &dataset->catalog;
    int64_t first = cw_max(dataset->holding.is.raw_from, dataset->holding.is.judged_from);
    if (queue->loaded_ns == CW_NULL)
        return first;
    return queue->loaded_ns == CW_FOREVER
               ? INT64_MAX
               : cw_max(first, cw_slice_of(catalog, queue->loaded_ns + 1, base_of(catalog, queue)));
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
    cw_queue_compact(queue);
    int64_t limit_ns = find_limit(f, queue, &ordered[0].of_rank[place]);
    if (limit_ns != CW_NULL)
        f->ranks &= ~(UINT32_C(1) << place);
    else if (until_ns != CW_NULL)
        limit_ns = until_ns - 1;
    else if (f->is_last)
        limit_ns = CW_FOREVER;
    else
        limit_ns = base_of(f->catalog, queue) + (f->slice + 1) * CW_SLICE_NS - 1;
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
    CW_TRY(cw_chunks_next_slice(dataset, f.band, from, &f.slice));
    if (f.slice == CW_NULL || base_of(f.catalog, queue) == CW_NULL) {
        queue->loaded_ns = CW_FOREVER;
        return NULL;
    }
    int64_t later;
    CW_TRY(cw_chunks_next_slice(dataset, f.band, f.slice + 1, &later));
    f.is_last = later == CW_NULL;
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

/* False if the queue cannot take them, or cannot tell how they stand to those that it has. */
static bool top_up(cw_queues *queues, cw_queue *queue, cw_fed_kind kind, const cw_array *records,
                   const cw_symbols *symbols)
{
    size_t had = cw_queue_length(queue, kind);
    int64_t share = TOPPED_UP_CALLS / (int64_t)queues->of_rank.items.count;
    int64_t first_ns = (*CW_AT(records, cw_record *, 0))->start_ns, newest_ns = queue->newest_ns;
    const cw_interval *far =
        had > MOST_OVERLAP ? cw_queue_at(queue, kind, had - MOST_OVERLAP) : NULL;
    if (had > (size_t)cw_max(LEAST_TOPPED_UP, share) + 2 * queue->last_calls ||
        (far && far->start_ns >= first_ns))
        return false;
    CW_EACH (cw_record *const, record, records) {
        if ((*record)->start_ns <= queue->loaded_ns)
            cw_queues_add(queues, queue, fed_kinds[kind], *record, symbols);
    }
    /* An operation that made no call may be a better report of one that did. */
    if (kind == CW_FED_CALLS && first_ns <= newest_ns && first_ns <= queue->passed_ns)
        return false;
    return cw_queue_merge(queue, kind, had);
}

void cw_queues_top_up(cw_queues *queues, int64_t band, int64_t slice, const cw_records *records,
                      const cw_symbols *symbols)
{
    const cw_dataset *dataset = queues->source;
    if (slice < dataset->holding.is.judged_from)
        return;
    cw_ordered ordered = {0};
    for (cw_fed_kind kind = 0; kind < CW_FED_KINDS; kind++) {
        if (!records->of[fed_kinds[kind]].count)
            continue;
        cw_order_records(records, fed_kinds[kind], &dataset->catalog, &ordered);
        for (int64_t place = 0; place < CW_BAND_RANKS; place++) {
            const cw_array *own = &ordered.of_rank[place];
            int64_t rank = band * CW_BAND_RANKS + place;
            cw_queue *queue = own->count ? cw_map_find(&queues->of_rank, &rank) : NULL;
            int64_t first_ns = queue ? (*CW_AT(own, cw_record *, 0))->start_ns : CW_NULL;
            if (!queue || first_ns > queue->loaded_ns || first_ns <= queue->skipped_ns)
                continue;
            cw_queue_compact(queue);
            if (!top_up(queues, queue, kind, own, symbols))
                cw_queue_rewind(queue, first_ns - 1);
        }
    }
    cw_ordered_free(&ordered);
}
