#include "agent/folder_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/clock.h"

#define PAUSE_NS (10 * CW_MILLISECOND)

enum {
    TRIES = 10 /* cw_folder_is_locked() holds the lock for a moment. */
};

static bool lock(int fd)
{
    for (int tries = 1; flock(fd, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (errno != EWOULDBLOCK || tries == TRIES)
            return false;
        cw_sleep_ns(PAUSE_NS);
    }
    return true;
}

cw_error *cw_folder_lock(const char *path, const char *role, int *fd)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return cw_error_errno(errno, "cannot open the %s folder %s", role, path);
    cw_error *error = cw_folder_lock_open(folder, path, role);
    if (error)
        close(folder);
    else
        *fd = folder;
    return error;
}

cw_error *cw_folder_lock_open(int fd, const char *path, const char *role)
{
    if (lock(fd))
        return NULL;
    if (errno == EWOULDBLOCK)
        return cw_error_new(CW_FAILED, "another agent is using the %s folder %s", role, path);
    return cw_error_errno(errno, "cannot lock the %s folder %s", role, path);
}

bool cw_folder_is_locked(int fd)
{
    if (flock(fd, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    flock(fd, LOCK_UN);
    return false;
}
