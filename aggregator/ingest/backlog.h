/* The part of the log that one round files, in the order in which that costs least.
 *
 * The log has each second of a job as one small batch from every rank. Filed as they came, each
 * would find its window, its matches and its place in the catalog gone from the processor's cache.
 * So a process's batches are taken together, and ranks in order. A long backlog goes round the
 * ranks in several *laps*, for the same reason. Sources are independent, so this changes no answer.
 */
#pragma once

#include "aggregator/ingest/roster.h"

typedef struct {
    int64_t attempt;
    int64_t rank;  /* Of a process; -1 for a file. */
    size_t offset; /* In `bytes`. */
    cw_filing *filing;
    int64_t source;
    uint64_t snapshot;
    int64_t load;
    int64_t lap;
    bool is_superseded; /* A newer snapshot of its source follows. */
} cw_waiting_batch;

/* A zeroed one is empty. */
typedef struct {
    cw_array bytes;   /* Of log entries. */
    cw_array batches; /* cw_waiting_batch */
    int64_t load;
    int64_t arrived_ns; /* Of the last. */
} cw_backlog;

/* Takes batches from the round's cursor on, and moves that, until `log_end` or until their load has
 * reached `most`. It binds new sources, in the log's order. */
CW_MUST_USE cw_error *cw_backlog_load(cw_backlog *backlog, cw_roster *roster, cw_round *round,
                                      int64_t log_end, int64_t most);

/* The last part of loading: puts the batches in their turns, and marks the superseded. */
void cw_backlog_order(cw_backlog *backlog);

/* `batch` borrows from the backlog, and its `fresh` is reused. */
void cw_backlog_read(const cw_backlog *backlog, const cw_waiting_batch *waiting,
                     cw_logged_batch *batch);

/* Keeps the room if this round has used a good part of it, since new memory is slow to touch. */
void cw_backlog_clear(cw_backlog *backlog);
void cw_backlog_free(cw_backlog *backlog);
