/* The log of arrivals. One entry holds the batches of one group commit, with their blocks as they
 * came, and lives until the worker has repacked it. */
#pragma once

#include "aggregator/analysis/ranges.h"
#include "proto/model.h"
#include "storage/store.h"

/* The text and the block are borrowed. */
typedef struct {
    int64_t source;
    const char *job;
    const char *token;
    int64_t origin;
    int64_t incarnation; /* 0 for a file, unless it is one process's. */
    int64_t rank;
    int64_t world_size; /* 0 if unknown. */
    int64_t started_ns;
    int64_t arrived_ns;
    uint64_t snapshot;
    cw_array fresh;  /* cw_range: the positions that are new. None if the batch has no positions. */
    int64_t missing; /* The source's gaps, counting this batch in. */
    int64_t load;    /* What it costs to file, in records. */
    const void *block;
    size_t block_size;
} cw_logged_batch;

/* Inspector's file tells one incarnation from another as a ring does, but has no live state. */
static inline bool cw_batch_is_live(const cw_logged_batch *batch)
{
    return batch->incarnation && batch->origin != CW_ORIGIN_INSPECTOR;
}

void cw_log_append(const cw_logged_batch *batch, cw_array *entry);

/* Reads the next batch of an entry, reusing the memory of `batch->fresh`. False if it is damaged.
 */
bool cw_log_read(cw_cursor *entry, cw_logged_batch *batch);

/* How far the log is repacked. */
typedef struct {
    int64_t entry;      /* The first that is not done, */
    int64_t offset;     /* and how many of its bytes are. */
    int64_t next_chunk; /* No chunk of the store has this number or a higher one. */
} cw_log_cursor;

/* Also gives the number after the last entry that is stored. */
CW_MUST_USE cw_error *cw_log_extent(cw_reader *reader, cw_log_cursor *cursor, int64_t *end);

/* Stores the cursor `to`, and removes the entries that it has passed since `from`. */
void cw_log_retire(const cw_log_cursor *from, const cw_log_cursor *to, cw_write *write);
