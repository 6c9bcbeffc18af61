#include "aggregator/data/export.h"

#include "aggregator/analysis/order.h"
#include "aggregator/data/chunks.h"
#include "aggregator/data/counter_history.h"
#include "aggregator/data/status.h"

enum {
    BLOCK_ROWS = 8192,
    BLOCK_BYTES = 2 << 20,
};

typedef struct {
    cw_dataset *dataset;
    cw_error *(*emit)(void *context, const void *block, size_t size);
    void *context;
    int64_t last_band, last_slice;
} exporter;

static cw_error *emit_rows(exporter *e, cw_kind kind, const cw_records *records,
                           const cw_symbols *symbols)
{
    cw_array block = {0};
    cw_error *error = NULL;
    size_t rows = BLOCK_ROWS;
    for (size_t done = 0; done < records->of[kind].count && !error;) {
        size_t left = records->of[kind].count - done;
        cw_array part = {cw_records_at(records, kind, done), left < rows ? left : rows};
        block.count = 0;
        cw_block_encode_plainly(&(cw_block_table){cw_kind_schema(kind), &part}, symbols, &block);
        if (block.count > BLOCK_BYTES && part.count > 1) { /* Long texts. */
            rows = part.count / 2;
            continue;
        }
        error = e->emit(e->context, block.items, block.count);
        done += part.count;
    }
    cw_array_free(&block);
    return error;
}

static cw_error *emit_records(exporter *e, const cw_records *records, const cw_symbols *symbols)
{
    for (int kind = 0; kind < CW_KIND_COUNT; kind++)
        CW_TRY(emit_rows(e, kind, records, symbols));
    return NULL;
}

static void add_members(const cw_catalog *catalog, const cw_group *group, cw_records *records)
{
    cw_array members = {0};
    cw_catalog_list_members(catalog, group, &members);
    CW_EACH (const cw_membership, known, &members) {
        cw_member *member = cw_records_add(records, CW_MEMBER);
        member->rank = known->rank;
        member->group = known->group;
        /* The two may come from records that contradict each other. No import would take that. */
        bool is_inside = known->local_rank < cw_or(known->size, CW_MAX_RANKS);
        member->local_rank = is_inside ? known->local_rank : CW_NULL;
        member->size = known->size;
        member->role = known->role;
        member->name = known->name;
        member->revision = known->revision;
    }
    cw_array_free(&members);
}

static cw_error *emit_definitions(exporter *e)
{
    cw_catalog *catalog = &e->dataset->catalog;
    CW_TRY(cw_dataset_load_routes(e->dataset));
    cw_records records = {0};
    cw_map_sort(&catalog->ranks);
    CW_EACH (const cw_rank, rank, &catalog->ranks.items)
        *(cw_process *)cw_records_add(&records, CW_PROCESS) =
            cw_catalog_process(catalog, rank->rank);
    cw_map_sort(&catalog->groups);
    CW_EACH (const cw_group, group, &catalog->groups.items)
        add_members(catalog, group, &records);
    cw_map_sort(&catalog->routes);
    CW_EACH (const cw_route, route, &catalog->routes.items)
        cw_records_copy(&records, CW_ROUTE, route, NULL);
    cw_map_sort(&catalog->losses);
    CW_EACH (const cw_lost, lost, &catalog->losses.items) {
        if (lost->count)
            *(cw_loss *)cw_records_add(&records, CW_LOSS) = (cw_loss){
                CW_NULL, CW_NULL, lost->rank, lost->by_ns, lost->source, lost->reason, lost->count};
    }
    int64_t expired = e->dataset->holding.is.expired_records;
    if (expired) {
        cw_symbol reason = cw_symbols_add(&catalog->symbols, CW_EXPIRED_REASON);
        int64_t rank = CW_AT(&catalog->ranks.items, cw_rank, 0)->rank;
        *(cw_loss *)cw_records_add(&records, CW_LOSS) =
            (cw_loss){CW_NULL, CW_NULL, rank, CW_NULL, 0, reason, expired};
    }
    cw_error *error = emit_records(e, &records, &catalog->symbols);
    cw_records_free(&records);
    return error;
}

static cw_error *emit_part(void *context, cw_window_part part, cw_records *records)
{
    (void)part;
    exporter *e = context;
    cw_ordered ordered = {0};
    cw_records canonical = {0};
    for (int kind = 0; kind < CW_KIND_COUNT; kind++) {
        cw_order_records(records, kind, &e->dataset->catalog, &ordered);
        for (size_t i = 0; i < CW_BAND_RANKS; i++) {
            CW_EACH (cw_record *, record, &ordered.of_rank[i])
                cw_records_copy(&canonical, kind, *record, NULL);
        }
    }
    cw_error *error = emit_records(e, &canonical, &records->symbols);
    cw_records_free(&canonical);
    cw_ordered_free(&ordered);
    return error;
}

static cw_error *emit_window(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)value, (void)size;
    exporter *e = context;
    if (key->part[1] == e->last_slice && key->part[2] == e->last_band)
        return NULL; /* Another chunk of the window just done. */
    e->last_slice = key->part[1];
    e->last_band = key->part[2];
    return cw_chunks_read(e->dataset, e->last_band, e->last_slice, CW_ALL_RANKS, emit_part, e);
}

static cw_error *emit_snapshot(void *context, const cw_snapshot *snapshot)
{
    return emit_records(context, &snapshot->records, &snapshot->records.symbols);
}

static cw_error *emit_counters(void *context, const cw_records *records)
{
    return emit_records(context, records, &records->symbols);
}

cw_error *cw_export(cw_dataset *dataset,
                    cw_error *(*emit)(void *context, const void *block, size_t size), void *context)
{
    exporter e = {dataset, emit, context, CW_NULL, CW_NULL};
    CW_TRY(emit_definitions(&e));
    CW_TRY(cw_scan(dataset->reader, cw_keys_under(CW_KEY(CW_KEY_CHUNK, dataset->attempt), 1),
                   emit_window, &e));
    CW_TRY(cw_counters_export(dataset, emit_counters, &e));
    return cw_status_scan(dataset, emit_snapshot, &e);
}
