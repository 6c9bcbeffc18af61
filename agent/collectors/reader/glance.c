#include "agent/collectors/reader/glance.h"

#include <dirent.h>
#include <fcntl.h>
#include <stddef.h>

#include "agent/collectors/reader/internal.h"

static void add_ring(int folder_fd, const char *name, cw_rings_glance *glance)
{
    struct stat status = {0};
    int fd = cw_open_plain_file(folder_fd, name, &status);
    glance->rings += S_ISREG(status.st_mode);
    if (fd < 0)
        return;
    cw_ring_identity identity = {0};
    if (pread(fd, &identity, offsetof(cw_ring_identity, origin), 0) > 0 &&
        identity.magic == CW_RING_MAGIC && identity.version > glance->newest_format)
        glance->newest_format = identity.version;
    close(fd);
}

cw_rings_glance cw_glance_at_rings(int folder_fd)
{
    cw_rings_glance glance = {0};
    struct dirent **entries = NULL;
    int count = scandirat(folder_fd, ".", &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        if (cw_is_ring_name(entries[i]->d_name))
            add_ring(folder_fd, entries[i]->d_name, &glance);
        free(entries[i]);
    }
    free(entries);
    return glance;
}

uint32_t cw_newest_ring_format(void)
{
    return CW_RING_VERSION;
}

int cw_open_plain_file(int folder_fd, const char *name, struct stat *status)
{
    if (fstatat(folder_fd, name, status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status->st_mode))
        return -1;
    int fd = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || (fstat(fd, status) == 0 && S_ISREG(status->st_mode)))
        return fd;
    close(fd);
    return -1;
}
