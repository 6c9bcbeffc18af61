#include "storage/database.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/number.h"
#include "storage/folder.h"
#include "storage/room.h"

#define MIB ((size_t)1 << 20)
/* How long a reopening waits for queries to end, and then again once their reads fail. */
#define TURN_PATIENCE_NS (2 * CW_SECOND)

enum {
    HEADER_LEVEL = 5,
    ROOM_TO_OPEN = 512 << 10,
};

static const char *const family_names[CW_FAMILY_COUNT] = {
    "default", "log", "raw", "matches", "rollups", "incidents", "checkpoints"};

cw_error *cw_store_error(const cw_store *store, const char *action, char *message)
{
    if (!message)
        return NULL;
    bool is_full = strstr(message, strerror(ENOSPC)) || strstr(message, strerror(EDQUOT));
    cw_error *error = cw_error_new(is_full ? CW_FULL : CW_FAILED, "cannot %s the store in %s: %s",
                                   action, store->folder, message);
    rocksdb_free(message);
    return error;
}

/* The log and the raw chunks hold compressed blocks, and are only ever scanned. */
static bool holds_blocks(cw_family family)
{
    return family == CW_FAMILY_LOG || family == CW_FAMILY_RAW;
}

/* The small chunks of a job that makes few calls repeat each other's names and first rows, which is
 * a third of their bytes. RocksDB stores large ones as they are, since they do not shrink. Only the
 * last level, which holds nine tenths, is worth zstd's time. */
static void set_compression(rocksdb_options_t *options, cw_family family)
{
    enum {
        DEFAULT_WINDOW_BITS = -14,
        ZSTD_LEVEL = 1,
    };
    bool is_packed = holds_blocks(family) || family == CW_FAMILY_CHECKPOINTS;
    rocksdb_options_set_compression(options,
                                    is_packed ? rocksdb_no_compression : rocksdb_lz4_compression);
    if (family == CW_FAMILY_RAW) {
        rocksdb_options_set_bottommost_compression(options, rocksdb_zstd_compression);
        rocksdb_options_set_bottommost_compression_options(options, DEFAULT_WINDOW_BITS, ZSTD_LEVEL,
                                                           0, 0, true);
    }
}

static rocksdb_options_t *family_options(cw_family family, rocksdb_cache_t *cache, int64_t unit)
{
    rocksdb_block_based_table_options_t *table = rocksdb_block_based_options_create();
    rocksdb_block_based_options_set_block_cache(table, cache);
    rocksdb_block_based_options_set_block_size(table, holds_blocks(family) ? 32768 : 8192);
    rocksdb_block_based_options_set_cache_index_and_filter_blocks(table, 1);
    if (!holds_blocks(family))
        rocksdb_block_based_options_set_filter_policy(table,
                                                      rocksdb_filterpolicy_create_bloom_full(10));
    rocksdb_options_t *options = rocksdb_options_create();
    rocksdb_options_set_block_based_table_factory(options, table);
    rocksdb_block_based_options_destroy(table);
    set_compression(options, family);
    /* A snapshot is written again every few seconds, and a scan should leap over its old selves. */
    rocksdb_options_set_max_sequential_skip_in_iterations(options,
                                                          family == CW_FAMILY_METADATA ? 1 : 8);
    rocksdb_options_set_write_buffer_size(options, (holds_blocks(family) ? 16 : 8) * MIB);
    rocksdb_options_set_level_compaction_dynamic_level_bytes(options, 1);
    /* A compaction needs as much room as it reads, which on a small disk must be little. */
    rocksdb_options_set_target_file_size_base(options, (uint64_t)unit / 4);
    rocksdb_options_set_max_bytes_for_level_base(options, (uint64_t)unit);
    rocksdb_options_set_max_compaction_bytes(options, (uint64_t)unit * 2);
    return options;
}

static rocksdb_options_t *database_options(int64_t unit)
{
    /* RocksDB would claim tens of megabytes ahead for each new file, the last of a small disk. */
    rocksdb_options_t *defaults = rocksdb_options_create(), *options = rocksdb_options_create();
    char *message = NULL;
    rocksdb_get_options_from_string(defaults, "allow_fallocate=false", options, &message);
    rocksdb_free(message);
    rocksdb_options_destroy(defaults);
    rocksdb_options_set_create_if_missing(options, 1);
    rocksdb_options_set_create_missing_column_families(options, 1);
    rocksdb_options_set_max_total_wal_size(options, (uint64_t)unit);
    rocksdb_options_set_max_open_files(options, 512);
    rocksdb_options_set_max_file_opening_threads(options, 1);
    rocksdb_options_set_max_manifest_file_size(options, 16 * MIB);
    /* Debian's RocksDB aborts at the first line for its own log after one that was not written. So
     * it writes only the header, when it opens, for which open_for_writing() has found room. */
    rocksdb_options_set_info_log_level(options, HEADER_LEVEL);
    rocksdb_options_set_keep_log_file_num(options, 2);
    rocksdb_options_set_stats_dump_period_sec(options, 0);
    return options;
}

static cw_error *open_database(cw_store *store, bool writable)
{
    int64_t unit = cw_room_unit(cw_room_of(store->folder));
    rocksdb_options_t *options = database_options(unit), *families[CW_FAMILY_COUNT];
    const rocksdb_options_t *const *of_families = (const rocksdb_options_t *const *)families;
    rocksdb_cache_t *cache = rocksdb_cache_create_lru(24 * MIB);
    for (int family = 0; family < CW_FAMILY_COUNT; family++)
        families[family] = family_options(family, cache, unit);
    char *path = cw_format("%s/db", store->folder), *message = NULL;
    cw_store_folder_remove_empty_logs(path);
    if (writable)
        store->db = rocksdb_open_column_families(options, path, CW_FAMILY_COUNT, family_names,
                                                 of_families, store->families, &message);
    else
        store->db =
            rocksdb_open_for_read_only_column_families(options, path, CW_FAMILY_COUNT, family_names,
                                                       of_families, store->families, 0, &message);
    free(path);
    for (int family = 0; family < CW_FAMILY_COUNT; family++)
        rocksdb_options_destroy(families[family]);
    rocksdb_cache_destroy(cache);
    rocksdb_options_destroy(options);
    store->openings++;
    return cw_store_error(store, "open", message);
}

static cw_error *open_for_writing(cw_store *store)
{
    int status = cw_room_probe(store->folder, ROOM_TO_OPEN);
    return status ? cw_error_errno(status, "cannot write to the store in %s", store->folder)
                  : open_database(store, true);
}

static void close_database(cw_store *store)
{
    if (!store->db)
        return;
    for (int family = 0; family < CW_FAMILY_COUNT; family++)
        rocksdb_column_family_handle_destroy(store->families[family]);
    rocksdb_close(store->db);
    store->db = NULL;
}

cw_error *cw_store_open(const char *folder, cw_store **store)
{
    int lock_fd;
    CW_TRY(cw_store_folder_claim(folder, &lock_fd));
    cw_store *opened = cw_alloc(sizeof *opened);
    *opened = (cw_store){.folder = cw_strdup(folder),
                         .lock_fd = lock_fd,
                         .mutex = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER};
    opened->failure = open_for_writing(opened);
    if (opened->failure && opened->failure->code == CW_FULL)
        cw_error_free(open_database(opened, false));
    /* RocksDB syncs its own folder, but not the name of it. */
    cw_error *error = !opened->db ? cw_store_failure(opened)
                      : !opened->failure && fsync(lock_fd) != 0
                          ? cw_error_errno(errno, "cannot sync the folder %s", folder)
                          : NULL;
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
    close_database(store);
    close(store->lock_fd);
    cw_error_free(store->failure);
    free(store->folder);
    free(store);
}

const char *cw_store_folder(const cw_store *store)
{
    return store->folder;
}

cw_error *cw_store_enter(cw_store *store)
{
    pthread_mutex_lock(&store->mutex);
    while (store->has_turn)
        pthread_cond_wait(&store->changed, &store->mutex);
    cw_error *error = store->db ? NULL : cw_error_copy(store->failure);
    store->users += !error;
    pthread_mutex_unlock(&store->mutex);
    return error;
}

void cw_store_leave(cw_store *store)
{
    pthread_mutex_lock(&store->mutex);
    if (--store->users == 0 && store->wants_turn) {
        store->has_turn = true;
        pthread_cond_broadcast(&store->changed);
    }
    pthread_mutex_unlock(&store->mutex);
}

void cw_store_fail(cw_store *store, const cw_error *error)
{
    pthread_mutex_lock(&store->mutex);
    if (!store->failure)
        store->failure = cw_error_copy(error);
    pthread_mutex_unlock(&store->mutex);
}

cw_error *cw_store_failure(cw_store *store)
{
    pthread_mutex_lock(&store->mutex);
    cw_error *error = cw_error_copy(store->failure);
    pthread_mutex_unlock(&store->mutex);
    return error;
}

/* Newcomers are not held up meanwhile, since one may be a nested call of a user. */
static bool take_turn(cw_store *store, bool evicts)
{
    pthread_mutex_lock(&store->mutex);
    store->wants_turn = true;
    store->has_turn = store->users == 0;
    for (int round = 0; round < 1 + evicts && !store->has_turn; round++) {
        store->evicts = round > 0;
        int64_t until_ns = cw_monotonic_ns() + TURN_PATIENCE_NS;
        while (!store->has_turn && cw_cond_wait_until(&store->changed, &store->mutex, until_ns))
            continue;
    }
    store->evicts = false;
    store->wants_turn = false;
    bool has_turn = store->has_turn;
    pthread_mutex_unlock(&store->mutex);
    return has_turn;
}

cw_error *cw_store_reopen(cw_store *store, bool evicts)
{
    if (!take_turn(store, evicts))
        return cw_error_new(CW_UNAVAILABLE, "the store in %s is still being read", store->folder);
    close_database(store);
    cw_error *error = open_for_writing(store);
    if (error)
        cw_error_free(open_database(store, false));
    pthread_mutex_lock(&store->mutex);
    cw_error_free(store->failure);
    store->failure = cw_error_copy(error);
    store->has_turn = false;
    pthread_cond_broadcast(&store->changed);
    pthread_mutex_unlock(&store->mutex);
    return error;
}
