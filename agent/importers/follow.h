/* Reads events files and those of msMonitor and NCCL as they grow, gzipped or not. The records are
 * those that cw_import() would give. A line that is not whole yet is left for the next time. */
#pragma once

#include "agent/importers/msmonitor/reader.h"
#include "agent/importers/nccl/growing.h"

typedef enum {
    CW_LINES_UNKNOWN, /* It is of another format, or too short to tell. */
    CW_LINES_EVENTS,
    CW_LINES_MSMONITOR,
    CW_LINES_INSPECTOR,
    CW_LINES_NCCL_LOG,
} cw_line_format;

/* How far a file has been read, in plain numbers. Zeroed, it is the start. */
typedef struct {
    int64_t format;
    int64_t surveyed, offset; /* In unpacked bytes. */
    uint64_t digest;          /* Of the first and last bytes that were surveyed. */
    int64_t has_tail;         /* An unfinished line follows them. */
    cw_msmonitor_file msmonitor;
    cw_inspector_file inspector;
    struct {
        uint64_t lines, added, skipped, warnings, beginning;
        int64_t lowest_rank, has_time;
    } events;
} cw_place;

typedef struct {
    const char *path;
    cw_place *place;
    cw_msmonitor *monitor; /* These two are the same for all files. */
    cw_nccl_files *nccl;
    const cw_import_options *options;
} cw_followed;

/* Looks over what is new, and finds the format if it can. If the file no longer holds what it did,
 * this only zeroes the place and sets `*replaced`. Errors do not name the file. */
CW_MUST_USE cw_error *cw_follow_survey(const cw_followed *file, bool *replaced);

/* NULL if enough is known to read it, else what it waits for, as static text: the rank may come
 * later, or from another file. If it was read with a wrong rank, this moves the place back. */
const char *cw_follow_waits_for(const cw_followed *file);

/* Files that are read together must be read in this order, after all have been surveyed. */
int cw_follow_compare(const cw_place *a, const cw_place *b);

/* Reads what has been surveyed, unless the file has been replaced since. */
CW_MUST_USE cw_error *cw_follow_read(const cw_followed *file);
