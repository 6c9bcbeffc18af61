/* NCCL's files for cw_import(), which hands over all of them at once: Inspector's and the INFO log
 * tell of the same processes, and each helps to find the other's ranks. */
#include <stdlib.h>

#include "agent/importers/format.h"
#include "agent/importers/nccl/inspector.h"
#include "agent/importers/nccl/log.h"
#include "agent/importers/nccl/log_line.h"
#include "common/memory.h"
#include "common/plural.h"

enum {
    HEAD_SIZE = 64 << 10,
    LONG_HEAD_SIZE = 32 << 20, /* For a file that begins with a long line. */
};

typedef struct {
    const cw_kept_file *file;
    cw_nccl_log *log; /* NULL for Inspector's. */
    cw_inspector_file known;
} surveyed_file;

typedef struct {
    const cw_import_options *options;
    cw_import_totals *totals;
    cw_nccl_census census;
    cw_inspector inspector;
    cw_array files; /* surveyed_file */
} import_state;

static bool recognise(cw_bytes head, const char **hint)
{
    return head.size && (cw_inspector_recognise(head, hint) || cw_log_recognise(head));
}

static void note_trouble(import_state *self, const cw_input *input, const char *name)
{
    const cw_error *trouble = cw_input_trouble(input);
    if (!trouble)
        return;
    self->totals->damaged++;
    cw_import_warn(self->options, "%s: %s; what came before is kept", name, trouble->message);
}

static cw_error *survey(import_state *self, const cw_kept_file *file)
{
    cw_input *input;
    CW_TRY(cw_error_wrap(cw_input_open(file->path, 0, &input), "%s", file->name));
    surveyed_file *each = CW_PUSH(&self->files, surveyed_file);
    *each = (surveyed_file){.file = file};
    cw_bytes head = cw_input_peek(input, HEAD_SIZE);
    if (!cw_log_recognise(head) && !cw_inspector_recognise(head, &(const char *){NULL}))
        head = cw_input_peek(input, LONG_HEAD_SIZE);
    /* Only zeros or damage can put Inspector's first line beyond the head. */
    if (cw_inspector_recognise(head, &(const char *){NULL}) || (head.size && !head.data[0])) {
        cw_inspector_survey(&self->inspector, &each->known, input, self->options);
    } else {
        each->log = cw_nccl_log_new(&self->census, CW_NULL);
        cw_nccl_log_read(each->log, file->name, input, self->options);
    }
    note_trouble(self, input, file->name);
    cw_input_close(input);
    return NULL;
}

/* A log joins whatever attempt is the latest, so it comes after what makes one. */
static int in_reading_order(const void *left, const void *right)
{
    const surveyed_file *a = left, *b = right;
    int orders[] = {(a->log != NULL) - (b->log != NULL),
                    cw_compare(a->known.first_ns, b->known.first_ns),
                    strverscmp(a->file->name, b->file->name)};
    return cw_first_order(orders, CW_COUNT(orders));
}

static void warn_of_ranks(import_state *self)
{
    size_t inferred = 0, guessed = 0;
    CW_EACH (const cw_nccl_process, process, &self->census.processes.items) {
        inferred += process->standing == CW_NCCL_INFERRED;
        guessed += process->standing == CW_NCCL_GUESSED;
    }
    const char *name = CW_AT(&self->files, surveyed_file, 0)->file->name;
    const char *others = self->files.count > 1 ? " and others" : "";
    if (inferred)
        cw_import_warn(self->options,
                       "%s%s: no communicator of all ranks gives %zu global rank%s, so the order "
                       "in the smaller ones and of hosts is taken",
                       name, others, inferred, cw_plural(inferred));
    if (guessed)
        cw_import_warn(
            self->options,
            "%s%s: no communicator has all ranks and some files are missing, so the "
            "processes are just numbered from 0; import all of the job's files together, "
            "or give one its --rank",
            name, others);
}

static cw_error *send_log(import_state *self, surveyed_file *each)
{
    uint64_t before = self->totals->records;
    CW_TRY(cw_nccl_log_send(each->log, self->options, self->totals));
    size_t unranked = cw_nccl_log_count(each->log, CW_NCCL_UNRANKED);
    if (unranked)
        cw_import_warn(self->options, "%s: nothing tells the global rank of %zu of its processes",
                       each->file->name, unranked);
    else if (self->totals->records == before)
        cw_import_warn(self->options,
                       "%s: skipped: this log of NCCL sets up no communicator; NCCL_DEBUG_SUBSYS "
                       "must include INIT",
                       each->file->name);
    return NULL;
}

static cw_error *read_inspector(import_state *self, surveyed_file *each)
{
    const char *name = each->file->name;
    const cw_inspector_file *known = &each->known;
    if (known->opening && !known->has_others && !cw_census_ranked(&self->census, known->process)) {
        self->totals->unranked++;
        cw_import_warn(self->options,
                       "%s: skipped: nothing tells its global rank; --rank gives it one", name);
        return NULL;
    }
    cw_input *input;
    CW_TRY(cw_error_wrap(cw_input_open(each->file->path, 0, &input), "%s", name));
    cw_error *error =
        cw_inspector_read(&self->inspector, &each->known, name, input, self->options, self->totals);
    cw_input_close(input);
    return error;
}

static cw_error *read_files(import_state *self, const cw_kept_file *files, size_t count)
{
    for (size_t i = 0; i < count; i++)
        CW_TRY(survey(self, &files[i]));
    if (self->options->has_rank && self->census.processes.items.count > 1)
        return cw_error_new(CW_USAGE, "--rank is for the files of one process, unlike %s%s",
                            files->name, count > 1 ? " and the others" : "");
    cw_census_settle(&self->census, 0);
    cw_array_sort(&self->files, sizeof(surveyed_file), in_reading_order);
    warn_of_ranks(self);
    CW_EACH (surveyed_file, each, &self->files) {
        uint64_t before = self->totals->records;
        CW_TRY(each->log ? send_log(self, each) : read_inspector(self, each));
        self->totals->files += self->totals->records > before;
    }
    return NULL;
}

static cw_error *read_all(const cw_kept_file *files, size_t count, const cw_import_options *options,
                          cw_import_totals *totals)
{
    import_state self = {.options = options, .totals = totals};
    cw_census_init(&self.census);
    cw_inspector_init(&self.inspector, &self.census);
    cw_error *error = read_files(&self, files, count);
    CW_EACH (surveyed_file, each, &self.files)
        cw_nccl_log_free(each->log);
    cw_array_free(&self.files);
    cw_inspector_free(&self.inspector);
    cw_census_free(&self.census);
    return error;
}

const cw_importer cw_nccl_importer = {
    .origin = CW_ORIGIN_INSPECTOR,
    .recognise = recognise,
    .read_together = read_all,
};
