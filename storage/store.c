#include "storage/store.h"

#include <stdlib.h>

#include "common/memory.h"
#include "storage/database.h"

struct cw_reader {
    cw_store *store;
    const rocksdb_snapshot_t *snapshot; /* NULL for a live reader. */
    rocksdb_readoptions_t *options;
    cw_check_fn *check; /* May be NULL. */
    void *context;
    cw_relay_fn *read; /* If set, it has no store. */
    void *relay;
};

struct cw_write {
    cw_store *store;
    int64_t opening; /* Of the store, when this was made or last committed. */
    rocksdb_writebatch_t *batch;
    rocksdb_writeoptions_t *options;
};

/* For callers that have no error to return. */
static bool has_entered(cw_store *store)
{
    cw_error *error = cw_store_enter(store);
    bool is_in = !error;
    cw_error_free(error);
    return is_in;
}

uint64_t cw_store_size(cw_store *store, cw_family family)
{
    if (!has_entered(store))
        return 0;
    uint64_t files = 0, memory = 0;
    rocksdb_property_int_cf(store->db, store->families[family], "rocksdb.live-sst-files-size",
                            &files);
    rocksdb_property_int_cf(store->db, store->families[family], "rocksdb.cur-size-all-mem-tables",
                            &memory);
    cw_store_leave(store);
    return files + memory;
}

uint64_t cw_store_memory(cw_store *store)
{
    if (!has_entered(store))
        return 0;
    uint64_t total = 0; /* The families share one cache. */
    rocksdb_property_int(store->db, "rocksdb.block-cache-usage", &total);
    for (int family = 0; family < CW_FAMILY_COUNT; family++) {
        uint64_t buffers = 0;
        rocksdb_property_int_cf(store->db, store->families[family], "rocksdb.size-all-mem-tables",
                                &buffers);
        total += buffers;
    }
    cw_store_leave(store);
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
    return new_reader(store, has_entered(store) ? rocksdb_create_snapshot(store->db) : NULL);
}

cw_reader *cw_reader_of(cw_relay_fn *read, void *relay)
{
    cw_reader *reader = new_reader(NULL, NULL);
    reader->read = read;
    reader->relay = relay;
    return reader;
}

void cw_reader_set_check(cw_reader *reader, cw_check_fn *check, void *context)
{
    reader->check = check;
    reader->context = context;
}

static cw_error *may_read(const cw_reader *reader)
{
    if (reader->snapshot && reader->store->evicts)
        return cw_error_new(CW_UNAVAILABLE,
                            "the store is recovering from a failed write: ask again");
    return reader->check ? reader->check(reader->context) : NULL;
}

void cw_reader_free(cw_reader *reader)
{
    if (!reader)
        return;
    rocksdb_readoptions_destroy(reader->options);
    if (reader->snapshot) {
        rocksdb_release_snapshot(reader->store->db, reader->snapshot);
        cw_store_leave(reader->store);
    }
    free(reader);
}

static rocksdb_column_family_handle_t *family_of(const cw_store *store, const cw_key *key)
{
    return store->families[cw_key_family(key->table)];
}

cw_error *cw_read(cw_reader *reader, cw_key key, cw_entry_fn *visit, void *context)
{
    cw_store *store = reader->store;
    CW_TRY(may_read(reader));
    if (reader->read)
        return reader->read(reader->relay, (cw_key_range){key, key}, CW_SCOPE_FIRST, visit,
                            context);
    CW_TRY(cw_store_enter(store));
    char bytes[CW_MAX_KEY_SIZE], *message = NULL;
    rocksdb_pinnableslice_t *found =
        rocksdb_get_pinned_cf(store->db, reader->options, family_of(store, &key), bytes,
                              cw_key_encode(&key, bytes), &message);
    cw_error *error = cw_store_error(store, "read", message);
    if (found) {
        size_t size;
        const char *value = rocksdb_pinnableslice_value(found, &size);
        error = visit(context, &key, value, size);
        rocksdb_pinnableslice_destroy(found);
    }
    cw_store_leave(store);
    return error;
}

static cw_error *visit_current(const cw_reader *reader, rocksdb_iterator_t *iterator,
                               cw_key_table table, cw_entry_fn *visit, void *context)
{
    CW_TRY(may_read(reader));
    size_t key_size, size;
    const char *bytes = rocksdb_iter_key(iterator, &key_size);
    const char *value = rocksdb_iter_value(iterator, &size);
    cw_key key;
    if (!cw_key_decode(table, bytes, key_size, &key))
        return cw_error_new(CW_FAILED, "the store in %s holds a malformed key",
                            reader->store->folder);
    return visit(context, &key, value, size);
}

cw_error *cw_read_scope(cw_reader *reader, cw_key_range range, cw_scope scope, cw_entry_fn *visit,
                        void *context)
{
    CW_TRY(may_read(reader));
    if (reader->read)
        return reader->read(reader->relay, range, scope, visit, context);
    CW_TRY(cw_store_enter(reader->store));
    /* The upper bound is exclusive: the last key and a zero byte is the next possible key. */
    char lower[CW_MAX_KEY_SIZE], upper[CW_MAX_KEY_SIZE + 1] = "";
    size_t size = cw_key_encode(&range.first, lower);
    cw_key_encode(&range.last, upper);
    rocksdb_readoptions_t *options = read_options(reader);
    rocksdb_readoptions_set_iterate_lower_bound(options, lower, size);
    rocksdb_readoptions_set_iterate_upper_bound(options, upper, size + 1);
    rocksdb_readoptions_set_fill_cache(options, !cw_key_table_is_swept(range.first.table));
    rocksdb_iterator_t *iterator = rocksdb_create_iterator_cf(
        reader->store->db, options, family_of(reader->store, &range.first));
    if (scope == CW_SCOPE_LAST)
        rocksdb_iter_seek_for_prev(iterator, upper, size);
    else
        rocksdb_iter_seek(iterator, lower, size);

    cw_error *error = NULL;
    for (; rocksdb_iter_valid(iterator); rocksdb_iter_next(iterator)) {
        error = visit_current(reader, iterator, range.first.table, visit, context);
        if (error || scope != CW_SCOPE_ALL)
            break;
    }
    if (!error) {
        char *message = NULL;
        rocksdb_iter_get_error(iterator, &message);
        error = cw_store_error(reader->store, "read", message);
    }
    rocksdb_iter_destroy(iterator);
    rocksdb_readoptions_destroy(options);
    cw_store_leave(reader->store);
    return error;
}

cw_error *cw_scan(cw_reader *reader, cw_key_range range, cw_entry_fn *visit, void *context)
{
    return cw_read_scope(reader, range, CW_SCOPE_ALL, visit, context);
}

cw_error *cw_read_first(cw_reader *reader, cw_key_range range, cw_entry_fn *visit, void *context)
{
    return cw_read_scope(reader, range, CW_SCOPE_FIRST, visit, context);
}

cw_error *cw_read_last(cw_reader *reader, cw_key_range range, cw_entry_fn *visit, void *context)
{
    return cw_read_scope(reader, range, CW_SCOPE_LAST, visit, context);
}

cw_write *cw_write_new(cw_store *store)
{
    cw_write *write = cw_alloc(sizeof *write);
    *write = (cw_write){store, store->openings, rocksdb_writebatch_create(),
                        rocksdb_writeoptions_create()};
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
    if (!has_entered(write->store))
        return;
    char bytes[CW_MAX_KEY_SIZE];
    size_t size = value ? value->count : 0;
    rocksdb_writebatch_put_cf(write->batch, family_of(write->store, &key), bytes,
                              cw_key_encode(&key, bytes), size ? value->items : "", size);
    cw_store_leave(write->store);
}

void cw_write_delete(cw_write *write, cw_key key)
{
    if (!has_entered(write->store))
        return;
    char bytes[CW_MAX_KEY_SIZE];
    rocksdb_writebatch_delete_cf(write->batch, family_of(write->store, &key), bytes,
                                 cw_key_encode(&key, bytes));
    cw_store_leave(write->store);
}

void cw_write_delete_range(cw_write *write, cw_key_range range)
{
    if (!has_entered(write->store))
        return;
    /* The end is exclusive, as in cw_read_scope(). */
    char first[CW_MAX_KEY_SIZE], end[CW_MAX_KEY_SIZE + 1] = "";
    size_t size = cw_key_encode(&range.first, first);
    cw_key_encode(&range.last, end);
    rocksdb_writebatch_delete_range_cf(write->batch, family_of(write->store, &range.first), first,
                                       size, end, size + 1);
    cw_store_leave(write->store);
}

size_t cw_write_size(const cw_write *write)
{
    size_t size;
    rocksdb_writebatch_data(write->batch, &size);
    return size;
}

bool cw_write_is_stale(const cw_write *write)
{
    return write->opening != write->store->openings;
}

static cw_error *apply(cw_write *write, bool sync)
{
    cw_store *store = write->store;
    if (cw_write_is_stale(write))
        return cw_error_new(CW_UNAVAILABLE, "the store in %s has been opened again", store->folder);
    if (!rocksdb_writebatch_count(write->batch))
        return NULL;
    CW_TRY(cw_store_failure(store));
    char *message = NULL;
    rocksdb_write(store->db, write->options, write->batch, &message);
    /* As a part of the write, the sync would hold up other threads' writes until the disk is done.
     */
    if (sync && !message)
        rocksdb_flush_wal(store->db, true, &message);
    cw_error *error = cw_store_error(store, "write to", message);
    if (error)
        cw_store_fail(store, error);
    return error;
}

cw_error *cw_write_commit(cw_write *write, bool sync)
{
    cw_error *error = cw_store_enter(write->store);
    if (!error) {
        error = apply(write, sync);
        write->opening = write->store->openings;
        cw_store_leave(write->store);
    }
    rocksdb_writebatch_clear(write->batch);
    return error;
}
