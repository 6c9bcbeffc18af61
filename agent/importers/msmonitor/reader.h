/* Reads msMonitor's JSON Lines, whole or as they grow: docs/sources.md.
 *
 * A process writes many files, and says who it is only in the last. So all text is first surveyed,
 * and then read, file by file in the order of cw_msmonitor_compare().
 *
 * A file's source is named after its first timed line, and a position is a line's place among the
 * timed ones. Both survive growing, renaming and packing. So the aggregator stores each call once,
 * even if two readings that saw different files give it different numbers. */
#pragma once

#include "agent/importers/importer.h"
#include "agent/importers/input.h"
#include "agent/importers/msmonitor/line.h"
#include "agent/importers/msmonitor/numbering.h"

/* What is known across files, of any number of jobs. The maps' items are plain numbers. */
typedef struct {
    cw_numbering numbering;
    cw_map marks; /* How far each source has been read. */
    cw_map ranks; /* Of processes, and of files that may get another name. */
    cw_map sizes; /* Of groups. */
    bool has_met_unknown_kind;
} cw_msmonitor;

/* What is known of one file, in plain numbers. */
typedef struct {
    cw_msmonitor_name name;
    int64_t process; /* A hash of its job, folder and pid. */
    int64_t opening; /* A hash of its job and its first timed line; 0 until there is one. */
    int64_t start_ns, device; /* Of that line. */
    int64_t rank;
    int64_t lines, position; /* That have been read. */
    int64_t skipped, warnings;
} cw_msmonitor_file;

void cw_msmonitor_init(cw_msmonitor *monitor);
void cw_msmonitor_free(cw_msmonitor *monitor);

cw_msmonitor_file cw_msmonitor_file_at(const char *path, const cw_import_options *options);

/* `input` holds the file's next whole lines. */
void cw_msmonitor_survey(cw_msmonitor *monitor, cw_msmonitor_file *file, cw_input *input,
                         const cw_import_options *options);

/* Sets file->rank from all that has been surveyed. False if nothing gives it. */
bool cw_msmonitor_find_rank(cw_msmonitor *monitor, cw_msmonitor_file *file);

/* For the file and for the others of its process that name none. */
void cw_msmonitor_set_rank(cw_msmonitor *monitor, cw_msmonitor_file *file, int64_t rank);

int cw_msmonitor_compare(const cw_msmonitor_file *a, const cw_msmonitor_file *b);

/* The file must have its rank. `name` is for messages. The errors are those of options->batch. */
CW_MUST_USE cw_error *cw_msmonitor_read(cw_msmonitor *monitor, cw_msmonitor_file *file,
                                        const char *name, cw_input *input,
                                        const cw_import_options *options, cw_import_totals *totals);
