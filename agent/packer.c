#include "agent/packer.h"

#include <stdlib.h>
#include <string.h>

#include "proto/block.h"
#include "proto/ingest.pb-c.h"

enum {
    MAX_REQUEST_SIZE = (4 << 20) - 16, /* Leaves room for the id. */
    MAX_RANGES = 4096,
    /* A request this large has repaid its round trip and its share of a disk sync. */
    WORTHWHILE_SIZE = 256 << 10,
    WORTHWHILE_RECORDS = CW_MAX_BATCH_RECORDS / 2,
    /* A block's text must stay below CW_MAX_BLOCK_SIZE however well it compresses. Past this much
     * in the table, a batch is kept so short that the longest text in every field would fit. */
    SAFE_TEXT_SIZE = CW_MAX_BLOCK_SIZE / 2,
    WORDY_BATCH_RECORDS = SAFE_TEXT_SIZE / (8 * CW_MAX_TEXT_SIZE),
};

typedef struct {
    cw_packer *packer;
    Commwatch__V1__Source source;
    uint64_t snapshot;
    size_t max_records;
} packing;

/* A part of a batch. It owns its rows and ranges, and borrows its symbols. */
typedef struct {
    cw_records records;
    cw_array ranges;
} part;

static void pack(packing *p, const cw_records *records, const cw_array *ranges);

static const void *item_at(const cw_array *array, size_t item_size, size_t index)
{
    return (const char *)array->items + index * item_size;
}

static bool is_wordy(const cw_records *records)
{
    const cw_symbols *symbols = &records->symbols;
    const cw_map *texts = &symbols->texts;
    if (cw_records_count(records) <= WORDY_BATCH_RECORDS ||
        texts->items.count <= SAFE_TEXT_SIZE / CW_MAX_TEXT_SIZE)
        return false;
    size_t size = 0;
    for (size_t i = 0; i < texts->items.count; i++) {
        const cw_symbol *symbol = item_at(&texts->items, texts->item_size, i);
        size += strlen(cw_symbols_text(symbols, *symbol));
    }
    return size > SAFE_TEXT_SIZE;
}

static cw_packed *request_with_room(cw_packer *packer, size_t size, size_t record_count)
{
    cw_array *requests = &packer->requests;
    cw_packed *last = requests->count ? CW_AT(requests, cw_packed, requests->count - 1) : NULL;
    if (!last || last->bytes.count + size > MAX_REQUEST_SIZE ||
        last->record_count + record_count > CW_MAX_BATCH_RECORDS) {
        last = CW_PUSH(requests, cw_packed);
        *last = (cw_packed){0};
    }
    last->record_count += record_count;
    return last;
}

/* Serialised messages merge when they are strung together, so a request grows batch by batch. */
static bool append_if_small(packing *p, const cw_records *records, const cw_array *ranges)
{
    cw_array block = {0}, messages = {0}, pointers = {0};
    cw_records_encode_for_transit(records, &block);
    CW_EACH (const cw_uplink_range, range, ranges) {
        Commwatch__V1__Range *message = CW_PUSH(&messages, Commwatch__V1__Range);
        commwatch__v1__range__init(message);
        message->first = range->first;
        message->end = range->end;
    }
    CW_EACH (Commwatch__V1__Range, message, &messages)
        *CW_PUSH(&pointers, Commwatch__V1__Range *) = message;

    Commwatch__V1__Batch batch = COMMWATCH__V1__BATCH__INIT, *batches = &batch;
    batch.source = &p->source;
    batch.ranges = pointers.items;
    batch.n_ranges = pointers.count;
    batch.block = (ProtobufCBinaryData){block.count, block.items};
    batch.snapshot = p->snapshot;
    Commwatch__V1__IngestRequest request = COMMWATCH__V1__INGEST_REQUEST__INIT;
    request.batches = &batches;
    request.n_batches = 1;

    size_t size = commwatch__v1__ingest_request__get_packed_size(&request);
    if (size <= MAX_REQUEST_SIZE) {
        cw_packed *packed = request_with_room(p->packer, size, cw_records_count(records));
        commwatch__v1__ingest_request__pack(&request, cw_array_grow(&packed->bytes, 1, size));
    }
    cw_array_free(&block);
    cw_array_free(&messages);
    cw_array_free(&pointers);
    return size <= MAX_REQUEST_SIZE;
}

/* The lowest and highest position, where CW_NULL is lowest of all. */
static void span_of(const cw_records *records, int64_t *lowest, int64_t *highest)
{
    *lowest = INT64_MAX;
    *highest = CW_NULL;
    for (cw_kind kind = 0; kind < CW_KIND_COUNT; kind++) {
        size_t row_size = cw_row_size(cw_kind_schema(kind));
        for (size_t i = 0; i < records->of[kind].count; i++) {
            const cw_record *record = item_at(&records->of[kind], row_size, i);
            *lowest = record->position < *lowest ? record->position : *lowest;
            *highest = cw_max(*highest, record->position);
        }
    }
}

static void add_range(cw_array *ranges, uint64_t first, uint64_t end)
{
    if (first < end)
        *CW_PUSH(ranges, cw_uplink_range) = (cw_uplink_range){first, end};
}

static void pack_part(packing *p, part *half, const cw_symbols *symbols)
{
    half->records.symbols = *symbols;
    if (cw_records_count(&half->records) || half->ranges.count)
        pack(p, &half->records, &half->ranges);
    half->records.symbols = (cw_symbols){0};
    cw_records_free(&half->records);
    cw_array_free(&half->ranges);
}

/* Packs what lies before `position`, then the rest. */
static void split_at(packing *p, const cw_records *records, const cw_array *ranges,
                     int64_t position)
{
    part halves[2] = {0};
    for (cw_kind kind = 0; kind < CW_KIND_COUNT; kind++) {
        for (size_t i = 0; i < records->of[kind].count; i++) {
            const cw_record *record = cw_records_at(records, kind, i);
            cw_records_copy(&halves[record->position >= position].records, kind, record, NULL);
        }
    }
    uint64_t cut = (uint64_t)cw_max(position, 0);
    CW_EACH (const cw_uplink_range, range, ranges) {
        add_range(&halves[0].ranges, range->first, range->end < cut ? range->end : cut);
        add_range(&halves[1].ranges, range->first > cut ? range->first : cut, range->end);
    }
    pack_part(p, &halves[0], &records->symbols);
    pack_part(p, &halves[1], &records->symbols);
}

/* For records that positions cannot tell apart. The first half goes ahead without its position,
 * which is safe since a record that arrives twice counts once. A snapshot loses that half instead:
 * the kinds that come first are its pending operations, and heartbeats and losses matter more. */
static void split_evenly(packing *p, const cw_records *records, const cw_array *ranges)
{
    part halves[2] = {0};
    size_t index = 0, half = cw_records_count(records) / 2;
    for (cw_kind kind = 0; kind < CW_KIND_COUNT; kind++) {
        for (size_t i = 0; i < records->of[kind].count; i++, index++) {
            const cw_record *record = cw_records_at(records, kind, i);
            if (index >= half)
                cw_records_copy(&halves[1].records, kind, record, NULL);
            else if (!p->snapshot)
                ((cw_record *)cw_records_copy(&halves[0].records, kind, record, NULL))->position =
                    CW_NULL;
        }
    }
    CW_EACH (const cw_uplink_range, range, ranges)
        add_range(&halves[1].ranges, range->first, range->end);
    pack_part(p, &halves[0], &records->symbols);
    pack_part(p, &halves[1], &records->symbols);
}

static void pack(packing *p, const cw_records *records, const cw_array *ranges)
{
    int64_t lowest = CW_NULL, highest = CW_NULL;
    if (ranges->count)
        span_of(records, &lowest, &highest);
    if (ranges->count && lowest == CW_NULL)
        split_at(p, records, ranges, CW_NULL + 1);
    else if (ranges->count > MAX_RANGES)
        split_at(p, records, ranges,
                 (int64_t)CW_AT(ranges, cw_uplink_range, ranges->count / 2)->first);
    else if (cw_records_count(records) <= p->max_records && append_if_small(p, records, ranges))
        return;
    else if (lowest < highest)
        split_at(p, records, ranges, highest - (int64_t)(((uint64_t)highest - lowest) / 2));
    else
        split_evenly(p, records, ranges);
}

static char *clean(const char *text)
{
    return text ? cw_clean_text(text, strlen(text)) : cw_clean_text("", 0);
}

void cw_packer_add(cw_packer *packer, const cw_uplink_batch *batch)
{
    const cw_uplink_source *source = batch->source;
    packing p = {packer, COMMWATCH__V1__SOURCE__INIT, batch->snapshot,
                 is_wordy(batch->records) ? WORDY_BATCH_RECORDS : CW_MAX_BATCH_RECORDS};
    p.source.id = source->id;
    p.source.job = clean(source->job);
    p.source.attempt_token = clean(source->attempt_token);
    p.source.origin = source->origin;
    p.source.incarnation = source->incarnation;
    p.source.rank = source->rank;
    p.source.started_ns = source->started_ns;
    p.source.world_size = source->world_size;

    cw_array ranges = {0};
    for (size_t i = 0; i < batch->range_count; i++)
        add_range(&ranges, batch->ranges[i].first, batch->ranges[i].end);
    pack(&p, batch->records, &ranges);
    cw_array_free(&ranges);
    free(p.source.job);
    free(p.source.attempt_token);
}

bool cw_packed_is_small(const cw_packed *request)
{
    return request->bytes.count < WORTHWHILE_SIZE && request->record_count < WORTHWHILE_RECORDS;
}

bool cw_packer_take(cw_packer *packer, bool even_small, cw_packed *request)
{
    cw_array *requests = &packer->requests;
    cw_packed *first = requests->items;
    if (!requests->count || (!even_small && requests->count == 1 && cw_packed_is_small(first)))
        return false;
    *request = *first;
    cw_array_drop_first(requests, sizeof *first);
    return true;
}

void cw_packer_free(cw_packer *packer)
{
    CW_EACH (cw_packed, request, &packer->requests)
        cw_array_free(&request->bytes);
    cw_array_free(&packer->requests);
}
