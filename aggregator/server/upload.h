/* cw_restore_locally() for a running aggregator: the client of Admin.Restore. */
#pragma once

#include "aggregator/server/local_restore.h"

CW_MUST_USE cw_error *cw_upload_backup(const char *address, bool replaces,
                                       cw_backup_source_fn *read, void *source, char **replaced);

/* Waits, for a minute at most, until the aggregator serves again. */
CW_MUST_USE cw_error *cw_upload_await_restart(const char *address);
