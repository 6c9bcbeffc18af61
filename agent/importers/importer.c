#include "agent/importers/importer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "agent/importers/database.h"
#include "agent/importers/file_list.h"
#include "agent/importers/format.h"
#include "agent/importers/scratch.h"
#include "agent/importers/turns.h"

enum {
    MAGIC_SIZE = 16
};

typedef struct {
    const cw_importer *importer; /* One of these two is set. */
    const cw_capture_importer *capture_importer;
    cw_claimed_file file;
} claim;

typedef struct {
    cw_import_run shared;
    cw_array files;    /* cw_listed_file */
    cw_array claims;   /* claim */
    cw_array copies;   /* char *: the paths of pipes' copies. */
    cw_error *failure; /* The latest. */
    bool stopped;      /* By the `batch` callback. */
} import_state;

/* The first look at one file, which for some formats is also the last. */
typedef struct {
    import_state *import; /* Changed only in turn. */
    cw_import_run *run;
    const cw_listed_file *file;
    cw_array claims; /* claim */
    bool stopped;
} visit;

static uint64_t hash_on(uint64_t seed, const char *text)
{
    return XXH3_64bits_withSeed(text ? text : "", text ? strlen(text) : 0, seed);
}

static const char *name_of(const cw_listed_file *file)
{
    return strcmp(file->path, "-") == 0 ? "standard input" : file->path;
}

/* Takes over `error`. */
static void fail(import_state *run, cw_error *error)
{
    if (run->failure)
        cw_import_warn(run->shared.options, "%s", run->failure->message);
    cw_error_free(run->failure);
    run->failure = error;
}

/* For a file that holds nothing to import: an error if that `matters`, else a warning. */
static cw_error *pass_over(const visit *self, bool matters, const char *why)
{
    if (matters)
        return cw_error_new(CW_FAILED, "%s", why);
    cw_import_warn(self->run->options, "%s: skipped: %s", name_of(self->file), why);
    return NULL;
}

/* A pattern such as rank-*.jsonl may well match the file of a rank that wrote nothing. */
static bool is_alone(const visit *self)
{
    return self->file->named && self->import->files.count == 1;
}

static cw_error *read_as(visit *self, cw_input *input, const cw_importer *importer)
{
    cw_import_run *run = self->run;
    cw_reading reading = {
        .options = run->options,
        .totals = &run->totals,
        .name = name_of(self->file),
        .input = input,
        .origin = importer->origin,
        .bytes_before = run->bytes_done,
        .bytes_total = run->bytes_total,
    };
    if (run->options->has_rank && importer == &cw_events_importer)
        return cw_error_new(CW_USAGE, "--rank is for a profiler's files; events name their ranks");
    CW_TRY(cw_input_identify(input, &reading.source));
    cw_error *error = importer->read(input, &reading);
    if (!error)
        error = cw_reading_finish(&reading);
    cw_reading_free(&reading);
    self->stopped = reading.refused;
    run->totals.files += reading.added > 0;
    if (error)
        return error;

    const cw_error *trouble = cw_input_trouble(input);
    if (trouble && trouble->code != CW_CORRUPT)
        return cw_error_new(CW_FAILED, "%s", trouble->message);
    if (trouble)
        cw_import_warn(run->options, "%s: %s; what came before is kept", reading.name,
                       trouble->message);
    return reading.added ? NULL : pass_over(self, is_alone(self), "no usable record");
}

/* A capture's files are read later, and some of them twice. */
static cw_error *copy_pipe(const visit *self, cw_input *input, const char **path)
{
    FILE *copy;
    char *made;
    CW_TRY(cw_scratch_open(&copy, &made));
    *path = *CW_PUSH(&self->import->copies, char *) = made;
    cw_bytes chunk;
    while ((chunk = cw_input_peek(input, 1)).size && fwrite(chunk.data, chunk.size, 1, copy))
        cw_input_consume(input, chunk.size);
    return fclose(copy) || chunk.size ? cw_scratch_error(errno) : NULL;
}

static void add_claim(visit *self, const char *path, const cw_recognition *found)
{
    const cw_listed_file *file = self->file;
    *CW_PUSH(&self->claims, claim) =
        (claim){found->importer,
                found->capture_importer,
                {name_of(file), path, path != file->path, file->size, found->format}};
}

static bool is_pipe(const cw_listed_file *file)
{
    return file->type == CW_FILE_STREAM || strcmp(file->path, "-") == 0;
}

/* `path` is the file's own, or that of its copy. */
static cw_error *read_input(visit *self, const char *path, cw_input *input)
{
    const cw_listed_file *file = self->file;
    cw_recognition found = cw_recognise(input, path);
    self->run->totals.benchmarks += found.importer && found.is_benchmark;
    if (found.importer && !found.importer->read_together)
        return read_as(self, input, found.importer);
    if (found.importer || found.capture_importer) {
        if (is_pipe(file) && path == file->path)
            CW_TRY(copy_pipe(self, input, &path));
        add_claim(self, path, &found);
        if (found.second_importer)
            *CW_PUSH(&self->claims, claim) =
                (claim){found.second_importer, .file = {name_of(file), path}};
        return NULL;
    }
    cw_path_kind kind;
    if (cw_profiler_of(path, &kind) && !found.is_packed && !is_alone(self))
        return NULL;
    const cw_error *trouble = cw_input_trouble(input);
    if (trouble)
        return pass_over(self, file->named || trouble->code != CW_CORRUPT, trouble->message);
    if (cw_input_peek(input, 1).size == 0)
        return pass_over(self, is_alone(self), "it is empty");
    return pass_over(self, file->named, found.why);
}

static cw_error *open_and_read(visit *self, const char *path)
{
    const cw_listed_file *file = self->file;
    cw_input *input;
    CW_TRY(cw_input_open(path, self->run->seed, &input));
    /* A database shows what it holds only when it is whole and on disk. */
    bool needs_copy =
        is_pipe(file) && path == file->path && cw_is_database(cw_input_peek(input, MAGIC_SIZE));
    cw_error *error = needs_copy ? copy_pipe(self, input, &path) : read_input(self, path, input);
    self->run->bytes_done += file->type == CW_FILE_STREAM ? cw_input_offset(input) : 0;
    cw_input_close(input);
    return needs_copy && !error ? open_and_read(self, path) : error;
}

static cw_error *read_file(visit *self)
{
    const cw_listed_file *file = self->file;
    if (file->type == CW_FILE_MISSING && file->named && file->errnum == ENOENT)
        return cw_error_new(CW_NOT_FOUND, "no such file or folder");
    if (file->type == CW_FILE_MISSING) {
        bool broken_link = file->errnum == ENOENT || file->errnum == ELOOP;
        return pass_over(self, file->named || !broken_link, strerror(file->errnum));
    }
    /* Opening a pipe that nobody writes to would wait for ever. */
    if (file->type == CW_FILE_STREAM && !file->named)
        return pass_over(self, false, "not a regular file");

    cw_path_kind kind;
    const cw_capture_importer *profiler = cw_profiler_of(file->path, &kind);
    if (kind != CW_BYPRODUCT_PATH || is_alone(self))
        return open_and_read(self, file->path);
    add_claim(self, file->path, &(cw_recognition){.capture_importer = profiler});
    return NULL;
}

/* Takes over `error`, which is the file's. */
static cw_error *end_visit(const visit *self, cw_turn *turn, cw_error *error)
{
    cw_error *ending = cw_turn_await(turn);
    if (ending) {
        cw_error_free(error);
        return ending;
    }
    if (error)
        fail(self->import, cw_error_wrap(error, "%s", name_of(self->file)));
    CW_EACH (const claim, each, &self->claims)
        *CW_PUSH(&self->import->claims, claim) = *each;
    cw_import_advance(self->run, self->claims.count ? 0 : self->file->size);
    return NULL;
}

static cw_error *visit_file(void *context, cw_turn *turn)
{
    import_state *run = context;
    visit self = {run, &turn->run, .file = CW_AT(&run->files, cw_listed_file, turn->index)};
    /* What is taken from a pipe cannot be read again, and two names may mean the same one. */
    if (is_pipe(self.file))
        CW_TRY(cw_turn_await(turn));
    cw_error *error = read_file(&self);
    error = self.stopped ? error : end_visit(&self, turn, error);
    cw_array_free(&self.claims);
    return error;
}

/* Takes over `error`. */
static void stop_on(import_state *run, cw_error *error)
{
    run->stopped = error != NULL;
    if (error)
        fail(run, error);
}

/* Those of the format of `first`, whose claims are then spent. */
static void read_together(import_state *run, claim *first)
{
    const cw_importer *importer = first->importer;
    cw_array files = {0};
    uint64_t size = 0;
    CW_EACH (claim, each, &run->claims) {
        if (each->importer != importer)
            continue;
        *CW_PUSH(&files, cw_kept_file) = (cw_kept_file){each->file.path, each->file.name};
        size += each->file.size;
        each->importer = NULL;
    }
    stop_on(run, importer->read_together(&run->shared, files.items, files.count));
    cw_import_advance(&run->shared, size);
    cw_array_free(&files);
}

static void read_captures(import_state *run, const cw_capture_importer *importer)
{
    cw_array files = {0};
    CW_EACH (const claim, each, &run->claims) {
        if (each->capture_importer == importer)
            *CW_PUSH(&files, cw_claimed_file) = each->file;
    }
    if (files.count)
        stop_on(run, importer->read(&run->shared, &files));
    cw_array_free(&files);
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
    uint64_t seed = hash_on(hash_on(0, options->job), options->attempt_token);
    import_state run = {.shared = {.options = options, .seed = seed}};
    for (size_t i = 0; i < path_count; i++)
        cw_file_list_add(&run.files, paths[i]);
    run.shared.bytes_total = total_size(&run.files);

    stop_on(&run, cw_take_turns(&run.shared, run.files.count, visit_file, &run));
    CW_EACH (claim, each, &run.claims) {
        if (each->importer && !run.stopped)
            read_together(&run, each);
    }
    for (size_t i = 0; cw_capture_importers[i] && !run.stopped; i++)
        read_captures(&run, cw_capture_importers[i]);
    if (!run.failure && !run.shared.totals.records)
        run.failure = cw_error_new(CW_FAILED, "found nothing to import in %s",
                                   path_count == 1 ? paths[0] : "these paths");
    CW_EACH (char *, copy, &run.copies) {
        unlink(*copy);
        free(*copy);
    }
    cw_array_free(&run.copies);
    cw_array_free(&run.claims);
    cw_file_list_free(&run.files);
    if (totals)
        *totals = run.shared.totals;
    return run.failure;
}

void cw_import_advance(cw_import_run *run, uint64_t bytes)
{
    run->bytes_done += bytes;
    if (run->options->progress)
        run->options->progress(run->options->context, run->bytes_done, run->bytes_total);
}
