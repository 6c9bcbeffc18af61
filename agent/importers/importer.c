#include "agent/importers/importer.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "agent/importers/file_list.h"
#include "agent/importers/format.h"

typedef struct {
    const cw_import_options *options;
    cw_import_totals totals;
    cw_array files; /* cw_listed_file */
    uint64_t seed;
    uint64_t bytes_done;
    uint64_t bytes_total;
    cw_error *failure; /* The latest. */
    bool stopped;      /* By the `batch` callback. */
} import;

static uint64_t hash_on(uint64_t seed, const char *text)
{
    return XXH3_64bits_withSeed(text ? text : "", text ? strlen(text) : 0, seed);
}

static const char *name_of(const cw_listed_file *file)
{
    return strcmp(file->path, "-") == 0 ? "standard input" : file->path;
}

/* Takes over `error`. */
static void fail(import *run, cw_error *error)
{
    if (run->failure)
        cw_import_warn(run->options, "%s", run->failure->message);
    cw_error_free(run->failure);
    run->failure = error;
}

/* For a file that holds nothing to import: an error if that `matters`, else a warning. */
static cw_error *pass_over(import *run, const cw_listed_file *file, bool matters, const char *why)
{
    if (matters)
        return cw_error_new(CW_FAILED, "%s", why);
    cw_import_warn(run->options, "%s: skipped: %s", name_of(file), why);
    return NULL;
}

/* A pattern such as rank-*.jsonl may well match the file of a rank that wrote nothing. */
static bool is_alone(const import *run, const cw_listed_file *file)
{
    return file->named && run->files.count == 1;
}

static cw_error *read_as(import *run, const cw_listed_file *file, cw_input *input,
                         const cw_importer *importer)
{
    cw_reading reading = {
        .options = run->options,
        .totals = &run->totals,
        .name = name_of(file),
        .input = input,
        .origin = importer->origin,
        .bytes_before = run->bytes_done,
        .bytes_total = run->bytes_total,
    };
    CW_TRY(cw_input_identify(input, &reading.source));
    cw_error *error = importer->read(input, &reading);
    if (!error)
        error = cw_reading_finish(&reading);
    cw_reading_free(&reading);
    run->stopped = reading.refused;
    run->totals.files += reading.added > 0;
    if (error)
        return error;

    const cw_error *trouble = cw_input_trouble(input);
    if (trouble && trouble->code != CW_CORRUPT)
        return cw_error_new(CW_FAILED, "%s", trouble->message);
    if (trouble)
        cw_import_warn(run->options, "%s: %s; what came before is kept", reading.name,
                       trouble->message);
    return reading.added ? NULL : pass_over(run, file, is_alone(run, file), "no usable record");
}

static cw_error *read_input(import *run, const cw_listed_file *file, cw_input *input)
{
    const char *why;
    const cw_importer *importer = cw_importer_for(input, &why);
    if (importer)
        return read_as(run, file, input, importer);
    const cw_error *trouble = cw_input_trouble(input);
    if (trouble)
        return pass_over(run, file, file->named || trouble->code != CW_CORRUPT, trouble->message);
    if (cw_input_peek(input, 1).size == 0)
        return pass_over(run, file, is_alone(run, file), "it is empty");
    return pass_over(run, file, file->named, why);
}

static cw_error *read_file(import *run, const cw_listed_file *file)
{
    if (file->type == CW_FILE_MISSING && file->named && file->errnum == ENOENT)
        return cw_error_new(CW_NOT_FOUND, "no such file or folder");
    if (file->type == CW_FILE_MISSING) {
        bool broken_link = file->errnum == ENOENT || file->errnum == ELOOP;
        return pass_over(run, file, file->named || !broken_link, strerror(file->errnum));
    }
    /* Opening a pipe that nobody writes to would wait for ever. */
    if (file->type == CW_FILE_STREAM && !file->named)
        return pass_over(run, file, false, "not a regular file");

    cw_input *input;
    CW_TRY(cw_input_open(file->path, run->seed, &input));
    cw_error *error = read_input(run, file, input);
    run->bytes_done += file->type == CW_FILE_STREAM ? cw_input_offset(input) : 0;
    cw_input_close(input);
    return error;
}

static uint64_t total_size(const cw_array *files)
{
    uint64_t total = 0;
    CW_EACH (const cw_listed_file, file, files) {
        if (file->type == CW_FILE_STREAM && file->named)
            return 0;
        total += file->size;
    }
    return total;
}

cw_error *cw_import(const char *const *paths, size_t path_count, const cw_import_options *options,
                    cw_import_totals *totals)
{
import run = {options, .seed = hash_on(hash_on(0, options->job), options->attempt_token) };
    for (size_t i = 0; i < path_count; i++)
        cw_file_list_add(&run.files, paths[i]);
    run.bytes_total = total_size(&run.files);

    CW_EACH (const cw_listed_file, file, &run.files) {
        cw_error *error = read_file(&run, file);
        if (error)
            fail(&run, run.stopped ? error : cw_error_wrap(error, "%s", name_of(file)));
        if (run.stopped)
            break;
        run.bytes_done += file->size;
        if (options->progress)
            options->progress(options->context, run.bytes_done, run.bytes_total);
    }
    if (!run.failure && !run.totals.records)
        run.failure = cw_error_new(CW_FAILED, "found nothing to import in %s",
                                   path_count == 1 ? paths[0] : "these paths");
    cw_file_list_free(&run.files);
    if (totals)
        *totals = run.totals;
    return run.failure;
}
