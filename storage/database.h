/* The RocksDB instance behind a store, for the files of this folder alone.
 *
 * After a failed write RocksDB takes no more, and its C API cannot resume. So the instance is
 * replaced, at a moment when nobody is using it: `db` and `families` may be touched only between
 * cw_store_enter() and cw_store_leave(). */
#pragma once

#include <pthread.h>
#include <rocksdb/c.h>
#include <stdatomic.h>

#include "storage/store.h"

struct cw_store {
    char *folder;
    int lock_fd;
    rocksdb_t *db; /* NULL if it could not be opened again even for reading. */
    rocksdb_column_family_handle_t *families[CW_FAMILY_COUNT];
    _Atomic int64_t openings;
    atomic_bool evicts; /* Snapshots are keeping the instance from being replaced. */

    pthread_mutex_t mutex; /* Guards all below. */
    pthread_cond_t changed;
    size_t users;
    bool wants_turn; /* cw_store_reopen() waits for the last user to leave, */
    bool has_turn;   /* and now keeps new ones waiting. */
    cw_error *failure;
};

/* Calls may nest. After an error there is nothing to leave. */
CW_MUST_USE cw_error *cw_store_enter(cw_store *store);
void cw_store_leave(cw_store *store);

/* "cannot ACTION the store ...". Takes over RocksDB's message, which is NULL on success. */
CW_MUST_USE cw_error *cw_store_error(const cw_store *store, const char *action, char *message);

/* Stops all writing until the store is opened again. `error` is borrowed. */
void cw_store_fail(cw_store *store, const cw_error *error);
