/* What backup and restore share. The file is checked as its bytes pass. */
#pragma once

#include <stdio.h>

#include "cli/connection.h"
#include "cli/progress.h"
#include "storage/archive.h"

typedef struct {
    const char *name; /* For messages. Borrowed. */
    cw_archive_reader *reader;
    cw_progress_line progress;
    uint64_t size, expected_size;
} cw_backup_check;

/* `expected_size` is 0 if it is unknown. */
cw_backup_check cw_backup_check_begin(const char *name, uint64_t expected_size);
CW_MUST_USE cw_error *cw_backup_check_feed(cw_backup_check *check, const void *bytes, size_t size);

/* Frees the check. Returns `error` if there is one, and else whether the backup was whole. */
CW_MUST_USE cw_error *cw_backup_check_end(cw_backup_check *check, cw_error *error,
                                          cw_archive_facts *facts);

/* "12.3 MB, made 2026-03-01 14:00:00 by commwatch 0.1.0". The caller frees it. */
char *cw_backup_description(const cw_archive_facts *facts);

/* cw_connection_init(), which must not be left to choose among shards. */
CW_MUST_USE cw_error *cw_connect_to_one(cw_connection *connection, const cw_invocation *invocation);
