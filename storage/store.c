#include "storage/store.h"

#include <rocksdb/c.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/memory.h"
#include "storage/folder.h"

#define MIB ((size_t)1 << 20)

struct cw_store {
    char *folder;
    int lock_fd;
    rocksdb_t *db;
    rocksdb_column_family_handle_t *families[CW_FAMILY_COUNT];
};

struct cw_reader {
    cw_store *store;
    const rocksdb_snapshot_t *snapshot; /* NULL for a live reader. */
    rocksdb_readoptions_t *options;
};

struct cw_write {
    cw_store *store;
    rocksdb_writebatch_t *batch;
    rocksdb_writeoptions_t *options;
};

static const char *const family_names[CW_FAMILY_COUNT] = {
    "default", "log", "raw", "matches", "rollups", "incidents", "checkpoints"};

/* Takes over RocksDB's message, which is NULL on success. */
static cw_error *failure(const cw_store *store, const char *action, char *message)
{
    if (!message)
        return NULL;
    cw_error *error =
        cw_error_new(CW_FAILED, "cannot %s the store in %s: %s", action, store->folder, message);
    rocksdb_free(message);
    return error;
}

static rocksdb_options_t *family_options(cw_family family, rocksdb_cache_t *cache)
{
    /* The log and the raw chunks hold compressed blocks, and are only ever scanned. */
    bool holds_blocks = family == CW_FAMILY_LOG || family == CW_FAMILY_RAW;
    rocksdb_block_based_table_options_t *table = rocksdb_block_based_options_create();
    rocksdb_block_based_options_set_block_cache(table, cache);
    rocksdb_block_based_options_set_block_size(table, holds_blocks ? 32768 : 8192);
    rocksdb_block_based_options_set_cache_index_and_filter_blocks(table, 1);
    if (!holds_blocks)
        rocksdb_block_based_options_set_filter_policy(table,
                                                      rocksdb_filterpolicy_create_bloom_full(10));
    rocksdb_options_t *options = rocksdb_options_create();
    rocksdb_options_set_block_based_table_factory(options, table);
    rocksdb_block_based_options_destroy(table);
    rocksdb_options_set_compression(options, holds_blocks ? rocksdb_no_compression
                                                          : rocksdb_lz4_compression);
    rocksdb_options_set_write_buffer_size(options, (holds_blocks ? 16 : 8) * MIB);
    rocksdb_options_set_level_compaction_dynamic_level_bytes(options, 1);
    return options;
}

static cw_error *open_database(cw_store *store)
{
    rocksdb_options_t *options = rocksdb_options_create();
    rocksdb_options_set_create_if_missing(options, 1);
    rocksdb_options_set_create_missing_column_families(options, 1);
    rocksdb_options_set_max_total_wal_size(options, 128 * MIB); /* Bounds a restart's replay. */
    rocksdb_options_set_max_open_files(options, 512);
    rocksdb_options_set_max_file_opening_threads(options, 1);
    rocksdb_options_set_info_log_level(options, 2); /* Warnings. */
    rocksdb_options_set_keep_log_file_num(options, 2);
    rocksdb_options_set_stats_dump_period_sec(options, 0);

    rocksdb_cache_t *cache = rocksdb_cache_create_lru(24 * MIB);
    rocksdb_options_t *families[CW_FAMILY_COUNT];
    for (int family = 0; family < CW_FAMILY_COUNT; family++)
        families[family] = family_options(family, cache);
    char *path = cw_format("%s/db", store->folder), *message = NULL;
    cw_store_folder_remove_empty_logs(path);
    store->db = rocksdb_open_column_families(options, path, CW_FAMILY_COUNT, family_names,
                                             (const rocksdb_options_t *const *)families,
                                             store->families, &message);
    free(path);
    for (int family = 0; family < CW_FAMILY_COUNT; family++)
        rocksdb_options_destroy(families[family]);
    rocksdb_cache_destroy(cache);
    rocksdb_options_destroy(options);
    return failure(store, "open", message);
}

cw_error *cw_store_open(const char *folder, cw_store **store)
{
    int lock_fd;
    CW_TRY(cw_store_folder_claim(folder, &lock_fd));
    cw_store *opened = cw_alloc(sizeof *opened);
    *opened = (cw_store){.folder = cw_strdup(folder), .lock_fd = lock_fd};
    cw_error *error = open_database(opened);
    if (error)
        cw_store_close(opened);
    else
        *store = opened;
    return error;
}

void cw_store_close(cw_store *store)
{
    if (!store)
        return;
    if (store->db) {
        for (int family = 0; family < CW_FAMILY_COUNT; family++)
            rocksdb_column_family_handle_destroy(store->families[family]);
        rocksdb_close(store->db);
    }
    close(store->lock_fd);
    free(store->folder);
    free(store);
}

uint64_t cw_store_size(cw_store *store, cw_family family)
{
    uint64_t files = 0, memory = 0;
    rocksdb_property_int_cf(store->db, store->families[family], "rocksdb.live-sst-files-size",
                            &files);
    rocksdb_property_int_cf(store->db, store->families[family], "rocksdb.cur-size-all-mem-tables",
                            &memory);
    return files + memory;
}

uint64_t cw_store_memory(cw_store *store)
{
    uint64_t total = 0; /* The families share one cache. */
    rocksdb_property_int(store->db, "rocksdb.block-cache-usage", &total);
    for (int family = 0; family < CW_FAMILY_COUNT; family++) {
        uint64_t buffers = 0;
        rocksdb_property_int_cf(store->db, store->families[family], "rocksdb.size-all-mem-tables",
                                &buffers);
        total += buffers;
    }
    return total;
}

static rocksdb_readoptions_t *read_options(const cw_reader *reader)
{
    rocksdb_readoptions_t *options = rocksdb_readoptions_create();
    if (reader->snapshot)
        rocksdb_readoptions_set_snapshot(options, reader->snapshot);
    return options;
}

static cw_reader *new_reader(cw_store *store, const rocksdb_snapshot_t *snapshot)
{
    cw_reader *reader = cw_alloc(sizeof *reader);
    *reader = (cw_reader){.store = store, .snapshot = snapshot};
    reader->options = read_options(reader);
    return reader;
}

cw_reader *cw_reader_live(cw_store *store)
{
    return new_reader(store, NULL);
}

cw_reader *cw_reader_snapshot(cw_store *store)
{
    return new_reader(store, rocksdb_create_snapshot(store->db));
}

void cw_reader_free(cw_reader *reader)
{
    if (!reader)
        return;
    rocksdb_readoptions_destroy(reader->options);
    if (reader->snapshot)
        rocksdb_release_snapshot(reader->store->db, reader->snapshot);
    free(reader);
}

static rocksdb_column_family_handle_t *family_of(const cw_store *store, const cw_key *key)
{
    return store->families[cw_key_family(key->table)];
}

cw_error *cw_read(cw_reader *reader, cw_key key, cw_entry_fn *visit, void *context)
{
    cw_store *store = reader->store;
    char bytes[CW_MAX_KEY_SIZE], *message = NULL;
    rocksdb_pinnableslice_t *found =
        rocksdb_get_pinned_cf(store->db, reader->options, family_of(store, &key), bytes,
                              cw_key_encode(&key, bytes), &message);
    if (!found)
        return failure(store, "read", message);
    size_t size;
    const char *value = rocksdb_pinnableslice_value(found, &size);
    cw_error *error = visit(context, &key, value, size);
    rocksdb_pinnableslice_destroy(found);
    return error;
}

typedef enum {
    ALL,
    FIRST,
    LAST
} scan_extent;

static cw_error *visit_current(const cw_reader *reader, rocksdb_iterator_t *iterator,
                               cw_key_table table, cw_entry_fn *visit, void *context)
{
    size_t key_size, size;
    const char *bytes = rocksdb_iter_key(iterator, &key_size);
    const char *value = rocksdb_iter_value(iterator, &size);
    cw_key key;
    if (!cw_key_decode(table, bytes, key_size, &key))
        return cw_error_new(CW_FAILED, "the store in %s holds a malformed key",
                            reader->store->folder);
    return visit(context, &key, value, size);
}

static cw_error *scan(cw_reader *reader, const cw_key_range *range, scan_extent extent,
                      cw_entry_fn *visit, void *context)
{
    /* The upper bound is exclusive: the last key and a zero byte is the next possible key. */
    char lower[CW_MAX_KEY_SIZE], upper[CW_MAX_KEY_SIZE + 1] = "";
    size_t size = cw_key_encode(&range->first, lower);
    cw_key_encode(&range->last, upper);
    rocksdb_readoptions_t *options = read_options(reader);
    rocksdb_readoptions_set_iterate_lower_bound(options, lower, size);
    rocksdb_readoptions_set_iterate_upper_bound(options, upper, size + 1);
    rocksdb_iterator_t *iterator = rocksdb_create_iterator_cf(
        reader->store->db, options, family_of(reader->store, &range->first));
    if (extent == LAST)
        rocksdb_iter_seek_for_prev(iterator, upper, size);
    else
        rocksdb_iter_seek(iterator, lower, size);

    cw_error *error = NULL;
    for (; rocksdb_iter_valid(iterator); rocksdb_iter_next(iterator)) {
        error = visit_current(reader, iterator, range->first.table, visit, context);
        if (error || extent != ALL)
            break;
    }
    if (!error) {
        char *message = NULL;
        rocksdb_iter_get_error(iterator, &message);
        error = failure(reader->store, "read", message);
    }
    rocksdb_iter_destroy(iterator);
    rocksdb_readoptions_destroy(options);
    return error;
}

cw_error *cw_scan(cw_reader *reader, cw_key_range range, cw_entry_fn *visit, void *context)
{
    return scan(reader, &range, ALL, visit, context);
}

cw_error *cw_read_first(cw_reader *reader, cw_key_range range, cw_entry_fn *visit, void *context)
{
    return scan(reader, &range, FIRST, visit, context);
}

cw_error *cw_read_last(cw_reader *reader, cw_key_range range, cw_entry_fn *visit, void *context)
{
    return scan(reader, &range, LAST, visit, context);
}

cw_write *cw_write_new(cw_store *store)
{
    cw_write *write = cw_alloc(sizeof *write);
    *write = (cw_write){store, rocksdb_writebatch_create(), rocksdb_writeoptions_create()};
    return write;
}

void cw_write_free(cw_write *write)
{
    if (!write)
        return;
    rocksdb_writebatch_destroy(write->batch);
    rocksdb_writeoptions_destroy(write->options);
    free(write);
}

void cw_write_put(cw_write *write, cw_key key, const cw_array *value)
{
    char bytes[CW_MAX_KEY_SIZE];
    size_t size = value ? value->count : 0;
    rocksdb_writebatch_put_cf(write->batch, family_of(write->store, &key), bytes,
                              cw_key_encode(&key, bytes), size ? value->items : "", size);
}

void cw_write_delete(cw_write *write, cw_key key)
{
    char bytes[CW_MAX_KEY_SIZE];
    rocksdb_writebatch_delete_cf(write->batch, family_of(write->store, &key), bytes,
                                 cw_key_encode(&key, bytes));
}

cw_error *cw_write_commit(cw_write *write, bool sync)
{
    if (!rocksdb_writebatch_count(write->batch))
        return NULL;
    char *message = NULL;
    rocksdb_writeoptions_set_sync(write->options, sync);
    rocksdb_write(write->store->db, write->options, write->batch, &message);
    rocksdb_writebatch_clear(write->batch);
    return failure(write->store, "write to", message);
}
