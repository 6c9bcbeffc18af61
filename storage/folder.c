#include "storage/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "common/memory.h"
#include "storage/swap.h"

#define FORMAT_FILE "FORMAT"
#define FORMAT_PREFIX "commwatch store "

/* Written under another name first, so that a crash cannot leave an empty file. */
static cw_error *write_format(const char *folder, int folder_fd)
{
    /* RocksDB would make it readable by all, as the store's own folder may be. */
    mkdirat(folder_fd, "db", cw_folder_is_shared(folder) ? 0770 : 0700);
    int fd = openat(folder_fd, FORMAT_FILE ".new", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    cw_error *error = NULL;
    if (fd < 0 || dprintf(fd, FORMAT_PREFIX "%d\n", CW_STORE_FORMAT) < 0 || fsync(fd) != 0 ||
        renameat(folder_fd, FORMAT_FILE ".new", folder_fd, FORMAT_FILE) != 0 ||
        fsync(folder_fd) != 0)
        error = cw_error_errno(errno, "cannot write %s/" FORMAT_FILE, folder);
    if (fd >= 0)
        close(fd);
    return error;
}

/* A folder that has no store passes. */
static cw_error *check_format(const char *folder)
{
    char *path = cw_format("%s/" FORMAT_FILE, folder), text[64] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    int failure = fd < 0 || read(fd, text, sizeof text - 1) < 0 ? errno : 0;
    free(path);
    if (fd >= 0)
        close(fd);
    if (failure == ENOENT || failure == ENOTDIR)
        return NULL;
    if (failure)
        return cw_error_errno(failure, "cannot read %s/" FORMAT_FILE, folder);
    bool is_ours = strncmp(text, FORMAT_PREFIX, strlen(FORMAT_PREFIX)) == 0;
    long format = is_ours ? strtol(text + strlen(FORMAT_PREFIX), NULL, 10) : 0;
    if (format < 1)
        return cw_error_new(CW_FAILED,
                            "%s is not a commwatch store: its " FORMAT_FILE
                            " file is damaged, or another program's",
                            folder);
    if (format > CW_STORE_FORMAT)
        return cw_error_new(CW_FAILED,
                            "the store in %s has format %ld, and this release reads up to "
                            "format %d: use a newer commwatch",
                            folder, format, CW_STORE_FORMAT);
    return NULL;
}

cw_error *cw_store_folder_lock(const char *folder, int *lock_fd)
{
    CW_TRY(cw_make_writable_folder(folder));
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return cw_error_errno(errno, "cannot open the folder %s", folder);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
        *lock_fd = fd;
        return NULL;
    }
    cw_error *error =
        errno == EWOULDBLOCK
            ? cw_error_new(CW_UNAVAILABLE, "another process has the store in %s open", folder)
            : cw_error_errno(errno, "cannot lock the folder %s", folder);
    close(fd);
    return error;
}

static cw_error *prepare(const char *folder, int lock_fd)
{
    CW_TRY(cw_swap_finish(folder, lock_fd));
    CW_TRY(check_format(folder));
    cw_swap_tidy(folder);
    return cw_store_folder_exists(folder) ? NULL : write_format(folder, lock_fd);
}

cw_error *cw_store_folder_claim(const char *folder, int *lock_fd)
{
    /* Before the lock as well, since taking that tries whether files can be made. */
    if (!cw_swap_is_due(folder))
        CW_TRY(check_format(folder));
    CW_TRY(cw_store_folder_lock(folder, lock_fd));
    cw_error *error = prepare(folder, *lock_fd);
    if (error)
        close(*lock_fd);
    return error;
}

void cw_store_folder_remove_empty_logs(const char *database)
{
    DIR *files = opendir(database);
    if (!files)
        return;
    for (const struct dirent *file; (file = readdir(files));) {
        struct stat status;
        if (strcmp(file->d_name + strspn(file->d_name, "0123456789"), ".log") == 0 &&
            fstatat(dirfd(files), file->d_name, &status, 0) == 0 && status.st_size == 0)
            unlinkat(dirfd(files), file->d_name, 0);
    }
    closedir(files);
}

bool cw_store_folder_exists(const char *folder)
{
    char *path = cw_format("%s/" FORMAT_FILE, folder);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists || cw_swap_is_due(folder);
}
