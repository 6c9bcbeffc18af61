/* What the store takes on disk, and getting it back. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/memory.h"
#include "storage/database.h"

uint64_t cw_store_file_size(cw_store *store, cw_family family)
{
    uint64_t size = 0;
    cw_error *error = cw_store_enter(store);
    if (!error) {
        rocksdb_property_int_cf(store->db, store->families[family], "rocksdb.live-sst-files-size",
                                &size);
        cw_store_leave(store);
    }
    cw_error_free(error);
    return size;
}

int64_t cw_store_disk_size(const cw_store *store)
{
    char *path = cw_format("%s/db", store->folder);
    DIR *folder = opendir(path);
    free(path);
    if (!folder)
        return 0;
    int64_t size = 0;
    struct stat file;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (fstatat(dirfd(folder), entry->d_name, &file, 0) == 0 && S_ISREG(file.st_mode))
            size += file.st_size;
    }
    closedir(folder);
    return size;
}

cw_error *cw_store_flush(cw_store *store)
{
    CW_TRY(cw_store_failure(store));
    CW_TRY(cw_store_enter(store));
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    char *message = NULL;
    for (int family = 0; family < CW_FAMILY_COUNT && !message; family++)
        rocksdb_flush_cf(store->db, options, store->families[family], &message);
    rocksdb_flushoptions_destroy(options);
    cw_store_leave(store);
    return cw_store_error(store, "flush", message);
}

cw_error *cw_store_compact(cw_store *store, cw_family family, const cw_key_range *range)
{
    CW_TRY(cw_store_failure(store));
    CW_TRY(cw_store_enter(store));
    char first[CW_MAX_KEY_SIZE], last[CW_MAX_KEY_SIZE];
    size_t size = range ? cw_key_encode(&range->first, first) : 0;
    if (range)
        cw_key_encode(&range->last, last);
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
    rocksdb_compactoptions_set_exclusive_manual_compaction(options, 0);
    rocksdb_compact_range_cf_opt(store->db, store->families[family], options, range ? first : NULL,
                                 size, range ? last : NULL, size);
    rocksdb_compactoptions_destroy(options);
    cw_store_leave(store);
    return NULL;
}

void cw_store_cancel_compactions(cw_store *store)
{
    cw_error *error = cw_store_enter(store);
    if (!error) {
        rocksdb_cancel_all_background_work(store->db, 0);
        cw_store_leave(store);
    }
    cw_error_free(error);
}
