#include "common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"

enum {
    OPEN_FOLDERS = 16
};

bool cw_sync_folder(int at, const char *path)
{
    int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_synced = fd >= 0 && fsync(fd) == 0;
    if (fd >= 0)
        close(fd);
    return is_synced;
}

/* Returns an errno. What is later synced in a new folder is only as safe as the folder's name. */
static int make_folder(const char *path, mode_t mode)
{
    if (mkdir(path, mode) != 0)
        return errno == EEXIST ? 0 : errno;
    char *parent = cw_format("%s/..", path);
    cw_sync_folder(AT_FDCWD, parent); /* It may fail: one may write where one may not read. */
    free(parent);
    return 0;
}

static int make_folders(char *path)
{
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int status = *path && slash[strspn(slash + 1, "/") + 1] ? make_folder(path, 0777) : 0;
        *slash = '/';
        if (status)
            return status;
    }
    return make_folder(path, 0700);
}

cw_error *cw_make_writable_folder(const char *path)
{
    char *scratch = cw_strdup(path);
    int status = make_folders(scratch);
    free(scratch);
    if (status)
        return cw_error_errno(status, "cannot create the folder %s", path);

    /* access() says yes to root even where nothing can be created. */
    char *probe = cw_format("%s/.probe-XXXXXX", path);
    int fd = mkstemp(probe);
    cw_error *error = fd < 0 ? cw_error_errno(errno, "cannot write to the folder %s", path) : NULL;
    if (fd >= 0) {
        close(fd);
        unlink(probe);
    }
    free(probe);
    if (!error || error->code != CW_FULL)
        return error;
    cw_error_free(error);
    return NULL;
}

bool cw_folder_is_shared(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_mode & S_IWGRP && !(status.st_mode & S_ISVTX);
}

const char *cw_temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

cw_error *cw_temporary_file(FILE **file)
{
    char *path = cw_format("%s/commwatch-XXXXXX", cw_temporary_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    else /* A container may have no writable folder. */
        fd = memfd_create("commwatch", MFD_CLOEXEC);
    free(path);
    *file = fd < 0 ? NULL : fdopen(fd, "w+");
    return *file ? NULL : cw_error_errno(errno, "cannot make a file in %s", cw_temporary_folder());
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void cw_remove_tree(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
