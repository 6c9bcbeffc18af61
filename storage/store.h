/* An ordered, transactional map from keys to bytes, on RocksDB. It knows nothing of the values. */
#pragma once

#include "common/array.h"
#include "common/error.h"
#include "storage/keys.h"

typedef struct cw_store cw_store;

/* CW_UNAVAILABLE means that another process has it open. On a full disk it opens for reading
 * alone, as after a failed write. */
CW_MUST_USE cw_error *cw_store_open(const char *folder, cw_store **store);

/* Every reader and write must be freed first. */
void cw_store_close(cw_store *store);

const char *cw_store_folder(const cw_store *store);

/* Why commits fail, or NULL. After one has, all do until the store is opened again; reading goes
 * on. The code is CW_FULL if the disk had no room. */
CW_MUST_USE cw_error *cw_store_failure(cw_store *store);

/* Opens it again under its readers and writes, which stay usable. It waits some seconds for
 * snapshots to be freed. If they are not it gives up, or with `evicts` makes their reads fail. For
 * one thread. */
CW_MUST_USE cw_error *cw_store_reopen(cw_store *store, bool evicts);

/* Bytes of one family in files and in memory, roughly. */
uint64_t cw_store_size(cw_store *store, cw_family family);

/* Those in files alone, and those of all the database's files. */
uint64_t cw_store_file_size(cw_store *store, cw_family family);
int64_t cw_store_disk_size(const cw_store *store);

/* These two block. The first empties the write-ahead log into files. The second rewrites the files
 * of a range, or of the whole family for NULL, without what was deleted. */
CW_MUST_USE cw_error *cw_store_flush(cw_store *store);
CW_MUST_USE cw_error *cw_store_compact(cw_store *store, cw_family family,
                                       const cw_key_range *range);

/* Makes them return soon. The store is then fit only to be closed. */
void cw_store_cancel_compactions(cw_store *store);

/* The bytes in its cache and its write buffers, which are bounded whatever it holds. */
uint64_t cw_store_memory(cw_store *store);

/* Used by one thread at a time. */
typedef struct cw_reader cw_reader;

/* Always sees the latest commit. */
cw_reader *cw_reader_live(cw_store *store);

/* Sees the store as it is now, whatever is committed later. */
cw_reader *cw_reader_snapshot(cw_store *store);

void cw_reader_free(cw_reader *reader);

/* Runs before each entry is read, and an error from it is the read's. NULL removes it. */
typedef cw_error *cw_check_fn(void *context);
void cw_reader_set_check(cw_reader *reader, cw_check_fn *check, void *context);

/* Receives one entry, which is borrowed. It may read further. An error stops the scan. */
typedef cw_error *cw_entry_fn(void *context, const cw_key *key, const void *value, size_t size);

/* Visits the key if it exists. */
CW_MUST_USE cw_error *cw_read(cw_reader *reader, cw_key key, cw_entry_fn *visit, void *context);

/* These visit the range's keys in order, its first key alone, and its last key alone. */
CW_MUST_USE cw_error *cw_scan(cw_reader *reader, cw_key_range range, cw_entry_fn *visit,
                              void *context);
CW_MUST_USE cw_error *cw_read_first(cw_reader *reader, cw_key_range range, cw_entry_fn *visit,
                                    void *context);
CW_MUST_USE cw_error *cw_read_last(cw_reader *reader, cw_key_range range, cw_entry_fn *visit,
                                   void *context);

/* The three in one. */
typedef enum {
    CW_SCOPE_ALL,
    CW_SCOPE_FIRST,
    CW_SCOPE_LAST,
} cw_scope;
CW_MUST_USE cw_error *cw_read_scope(cw_reader *reader, cw_key_range range, cw_scope scope,
                                    cw_entry_fn *visit, void *context);

/* A reader whose every read is a call of `read`, for entries that lie elsewhere. */
typedef cw_error *cw_relay_fn(void *relay, cw_key_range range, cw_scope scope, cw_entry_fn *visit,
                              void *context);
cw_reader *cw_reader_of(cw_relay_fn *read, void *relay);

/* Changes that take effect together or not at all. Used by one thread at a time. */
typedef struct cw_write cw_write;

cw_write *cw_write_new(cw_store *store);
void cw_write_free(cw_write *write);

/* Copies the bytes of `value`. NULL stores an empty value. */
void cw_write_put(cw_write *write, cw_key key, const cw_array *value);
void cw_write_delete(cw_write *write, cw_key key);
void cw_write_delete_range(cw_write *write, cw_key_range range);

/* The bytes that it has gathered. */
size_t cw_write_size(const cw_write *write);

/* Whether the store has been opened again since `write` was made or last committed. A commit that
 * failed may then have taken effect after all, so its owner must forget what it knows of the store.
 */
bool cw_write_is_stale(const cw_write *write);

/* Applies the changes and leaves `write` empty, also on failure. Commits survive in order: with
 * `sync` this one and all before it survive power loss, and without it the process's death.
 * That of a stale write fails with CW_UNAVAILABLE. */
CW_MUST_USE cw_error *cw_write_commit(cw_write *write, bool sync);
