#include "agent/importers/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/memory.h"

static const char *folder(void)
{
    const char *chosen = getenv("TMPDIR");
    if (chosen && *chosen)
        return chosen;
    return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

cw_error *cw_scratch_open(FILE **file, char **path)
{
    char *name = cw_format("%s/commwatch-XXXXXX", folder());
    int fd = mkostemp(name, O_CLOEXEC);
    *file = fd < 0 ? NULL : fdopen(fd, "w+b");
    cw_error *error = *file ? NULL : cw_scratch_error(errno);
    if (fd >= 0 && error)
        close(fd);
    if (fd >= 0 && (error || !path))
        unlink(name);
    if (path && !error)
        *path = name;
    else
        free(name);
    return error;
}

cw_error *cw_scratch_error(int errnum)
{
    return cw_error_errno(errnum, "cannot use a temporary file in %s (TMPDIR names another folder)",
                          folder());
}
