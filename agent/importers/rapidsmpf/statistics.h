/* What a file of RapidsMPF's statistics holds, as JSON or as text: docs/counters.md. */
#pragma once

#include <sys/stat.h>

#include "agent/importers/importer.h"
#include "agent/importers/input.h"

enum {
    CW_MAX_FILE_COUNTERS = 1 << 20
};

/* One JSON document or one report. */
typedef struct {
    int64_t rank; /* These two are CW_NULL unless the log states them. */
    int64_t time_ns;
    cw_array counters;  /* cw_counter, without rank and time. */
    bool is_open;       /* Nothing marks the report's end, so lines may be missing. */
    bool ends_in_doubt; /* Its last counter is from a line that may be cut, and still reads well. */
} cw_stats_snapshot;

/* Zeroed, it is empty. */
typedef struct {
    cw_array snapshots; /* cw_stats_snapshot, in the order in which they begin. */
    cw_symbols symbols;
    size_t size; /* Snapshots and counters. */
    bool is_text;
    cw_array warnings; /* char *: what follows the name of the file, such as ":12: cause". */
    uint64_t skipped;  /* Entries that could not be read. */
    cw_error *damage;  /* Why there are no more snapshots than these, or NULL. */
} cw_statistics;

/* Judges a file by its first bytes. */
bool cw_statistics_recognise(cw_bytes head);

/* Reads either form to its end. What is wrong with it is in the result, which the caller frees. */
void cw_statistics_read(cw_input *input, cw_statistics *statistics);
void cw_statistics_free(cw_statistics *statistics);

/* Passes on the warnings and the damage. */
void cw_statistics_warn(const cw_statistics *statistics, const char *name,
                        const cw_import_options *options);

/* Equal for snapshots that say the same. */
uint64_t cw_snapshot_digest(const cw_stats_snapshot *snapshot);

/* When a file was written, as a time that records can have. */
int64_t cw_modified_ns(const struct stat *status);

/* Where a snapshot belongs. */
typedef struct {
    int64_t rank, time_ns;
    bool is_untimed;  /* `time_ns` only gives its order. */
    int64_t since_ns; /* As in cw_counter. */
    /* What the snapshot is known by, so that it counts once whatever time it comes with. With 0 it
     * is known by its time. */
    uint64_t identity;
} cw_snapshot_place;

/* The time is the snapshot's own, else just before the file's, which only the last one has. `seen`
 * starts zeroed and is freed by the caller: it tells a snapshot from equal ones before it. */
cw_snapshot_place cw_snapshot_place_of(const cw_statistics *statistics, size_t index, int64_t rank,
                                       int64_t modified_ns, cw_map *seen);

/* The errors are those of options->batch. */
CW_MUST_USE cw_error *cw_snapshot_send(const cw_statistics *statistics, size_t index,
                                       const cw_snapshot_place *place, const char *name,
                                       const cw_import_options *options, cw_import_totals *totals);
