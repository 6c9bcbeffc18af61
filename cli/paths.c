#include "cli/paths.h"

#include <errno.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/files.h"
#include "common/memory.h"

enum {
    OPEN_FOLDERS = 16
};

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

char *cw_absolute_path(const char *path)
{
    char *here = *path == '/' ? NULL : getcwd(NULL, 0);
    char *absolute = here ? cw_format("%s/%s", here, path) : cw_strdup(path);
    free(here);
    return absolute;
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

void cw_remove_tree(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
