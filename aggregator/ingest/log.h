/* The log of arrivals. One entry holds the batches of one group commit, with their blocks as they
 * came, and lives until the worker has repacked it. */
#pragma once

#include "aggregator/analysis/ranges.h"
#include "storage/store.h"

/* The text and the block are borrowed. */
typedef struct {
    int64_t source;
    const char *job;
    const char *token;
    int64_t origin;
    int64_t incarnation; /* 0 for a file. */
    int64_t rank;
    int64_t started_ns;
    int64_t arrived_ns;
    uint64_t snapshot;
    cw_array fresh;  /* cw_range: the positions that are new. None if the batch has no positions. */
    int64_t missing; /* The source's gaps, counting this batch in. */
    const void *block;
    size_t block_size;
} cw_logged_batch;

void cw_log_append(const cw_logged_batch *batch, cw_array *entry);

/* Reads the next batch of an entry, reusing the memory of `batch->fresh`. False if it is damaged.
 */
bool cw_log_read(cw_cursor *entry, cw_logged_batch *batch);

/* The first entry that is not repacked, and the one after the last that is stored. */
CW_MUST_USE cw_error *cw_log_extent(cw_reader *reader, int64_t *first, int64_t *end);

/* Removes the entries from `first` up to `end`, and moves the stored cursor to `end`. */
void cw_log_retire(int64_t first, int64_t end, cw_write *write);
