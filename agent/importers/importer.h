/* Turns files of any known format into batches of records, in bounded memory.
 * A new format is one cw_importer: see agent/importers/format.h. */
#pragma once

#include "common/error.h"
#include "proto/model.h"

enum {
    CW_IMPORT_BATCH_RECORDS = 16384
};

#define CW_COMM_KERNELS_VARIABLE "COMMWATCH_COMM_KERNELS"

/* For a file that one process wrote, as in a Source of proto/ingest.proto. Otherwise all 0. */
typedef struct {
    uint64_t incarnation;
    uint32_t rank;
    int64_t started_ns;
    uint32_t world_size;
} cw_import_process;

/* What a Batch of proto/ingest.proto needs, besides the job and the attempt token. */
typedef struct {
    uint64_t source; /* Never 0. */
    cw_origin origin;
    /* The positions accounted for, `end` excluded. A source's ranges start at 0 and leave no gap.
     * When the two are equal the batch has no range and its records have no position. */
    uint64_t first;
    uint64_t end;
    /* At most CW_IMPORT_BATCH_RECORDS, with little enough text to fit one request. Perhaps none. */
    const cw_records *records;
    cw_import_process process;
} cw_import_batch;

/* The callbacks run one at a time, in an order that does not depend on `threads`, and borrow their
 * arguments. Only `batch` is required. */
typedef struct {
    const char *job; /* These two are hashed into source ids. NULL counts as empty. */
    const char *attempt_token;
    void *context;
    /* An error ends the import and is what cw_import() returns. */
    cw_error *(*batch)(void *context, const cw_import_batch *batch);
    /* One line, such as "FILE:LINE: cause". It may quote the file, control characters included. */
    void (*warning)(void *context, const char *text);
    /* In bytes as they lie on disk. `total` is 0 if a pipe makes it unknown. */
    void (*progress)(void *context, uint64_t done, uint64_t total);
    /* With `has_rank`, a profiler's capture is of this rank whatever its files say. It is a
     * CW_USAGE error if they are of several ranks. */
    bool has_rank;
    int64_t rank;
    /* Patterns for more kernels that communicate, with commas between them. May be NULL. */
    const char *comm_kernels;
    /* How many files may be read at once. With 0 or 1, all happens on the caller's thread. */
    size_t threads;
} cw_import_options;

typedef struct {
    uint64_t files;    /* That gave records. */
    uint64_t records;  /* Passed to `batch`. */
    uint64_t skipped;  /* Lines or entries that could not be used. */
    uint64_t damaged;  /* A profiler's files that are cut or unreadable, even if others stood in. */
    uint64_t unranked; /* Captures whose rank neither their files nor their names give. */
    uint64_t benchmarks; /* Files of which NCCL's log is read, and a benchmark's results not. */
} cw_import_totals;

/* Reads files, pipes, "-" (standard input) and folders, which are walked in sorted order.
 *
 * A profiler's files are read last, capture by capture, and its by-products are passed over.
 * A file of no known format is a warning when found in a folder and a failure when named. After a
 * failure the other paths are still read, and the error returned is the last one: the earlier ones
 * have gone to `warning`. Finding no record at all is a failure too. So an error with
 * totals->records above 0 means a partial import. `totals` is always filled in, unless NULL. */
CW_MUST_USE cw_error *cw_import(const char *const *paths, size_t path_count,
                                const cw_import_options *options, cw_import_totals *totals);
