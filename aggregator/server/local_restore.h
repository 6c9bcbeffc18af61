/* Restores a backup into a folder that no process has open. */
#pragma once

#include <stdbool.h>

#include "storage/archive.h"

/* Gives a whole backup to `take`, piece by piece. */
typedef cw_error *cw_backup_source_fn(void *source, cw_piece_fn *take, void *context);

/* A store that is there, even a damaged or a newer one, is an error unless `replaces`. It is then
 * kept in `*replaced`, which the caller frees and which is NULL if there was none. The error is
 * CW_UNAVAILABLE, before anything is read, if another process has the store open. */
CW_MUST_USE cw_error *cw_restore_locally(const char *folder, bool replaces,
                                         cw_backup_source_fn *read, void *source, char **replaced);
