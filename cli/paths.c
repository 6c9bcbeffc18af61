#include "cli/paths.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/memory.h"

char *cw_absolute_path(const char *path)
{
    char *here = *path == '/' ? NULL : getcwd(NULL, 0);
    char *absolute = here ? cw_format("%s/%s", here, path) : cw_strdup(path);
    free(here);
    return absolute;
}

char *cw_existing_ancestor(const char *path)
{
    char *copy = cw_absolute_path(path), *existing = copy;
    while (access(existing, F_OK) != 0 && errno != EACCES && strlen(existing) > 1)
        existing = dirname(existing);
    existing = cw_strdup(existing);
    free(copy);
    return existing;
}

char *cw_base_name(const char *path)
{
    char *copy = cw_strdup(path);
    char *name = cw_strdup(basename(copy));
    free(copy);
    return name;
}

cw_error *cw_scratch_folder(const char *parent, const char *prefix, char **path)
{
    char *base = cw_absolute_path(parent ? parent : cw_temporary_folder());
    *path = cw_format("%s/%s-XXXXXX", base, prefix);
    cw_error *error = NULL;
    if (!mkdtemp(*path)) {
        error = cw_error_errno(errno, "cannot make a folder in %s", base);
        free(*path);
        *path = NULL;
    }
    free(base);
    return error;
}
