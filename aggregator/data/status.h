/* The latest live snapshot of each process: heartbeats, progress counters, pending operations. */
#pragma once

#include "aggregator/data/attempts.h"
#include "aggregator/data/dataset.h"

/* In rising order of what says most about a job. */
typedef enum {
    CW_STATE_EXITED,
    CW_STATE_SILENT, /* Alive when last heard of, which is too long ago. */
    CW_STATE_DIED,
    CW_STATE_RUNNING,
} cw_state;

typedef struct {
    int64_t rank;
    cw_state state;
    int64_t pending;
    int64_t heard_ns; /* Its latest snapshot, on its own clock; CW_NULL if it has none. */
    bool is_recent;   /* That snapshot arrived too lately for the rank to count as silent. */
} cw_rank_status;

typedef struct {
    uint64_t snapshot;
    int64_t arrived_ns;
    cw_records records;
} cw_snapshot;

void cw_status_put(int64_t attempt, int64_t source, const cw_snapshot *snapshot, cw_write *write);

/* Leaves `*number` alone if the source has no snapshot. */
CW_MUST_USE cw_error *cw_status_read_number(const cw_dataset *dataset, int64_t source,
                                            uint64_t *number);

typedef cw_error *cw_snapshot_fn(void *context, const cw_snapshot *snapshot);
CW_MUST_USE cw_error *cw_status_scan(const cw_dataset *dataset, cw_snapshot_fn *visit,
                                     void *context);

/* Makes `ranks` a map of cw_rank_status, to be freed even if this fails. */
CW_MUST_USE cw_error *cw_status_of_ranks(const cw_dataset *dataset, int64_t now_ns, cw_map *ranks);

typedef struct {
    const char *state;  /* running, stalled, finished, failed, silent or imported */
    bool has_ended;     /* Every rank that reported has exited or died. */
    int64_t ended_ns;   /* When the last did, by its clock. CW_NULL for an import, or until then. */
    int64_t stalled_ns; /* How long ranks have waited with nothing moving; CW_NULL unless so. */
} cw_attempt_status;

/* `dataset` must be that of `attempt`. */
CW_MUST_USE cw_error *cw_status_of_attempt(const cw_dataset *dataset, const cw_attempt *attempt,
                                           int64_t now_ns, cw_attempt_status *status);

/* What is stored of an attempt that may be stalled. */
typedef struct {
    bool exists;
    int64_t stalled_ns; /* CW_NULL if it is not. */
    int64_t witness;    /* See cw_stall_witness(). */
} cw_stall_note;

void cw_status_put_stall(int64_t attempt, int64_t stalled_ns, int64_t witness, cw_write *write);
CW_MUST_USE cw_error *cw_status_read_stall(cw_reader *reader, int64_t attempt, cw_stall_note *note);
