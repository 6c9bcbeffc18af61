/* The store's folder: its lock and its format version. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

enum {
    CW_STORE_FORMAT = 1
};

/* Creates the folder if need be and locks it until `*lock_fd` is closed. CW_UNAVAILABLE means that
 * it is locked already. */
CW_MUST_USE cw_error *cw_store_folder_lock(const char *folder, int *lock_fd);

/* The same, and makes it ready for the database to open. A store of a newer format is refused
 * before anything in it is touched. */
CW_MUST_USE cw_error *cw_store_folder_claim(const char *folder, int *lock_fd);

/* RocksDB starts a log at each opening, and removes none until something is written, so a store
 * that is only read would gather them without end. For the lock's holder, before the database
 * opens. */
void cw_store_folder_remove_empty_logs(const char *database);

/* Whether a store, of any format, was ever created in the folder. */
bool cw_store_folder_exists(const char *folder);
