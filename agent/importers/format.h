/* File formats. To add one, define a cw_importer, or a cw_capture_importer if its files make sense
 * only together, and list it in formats.c. */
#pragma once

#include "agent/importers/input.h"
#include "agent/importers/reading.h"

/* What all the readers of one import share. */
typedef struct {
    const cw_import_options *options;
    cw_import_totals totals;
    uint64_t seed; /* For source ids. */
    uint64_t bytes_done;
    uint64_t bytes_total;
} cw_import_run;

typedef struct {
    cw_origin origin;
    /* Judges a file by its first bytes, which may stop anywhere. For a file that was probably meant
     * to be of this format and is not, it may point `hint` at static text that says what to do. */
    bool (*recognise)(cw_bytes head, const char **hint);
    /* Reads from the start to the end. Bad content is told to `reading` and is no error; the errors
     * are those of cw_reading_add(). */
    cw_error *(*read)(cw_input *input, cw_reading *reading);
    /* In place of `read`, for a stream that goes on from file to file: it gets all of them, last.
     */
    cw_error *(*read_together)(cw_import_run *run, const cw_kept_file *files, size_t count);
} cw_importer;

extern const cw_importer cw_events_importer;
extern const cw_importer cw_kineto_importer;
extern const cw_importer cw_msmonitor_importer;
extern const cw_importer cw_nccl_importer;
extern const cw_importer cw_rapidsmpf_importer;
extern const cw_importer cw_recorder_importer;

/* A file that a cw_capture_importer has taken. */
typedef struct {
    const char *name;   /* For messages. */
    const char *path;   /* Of a regular file, which for a pipe is a copy. */
    bool is_copy;       /* So its path says nothing. */
    uint64_t size;      /* What it counts for in the progress. */
    const void *format; /* From `recognise`. NULL for a by-product. */
} cw_claimed_file;

typedef enum {
    CW_FOREIGN_PATH,
    CW_PROFILER_PATH,  /* Worth one look, and no warning if that finds nothing. */
    CW_BYPRODUCT_PATH, /* Not even opened. */
} cw_path_kind;

/* The formats of one profiler, which writes several files for each rank. */
typedef struct {
    cw_path_kind (*judge_path)(const char *path);
    /* Both give one of its own formats, or NULL. `path` can be opened if `head` begins a database.
     * The second is the last resort, for a file that is too damaged to be recognised. */
    const void *(*recognise)(cw_bytes head, const char *path);
    const void *(*recognise_name)(const char *path);
    /* Gets all its cw_claimed_file at once, when every path has been looked at. Bad content is a
     * warning and no error. */
    cw_error *(*read)(cw_import_run *run, const cw_array *files);
} cw_capture_importer;

extern const cw_capture_importer cw_ascend_importer;

/* Ends with NULL. */
extern const cw_capture_importer *const cw_capture_importers[];

/* What a file is. `importer` and `capture_importer` are not both set. */
typedef struct {
    const cw_importer *importer;
    const cw_importer *second_importer; /* For other lines of the file. It reads files together. */
    const cw_capture_importer *capture_importer;
    const void *format; /* As in cw_claimed_file. */
    const char *why;    /* Static text, if neither is set. */
    bool is_packed;     /* In a way that hides what it is. */
    bool is_benchmark;  /* A suite has written it, though NCCL's log may be in it too. */
} cw_recognition;

/* The profiler that `path` seems to belong to, or NULL. */
const cw_capture_importer *cw_profiler_of(const char *path, cw_path_kind *kind);

/* Nothing of `input` is consumed. */
cw_recognition cw_recognise(cw_input *input, const char *path);

void cw_import_advance(cw_import_run *run, uint64_t bytes);
