#include "agent/importers/file_list.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"

/* `status` is NULL, and `errnum` says why, if the path could not be looked at. */
static void add(cw_array *files, const char *path, bool named, const struct stat *status,
                int errnum)
{
    cw_listed_file *file = CW_PUSH(files, cw_listed_file);
    *file = (cw_listed_file){cw_strdup(path), CW_FILE_MISSING, errnum, 0, named};
    if (!status)
        return;
    file->type = S_ISREG(status->st_mode) ? CW_FILE_REGULAR : CW_FILE_STREAM;
    file->size = S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void add_folder(cw_array *files, const char *path)
{
    char *roots[] = {(char *)path, NULL};
    FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk) {
        add(files, path, true, NULL, errno);
        return;
    }
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        int info = entry->fts_info;
        if (info == FTS_F || info == FTS_DEFAULT)
            add(files, entry->fts_path, false, entry->fts_statp, 0);
        else if (info == FTS_SLNONE)
            add(files, entry->fts_path, false, NULL, ENOENT);
        else if (info == FTS_DNR || info == FTS_ERR || info == FTS_NS)
            add(files, entry->fts_path, entry->fts_level == FTS_ROOTLEVEL, NULL, entry->fts_errno);
    }
    fts_close(walk);
}

void cw_file_list_add(cw_array *files, const char *path)
{
    struct stat status;
    bool is_stdin = strcmp(path, "-") == 0;
    if (is_stdin ? fstat(STDIN_FILENO, &status) : stat(path, &status))
        add(files, path, true, NULL, errno);
    else if (S_ISDIR(status.st_mode) && !is_stdin)
        add_folder(files, path);
    else
        add(files, path, true, &status, 0);
}

void cw_file_list_free(cw_array *files)
{
    CW_EACH (cw_listed_file, file, files)
        free(file->path);
    cw_array_free(files);
}
