#include "aggregator/data/dataset.h"

#include "aggregator/analysis/grid.h"

static cw_error *add_page(void *catalog, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    return cw_catalog_decode_page(catalog, value, size);
}

static cw_error *init(cw_dataset *dataset, cw_reader *reader, int64_t attempt,
                      cw_counters *counters)
{
    *dataset = (cw_dataset){reader, counters, attempt};
    cw_catalog_init(&dataset->catalog);
    cw_match_cache_init(&dataset->matches, reader, attempt);
    dataset->shortfall.widened = dataset->shortfall.omitted = cw_no_bounds;
    cw_holding_init(&dataset->holding);
    return cw_holding_load(reader, attempt, &dataset->holding);
}

static cw_error *add_tables(cw_dataset *dataset, int64_t first, int64_t last)
{
    return cw_scan(dataset->reader,
                   cw_keys_between(CW_KEY(CW_KEY_CATALOG, dataset->attempt), 1, first, last),
                   add_page, &dataset->catalog);
}

cw_error *cw_dataset_open(cw_dataset *dataset, cw_reader *reader, int64_t attempt,
                          cw_counters *counters)
{
    CW_TRY(init(dataset, reader, attempt, counters));
    CW_TRY(add_tables(dataset, 0, CW_ROUTE_TABLE - 1));
    cw_catalog_index(&dataset->catalog);
    return NULL;
}

cw_error *cw_dataset_open_ranks(cw_dataset *dataset, cw_reader *reader, int64_t attempt,
                                cw_counters *counters)
{
    CW_TRY(init(dataset, reader, attempt, counters));
    CW_TRY(add_tables(dataset, 0, CW_MEMBERSHIP_TABLE - 1));
    CW_TRY(add_tables(dataset, CW_MEMBERSHIP_TABLE + 1, CW_ROUTE_TABLE - 1));
    cw_catalog_index(&dataset->catalog);
    return NULL;
}

cw_error *cw_dataset_load_routes(cw_dataset *dataset)
{
    if (dataset->catalog.routes.items.count)
        return NULL;
    CW_TRY(add_tables(dataset, CW_ROUTE_TABLE, CW_ROUTE_TABLE));
    cw_map_reindex(&dataset->catalog.routes);
    return NULL;
}

void cw_dataset_close(cw_dataset *dataset)
{
    cw_catalog_free(&dataset->catalog);
    cw_match_cache_free(&dataset->matches);
    cw_holding_free(&dataset->holding);
}

typedef struct {
    int64_t attempt;
    cw_write *write;
} page_writer;

static void put_page(void *context, int64_t table, int64_t page, const cw_array *block)
{
    page_writer *writer = context;
    cw_write_put(writer->write, CW_KEY(CW_KEY_CATALOG, writer->attempt, table, page), block);
}

void cw_dataset_put_changes(cw_dataset *dataset, cw_write *write)
{
    cw_catalog_encode_changes(&dataset->catalog, put_page, &(page_writer){dataset->attempt, write});
    dataset->matches.ranks = dataset->catalog.ranks.items.count;
    dataset->holding.is.match_bytes += cw_match_cache_put_changes(&dataset->matches, write);
    cw_holding_put(&dataset->holding, dataset->attempt, write);
}

void cw_dataset_list_bands(const cw_dataset *dataset, int64_t rank, cw_array *bands)
{
    cw_map found = CW_MAP(int64_t, 1);
    CW_EACH (const cw_rank, known, &dataset->catalog.ranks.items) {
        if (rank == CW_NULL || rank == known->rank)
            cw_map_insert(&found, &(int64_t){cw_band_of(known->rank)}, NULL);
    }
    cw_map_sort(&found);
    CW_EACH (const int64_t, band, &found.items)
        *CW_PUSH(bands, int64_t) = *band;
    cw_map_free(&found);
}
