#include "storage/swap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files.h"
#include "common/memory.h"

#define DRAFT "restore-draft"
#define INCOMING "restore-ready"
#define OUTGOING "restore-outgoing"

char *cw_swap_draft(const char *folder)
{
    return cw_format("%s/" DRAFT, folder);
}

char *cw_swap_destination(const char *folder)
{
    for (int number = 1;; number++) {
        char *path = cw_format("%s/replaced-%d", folder, number);
        if (faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) != 0)
            return path;
        free(path);
    }
}

/* The next three set errno on failure. */

/* What is not there has been moved before, or never was. */
static bool move(int folder_fd, const char *from, const char *to)
{
    return renameat(folder_fd, from, folder_fd, to) == 0 || errno == ENOENT;
}

static bool move_old_store_out(int fd)
{
    return (mkdirat(fd, OUTGOING, 0777) == 0 || errno == EEXIST) &&
           move(fd, "db", OUTGOING "/db") && move(fd, "FORMAT", OUTGOING "/FORMAT") &&
           cw_sync_folder(fd, OUTGOING) && fsync(fd) == 0;
}

cw_error *cw_swap_commit(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    cw_error *error = NULL;
    if (fd < 0 || renameat(fd, DRAFT, fd, INCOMING) != 0 || fsync(fd) != 0)
        error = cw_error_errno(errno, "cannot rename %s/" DRAFT " to " INCOMING, folder);
    if (fd >= 0)
        close(fd);
    return error;
}

bool cw_swap_is_due(const char *folder)
{
    char *path = cw_format("%s/" INCOMING "/FORMAT", folder);
    bool is_due = access(path, F_OK) == 0;
    free(path);
    return is_due;
}

static void remove_inside(const char *folder, const char *name)
{
    char *path = cw_format("%s/%s", folder, name);
    cw_remove_tree(path);
    free(path);
}

/* An empty one means that there was no store. */
static bool name_old_store(const char *folder, int fd)
{
    char *from = cw_format("%s/" OUTGOING, folder), *to = cw_swap_destination(folder);
    bool is_named = unlinkat(fd, OUTGOING, AT_REMOVEDIR) == 0 || move(AT_FDCWD, from, to);
    free(to);
    free(from);
    return is_named;
}

cw_error *cw_swap_finish(const char *folder, int folder_fd)
{
    if (!cw_swap_is_due(folder))
        return NULL;
    bool is_old_in_place = faccessat(folder_fd, INCOMING "/db", F_OK, 0) == 0;
    if ((is_old_in_place && !move_old_store_out(folder_fd)) ||
        !move(folder_fd, INCOMING "/db", "db") || fsync(folder_fd) != 0 ||
        !name_old_store(folder, folder_fd) || !move(folder_fd, INCOMING "/FORMAT", "FORMAT") ||
        fsync(folder_fd) != 0)
        return cw_error_errno(errno, "cannot put the restored store in its place in %s", folder);
    remove_inside(folder, INCOMING);
    return NULL;
}

void cw_swap_tidy(const char *folder)
{
    remove_inside(folder, DRAFT);
    if (!cw_swap_is_due(folder))
        remove_inside(folder, INCOMING);
}
