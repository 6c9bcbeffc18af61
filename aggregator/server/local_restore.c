#include "aggregator/server/local_restore.h"

#include <stdlib.h>
#include <unistd.h>

#include "storage/backup.h"
#include "storage/folder.h"
#include "storage/swap.h"

static cw_error *feed(void *restore, const void *bytes, size_t size)
{
    return cw_restore_feed(restore, bytes, size);
}

static cw_error *build(const char *folder, cw_backup_source_fn *read, void *source)
{
    cw_restore *restore = cw_restore_new(folder, CW_ANY_SHARD);
    cw_error *error = read(source, feed, restore);
    if (!error)
        error = cw_restore_commit(restore, &(cw_archive_facts){0});
    cw_restore_free(restore);
    return error;
}

static cw_error *restore(const char *folder, int lock_fd, bool replaces, cw_backup_source_fn *read,
                         void *source, char **replaced)
{
    CW_TRY(cw_swap_finish(folder, lock_fd));
    if (cw_store_folder_exists(folder) || faccessat(lock_fd, "db", F_OK, 0) == 0) {
        if (!replaces)
            return cw_error_new(CW_FAILED, "there is a store in %s: --replace sets it aside",
                                folder);
        *replaced = cw_swap_destination(folder);
    }
    CW_TRY(build(folder, read, source));
    return cw_swap_finish(folder, lock_fd);
}

cw_error *cw_restore_locally(const char *folder, bool replaces, cw_backup_source_fn *read,
                             void *source, char **replaced)
{
    *replaced = NULL;
    bool is_new = access(folder, F_OK) != 0;
    int lock_fd;
    CW_TRY(cw_store_folder_lock(folder, &lock_fd));
    cw_error *error = restore(folder, lock_fd, replaces, read, source, replaced);
    if (error && is_new)
        rmdir(folder);
    close(lock_fd);
    return error;
}
