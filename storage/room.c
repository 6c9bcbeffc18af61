#include "storage/room.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/number.h"

enum {
    LARGEST_UNIT = 128 << 20,
    UNITS_PER_DISK = 20,
};

typedef struct {
    char text[PATH_MAX];
} path;

static path file_in(const char *folder, const char *name)
{
    path file;
    snprintf(file.text, sizeof file.text, "%s/%s", folder, name);
    return file;
}

/* Returns an errno. */
static int allocate(const path *file, int64_t size)
{
    int fd = open(file->text, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno;
    int status = posix_fallocate(fd, 0, size);
    close(fd);
    return status;
}

cw_room cw_room_of(const char *folder)
{
    struct statvfs disk;
    if (statvfs(folder, &disk) != 0 || !disk.f_blocks)
        return (cw_room){CW_NULL, CW_NULL};
    return (cw_room){(int64_t)(disk.f_blocks * disk.f_frsize),
                     (int64_t)(disk.f_bavail * disk.f_frsize)};
}

int64_t cw_room_unit(cw_room room)
{
    return room.size == CW_NULL ? LARGEST_UNIT : cw_min(LARGEST_UNIT, room.size / UNITS_PER_DISK);
}

int cw_room_probe(const char *folder, int64_t size)
{
    path probe = file_in(folder, "probe");
    int status = allocate(&probe, size);
    unlink(probe.text);
    return status;
}

int64_t cw_reserve_size(const char *folder)
{
    path reserve = file_in(folder, "reserve");
    struct stat status;
    return stat(reserve.text, &status) == 0 ? status.st_size : 0;
}

void cw_reserve_grow(const char *folder, int64_t size)
{
    path reserve = file_in(folder, "reserve");
    allocate(&reserve, size);
}

void cw_reserve_release(const char *folder)
{
    path reserve = file_in(folder, "reserve");
    unlink(reserve.text);
}
