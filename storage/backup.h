/* A store's entries as a backup, and back. A backup holds keys and values, not RocksDB's files, so
 * making one writes nothing, works on a full disk, and checks every block that it reads. */
#pragma once

#include "storage/archive.h"
#include "storage/store.h"

/* Writes the store as it is at one moment, whatever is committed meanwhile. */
CW_MUST_USE cw_error *cw_backup_write(cw_store *store, cw_archive_origin origin, cw_piece_fn *emit,
                                      void *context);

/* A new store that is built from a backup, beside the one in a folder. The caller holds that
 * folder's lock, and has one of these at a time. */
typedef struct cw_restore cw_restore;

#define CW_ANY_SHARD UINT32_MAX

/* Nothing is written until the backup's formats and its shard have been accepted. */
cw_restore *cw_restore_new(const char *folder, uint32_t shard);

/* As cw_archive_feed(). */
CW_MUST_USE cw_error *cw_restore_feed(cw_restore *restore, const void *bytes, size_t size);

/* If the backup was whole and sound, the new store will take the old one's place when the folder
 * is next claimed, even after a loss of power. */
CW_MUST_USE cw_error *cw_restore_commit(cw_restore *restore, cw_archive_facts *facts);

/* Removes all that was built, unless it was committed. Accepts NULL. */
void cw_restore_free(cw_restore *restore);
