#include "tests/simulator/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/importers/events_writer.h"
#include "common/files.h"
#include "common/memory.h"

enum {
    HELD_RECORDS = 4096,
    HELD_RECORDS_PER_FILE = 32,
};

/* A job may have more ranks than a process may have open files, so records are held for a while
 * and then appended to one file after another. */
typedef struct {
    cw_sim_output output;
    const char *path;
    bool per_rank;
    size_t file_count;
    cw_records *held; /* For each file, without text. */
    size_t held_count;
    size_t group_file;
    bool created;
    cw_error *error;
} file_output;

static cw_error *write_records(const file_output *files, cw_records records, FILE *out,
                               const char *name)
{
    records.symbols = *files->output.symbols;
    cw_events_writer *writer = cw_events_writer_open(out, name);
    cw_error_free(cw_events_writer_add(writer, &records)); /* Closing tells it again. */
    return cw_events_writer_close(writer);
}

static cw_error *append_to(const file_output *files, size_t index, const char *path)
{
    if (strcmp(path, "-") == 0)
        return write_records(files, files->held[index], stdout, "standard output");
    FILE *out = fopen(path, files->created ? "a" : "w");
    if (!out)
        return cw_error_errno(errno, "cannot write %s", path);
    cw_error *error = write_records(files, files->held[index], out, path);
    if (fclose(out) != 0 && !error)
        return cw_error_errno(errno, "cannot write %s", path);
    return error;
}

static void flush(file_output *files)
{
    if (files->per_rank && !files->created && !files->error)
        files->error = cw_make_writable_folder(files->path);
    for (size_t i = 0; i < files->file_count; i++) {
        char *path = files->per_rank ? cw_format("%s/rank-%zu.jsonl", files->path, i)
                                     : cw_strdup(files->path);
        if (!files->error)
            files->error = append_to(files, i, path);
        free(path);
        cw_records_free(&files->held[i]);
    }
    files->held_count = 0;
    files->created = true;
}

static void on_record(cw_sim_output *output, cw_kind kind, const void *record, int64_t due_ns)
{
    (void)due_ns;
    file_output *files = (file_output *)output;
    /* A file shows a death by its heartbeats' end, and has no line for a rank that says nothing. */
    if ((kind == CW_PROGRESS && ((const cw_progress *)record)->liveness == CW_DIED) ||
        (kind == CW_PROCESS && ((const cw_process *)record)->host == CW_NULL))
        return;
    size_t index = files->per_rank ? (size_t)((const cw_record *)record)->rank : 0;
    if (kind == CW_MEMBER) {
        if (((const cw_member *)record)->local_rank == 0)
            files->group_file = index;
        index = files->group_file;
    } else if (files->held_count > HELD_RECORDS + HELD_RECORDS_PER_FILE * files->file_count) {
        flush(files);
    }
    cw_records_copy(&files->held[index], kind, record, NULL);
    files->held_count++;
}

static cw_error *on_advance(cw_sim_output *output, int64_t true_ns)
{
    file_output *files = (file_output *)output;
    if (true_ns == INT64_MAX)
        flush(files);
    cw_error *error = files->error;
    files->error = NULL;
    return error;
}

static void on_free(cw_sim_output *output)
{
    file_output *files = (file_output *)output;
    for (size_t i = 0; i < files->file_count; i++)
        cw_records_free(&files->held[i]);
    cw_error_free(files->error);
    free(files->held);
    free(files);
}

cw_sim_output *cw_sim_files_new(const cw_sim_options *options, const char *path, bool per_rank)
{
    file_output *files = cw_alloc(sizeof *files);
    files->output = (cw_sim_output){NULL, on_record, on_advance, .free = on_free};
    files->path = path;
    files->per_rank = per_rank;
    files->file_count = per_rank ? (size_t)cw_sim_ranks(options) : 1;
    files->held = cw_alloc(files->file_count * sizeof(cw_records));
    return &files->output;
}
