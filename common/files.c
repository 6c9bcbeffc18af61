#include "common/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"

static int make_folders(char *path)
{
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int status = *path && mkdir(path, 0777) != 0 ? errno : 0;
        *slash = '/';
        if (status && status != EEXIST)
            return status;
    }
    return mkdir(path, 0777) == 0 || errno == EEXIST ? 0 : errno;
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
    return error;
}
