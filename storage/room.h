/* Room on the store's disk, and the reserve: a file that holds some of it back, so that the store
 * can still be opened and trimmed when something else has taken all the rest. */
#pragma once

#include <stdint.h>

typedef struct {
    int64_t size, free; /* In bytes. Both are CW_NULL if the file system does not say. */
} cw_room;

cw_room cw_room_of(const char *folder);

/* The scale of the store's needs on this disk: a twentieth of it, and 128 MiB at most. RocksDB's
 * write-ahead log holds one unit, which bounds a restart's replay, and a compaction takes two. */
int64_t cw_room_unit(cw_room room);

/* Tries whether `size` bytes can be written, which quotas may forbid too. Returns an errno. */
int cw_room_probe(const char *folder, int64_t size);

/* 0 if there is none. */
int64_t cw_reserve_size(const char *folder);

/* As far as the disk allows. */
void cw_reserve_grow(const char *folder, int64_t size);

void cw_reserve_release(const char *folder);
