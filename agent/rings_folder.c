#include "agent/rings_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/folder_lock.h"
#include "common/log.h"
#include "common/memory.h"

enum {
    MAX_LINKS = 40 /* As the kernel has it. */
};

/* Each step is taken from an open folder, so nothing can be swapped between a check and its use. */
typedef struct {
    int at;     /* The folder that has been reached. */
    char *rest; /* What is left of the path. */
    int links;
    bool is_new; /* The last step made its folder. */
} walk;

static bool is_trusted(uid_t owner)
{
    return owner == 0 || owner == geteuid();
}

static void move_to(walk *way, int fd)
{
    if (way->at >= 0)
        close(way->at);
    way->at = fd;
}

/* Takes over `rest`. */
static void go_on_with(walk *way, char *rest)
{
    free(way->rest);
    way->rest = rest;
    if (*rest == '/' || way->at < 0)
        move_to(way, open(*rest == '/' ? "/" : ".", O_PATH | O_CLOEXEC));
}

static cw_error *follow_link(walk *way, int link, uid_t owner, const char *name, const char *after)
{
    if (!is_trusted(owner))
        return cw_error_new(CW_FAILED, "'%s' is a symbolic link of user %u", name, owner);
    char target[PATH_MAX] = "";
    errno = ELOOP;
    if (++way->links > MAX_LINKS || readlinkat(link, "", target, sizeof target - 1) < 0)
        return cw_error_errno(errno, "cannot follow '%s'", name);
    go_on_with(way, cw_format("%s/%s", target, after));
    return NULL;
}

static cw_error *enter(walk *way, const char *name, const char *after)
{
    way->is_new = mkdirat(way->at, name, 0777) == 0;
    int cause = errno, next = openat(way->at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0)
        return cw_error_errno(errno == ENOENT ? cause : errno, "cannot create '%s'", name);
    struct stat status = {0};
    fstat(next, &status);
    if (S_ISLNK(status.st_mode)) {
        cw_error *error = follow_link(way, next, status.st_uid, name, after);
        close(next);
        return error;
    }
    move_to(way, next);
    go_on_with(way, cw_strdup(after));
    return NULL;
}

static cw_error *walk_to_end(walk *way)
{
    for (const char *start; *(start = way->rest + strspn(way->rest, "/"));) {
        const char *end = strchrnul(start, '/');
        char *name = cw_format("%.*s", (int)(end - start), start);
        cw_error *error = enter(way, name, end + strspn(end, "/"));
        free(name);
        CW_TRY(error);
    }
    return NULL;
}

static void warn_if_loose(const char *path, const struct stat *folder)
{
    if (!(folder->st_mode & S_IWOTH))
        return;
    if (!(folder->st_mode & S_ISVTX))
        cw_log(CW_LOG_WARNING, "any user can remove the rings in %s; 'chmod +t' prevents it", path);
    else if (!is_trusted(folder->st_uid))
        cw_log(CW_LOG_WARNING, "user %u owns %s, and so can remove other users' rings",
               folder->st_uid, path);
}

static cw_error *take(const walk *way, int fd, const char *path)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || faccessat(fd, ".", W_OK, AT_EACCESS) != 0)
        return cw_error_errno(errno, "cannot use the rings folder %s", path);
    CW_TRY(cw_folder_lock_open(fd, path, "rings"));
    /* The umask applies to mkdir() alone. */
    if (way->is_new && status.st_uid == geteuid())
        fchmod(fd, S_ISVTX | 0777);
    else
        warn_if_loose(path, &status);
    return NULL;
}

cw_error *cw_rings_folder_open(const char *path, int *fd)
{
    walk way = {.at = -1};
    go_on_with(&way, cw_strdup(path));
    cw_error *error = cw_error_wrap(walk_to_end(&way), "cannot use the rings folder %s", path);
    *fd = error ? -1 : openat(way.at, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!error)
        error = take(&way, *fd, path);
    if (error && *fd >= 0)
        close(*fd);
    move_to(&way, -1);
    free(way.rest);
    return error;
}
