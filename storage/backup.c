#include "storage/backup.h"

#include <stdlib.h>

#include "common/memory.h"
#include "storage/database.h"
#include "storage/folder.h"
#include "storage/swap.h"

enum {
    BATCH_SIZE = 4 << 20
};

_Static_assert(CW_STORE_FORMAT == 1, "a restored store must be marked with its backup's format");

struct cw_restore {
    char *folder, *draft;
    uint32_t shard;
    cw_archive_reader *reader;
    bool has_begun; /* The draft exists, and is ours to remove. */
    cw_store *store;
    rocksdb_writebatch_t *batch;
};

static cw_error *write_family(cw_store *store, cw_family family, rocksdb_iterator_t *iterator,
                              cw_archive_writer *writer)
{
    for (rocksdb_iter_seek_to_first(iterator); rocksdb_iter_valid(iterator);
         rocksdb_iter_next(iterator)) {
        if (store->evicts)
            return cw_error_new(CW_UNAVAILABLE, "the store had to be opened again: try once more");
        cw_archive_entry entry = {.family = family};
        entry.key = rocksdb_iter_key(iterator, &entry.key_size);
        entry.value = rocksdb_iter_value(iterator, &entry.value_size);
        CW_TRY(cw_archive_add(writer, &entry));
    }
    char *message = NULL;
    rocksdb_iter_get_error(iterator, &message);
    return cw_store_error(store, "read", message);
}

static cw_error *write_families(cw_store *store, const rocksdb_readoptions_t *options,
                                cw_archive_writer *writer)
{
    for (cw_family family = 0; family < CW_FAMILY_COUNT; family++) {
        rocksdb_iterator_t *iterator =
            rocksdb_create_iterator_cf(store->db, options, store->families[family]);
        cw_error *error = write_family(store, family, iterator, writer);
        rocksdb_iter_destroy(iterator);
        CW_TRY(error);
    }
    return cw_archive_seal(writer);
}

cw_error *cw_backup_write(cw_store *store, cw_archive_origin origin, cw_piece_fn *emit,
                          void *context)
{
    CW_TRY(cw_store_enter(store));
    cw_archive_writer *writer = cw_archive_writer_new(origin, emit, context);
    const rocksdb_snapshot_t *snapshot = rocksdb_create_snapshot(store->db);
    rocksdb_readoptions_t *options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_snapshot(options, snapshot);
    rocksdb_readoptions_set_fill_cache(options, 0); /* It would push out what analysis needs. */
    cw_error *error = write_families(store, options, writer);
    rocksdb_readoptions_destroy(options);
    rocksdb_release_snapshot(store->db, snapshot);
    cw_archive_writer_free(writer);
    cw_store_leave(store);
    return error;
}

static cw_error *begin(cw_restore *restore)
{
    if (restore->has_begun)
        return NULL;
    uint32_t shard = cw_archive_origin_of(restore->reader).shard;
    if (restore->shard != CW_ANY_SHARD && restore->shard != shard)
        return cw_error_new(CW_FAILED, "the backup is of shard %u, and this is shard %u", shard,
                            restore->shard);
    restore->has_begun = true;
    cw_swap_tidy(restore->folder);
    CW_TRY(cw_store_open(restore->draft, &restore->store));
    return cw_store_failure(restore->store);
}

/* Past the write-ahead log, since a draft that is cut short is thrown away. */
static cw_error *write_batch(cw_restore *restore)
{
    char *message = NULL;
    rocksdb_writeoptions_t *options = rocksdb_writeoptions_create();
    rocksdb_writeoptions_disable_WAL(options, 1);
    rocksdb_write(restore->store->db, options, restore->batch, &message);
    rocksdb_writeoptions_destroy(options);
    rocksdb_writebatch_clear(restore->batch);
    return cw_store_error(restore->store, "write to", message);
}

static cw_error *take_entry(void *context, const cw_archive_entry *entry)
{
    cw_restore *restore = context;
    CW_TRY(begin(restore));
    rocksdb_writebatch_put_cf(restore->batch, restore->store->families[entry->family], entry->key,
                              entry->key_size, entry->value, entry->value_size);
    size_t size;
    rocksdb_writebatch_data(restore->batch, &size);
    return size < BATCH_SIZE ? NULL : write_batch(restore);
}

cw_restore *cw_restore_new(const char *folder, uint32_t shard)
{
    cw_restore *restore = cw_alloc(sizeof *restore);
    *restore = (cw_restore){.folder = cw_strdup(folder),
                            .draft = cw_swap_draft(folder),
                            .shard = shard,
                            .reader = cw_archive_reader_new(take_entry, restore),
                            .batch = rocksdb_writebatch_create()};
    return restore;
}

cw_error *cw_restore_feed(cw_restore *restore, const void *bytes, size_t size)
{
    return cw_archive_feed(restore->reader, bytes, size);
}

static cw_error *flush(cw_store *store)
{
    char *message = NULL;
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    rocksdb_flushoptions_set_wait(options, 1);
    for (cw_family family = 0; family < CW_FAMILY_COUNT && !message; family++)
        rocksdb_flush_cf(store->db, options, store->families[family], &message);
    rocksdb_flushoptions_destroy(options);
    return cw_store_error(store, "write to", message);
}

cw_error *cw_restore_commit(cw_restore *restore, cw_archive_facts *facts)
{
    CW_TRY(cw_archive_verify(restore->reader, facts));
    CW_TRY(begin(restore));
    CW_TRY(write_batch(restore));
    CW_TRY(flush(restore->store));
    cw_store_close(restore->store);
    restore->store = NULL;
    return cw_swap_commit(restore->folder);
}

void cw_restore_free(cw_restore *restore)
{
    if (!restore)
        return;
    rocksdb_writebatch_destroy(restore->batch);
    cw_store_close(restore->store);
    if (restore->has_begun)
        cw_swap_tidy(restore->folder);
    cw_archive_reader_free(restore->reader);
    free(restore->draft);
    free(restore->folder);
    free(restore);
}
