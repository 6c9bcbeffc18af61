#include "common/small_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/files.h"
#include "common/memory.h"

cw_error *cw_small_file_read(const char *path, cw_array *bytes)
{
    bytes->count = 0;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return errno == ENOENT ? cw_error_new(CW_NOT_FOUND, "there is no %s", path)
                               : cw_error_errno(errno, "cannot open %s", path);
    char piece[BUFSIZ];
    for (size_t size; (size = fread(piece, 1, sizeof piece, file)) > 0;)
        cw_array_append(bytes, piece, size);
    cw_error *error = ferror(file) ? cw_error_errno(errno, "cannot read %s", path) : NULL;
    fclose(file);
    return error;
}

static bool write_synced(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wbe");
    if (!file)
        return false;
    bool is_written =
        fwrite(bytes, 1, size, file) == size && fflush(file) == 0 && fsync(fileno(file)) == 0;
    return fclose(file) == 0 && is_written;
}

cw_error *cw_small_file_replace(const char *folder, const char *name, const void *bytes,
                                size_t size)
{
    char *path = cw_format("%s/%s", folder, name), *next = cw_format("%s.new", path);
    cw_error *error = NULL;
    if (!write_synced(next, bytes, size) || rename(next, path) != 0 ||
        !cw_sync_folder(AT_FDCWD, folder)) {
        error = cw_error_errno(errno, "cannot write %s", path);
        unlink(next);
    }
    free(path);
    free(next);
    return error;
}
