#include "cli/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/memory.h"

enum {
    OPEN_FOLDERS = 16
};

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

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
    char *base = cw_absolute_path(parent ? parent : temporary_folder());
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

cw_error *cw_scratch_file(FILE **file)
{
    char *path = cw_format("%s/commwatch-XXXXXX", temporary_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    else /* A container may have no writable folder. */
        fd = memfd_create("commwatch", MFD_CLOEXEC);
    free(path);
    *file = fd < 0 ? NULL : fdopen(fd, "w+");
    return *file ? NULL : cw_error_errno(errno, "cannot make a file in %s", temporary_folder());
}

void cw_remove_tree(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
