/* Reads NCCL Inspector's JSON Lines, whole or as they grow: docs/sources.md.
 *
 * All text is first surveyed for the census, and read once that has given ranks. A source is one
 * process's part of a file, named after the file's first line, and a position is a line's number.
 * Both survive growing, renaming and packing, so the aggregator stores each call once. */
#pragma once

#include "agent/importers/input.h"
#include "agent/importers/nccl/census.h"
#include "agent/importers/nccl/inspector_line.h"

/* What is known across files. The maps' items are plain numbers that begin with a process's key. */
typedef struct {
    cw_nccl_census *census; /* Borrowed. */
    cw_map marks;           /* How far each source has been read. */
    cw_map counts;          /* Of the numbers met, for finding gaps. */
    bool is_growing;        /* A number that is missing may then just be late. */
} cw_inspector;

/* What is known of one file, in plain bytes. Zeroed, it is the start. */
typedef struct {
    int64_t opening;           /* A hash of its first line with a header, */
    int64_t process, first_ns; /* and whose that is and when it was written. */
    int64_t has_others;        /* Further processes have lines in it. */
    struct {
        int64_t world_size; /* As the census had it. */
        int64_t lines, skipped, warnings;
        cw_inspector_header header;
    } read;
} cw_inspector_file;

void cw_inspector_init(cw_inspector *inspector, cw_nccl_census *census);
void cw_inspector_free(cw_inspector *inspector);

/* In both, `input` holds the file's next whole lines. */
void cw_inspector_survey(cw_inspector *inspector, cw_inspector_file *file, cw_input *input,
                         const cw_import_options *options);

/* `name` is for messages. The errors are those of options->batch. */
CW_MUST_USE cw_error *cw_inspector_read(cw_inspector *inspector, cw_inspector_file *file,
                                        const char *name, cw_input *input,
                                        const cw_import_options *options, cw_import_totals *totals);
