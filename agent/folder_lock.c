#include "agent/folder_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

cw_error *cw_folder_lock(const char *path, const char *role, int *fd)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return cw_error_errno(errno, "cannot open the %s folder %s", role, path);
    if (flock(folder, LOCK_EX | LOCK_NB) == 0) {
        *fd = folder;
        return NULL;
    }
    int status = errno;
    close(folder);
    if (status == EWOULDBLOCK)
        return cw_error_new(CW_FAILED, "another agent is using the %s folder %s", role, path);
    return cw_error_errno(status, "cannot lock the %s folder %s", role, path);
}
