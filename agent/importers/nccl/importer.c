/* NCCL's files for cw_import(), which hands over all of them at once: Inspector's and the INFO log
 * tell of the same processes, and each helps to find the other's ranks. */
#include <stdlib.h>

#include "agent/importers/format.h"
#include "agent/importers/nccl/inspector.h"
#include "agent/importers/nccl/log.h"
#include "agent/importers/nccl/log_line.h"
#include "agent/importers/turns.h"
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
    size_t chain; /* Its place among the chains, */
    size_t after; /* and how many of all files must have been read before it. */
} surveyed_file;

/* Files that must be read in order, since a call that two of them hold counts once. */
typedef struct {
    int64_t process;
    size_t end; /* One more than the index of its last file. */
    cw_inspector inspector;
} chain;

typedef struct {
    const cw_import_options *options;
    cw_nccl_census census;
    cw_array files; /* surveyed_file */
    cw_map chains;
} import_state;

static bool recognise(cw_bytes head, const char **hint)
{
    return head.size && (cw_inspector_recognise(head, hint) || cw_log_recognise(head));
}

static void note_trouble(cw_import_run *run, const cw_input *input, const char *name)
{
    const cw_error *trouble = cw_input_trouble(input);
    if (!trouble)
        return;
    run->totals.damaged++;
    cw_import_warn(run->options, "%s: %s; what came before is kept", name, trouble->message);
}

static cw_error *survey_into(cw_nccl_census *census, surveyed_file *each, cw_import_run *run)
{
    const cw_kept_file *file = each->file;
    cw_input *input;
    CW_TRY(cw_error_wrap(cw_input_open(file->path, 0, &input), "%s", file->name));
    cw_bytes head = cw_input_peek(input, HEAD_SIZE);
    if (!cw_log_recognise(head) && !cw_inspector_recognise(head, &(const char *){NULL}))
        head = cw_input_peek(input, LONG_HEAD_SIZE);
    /* Only zeros or damage can put Inspector's first line beyond the head. */
    if (cw_inspector_recognise(head, &(const char *){NULL}) || (head.size && !head.data[0])) {
        cw_inspector_survey(&(cw_inspector){.census = census}, &each->known, input, run->options);
    } else {
        each->log = cw_nccl_log_new(census, CW_NULL);
        cw_nccl_log_read(each->log, file->name, input, run->options);
    }
    note_trouble(run, input, file->name);
    cw_input_close(input);
    return NULL;
}

static cw_error *survey(void *context, cw_turn *turn)
{
    import_state *self = context;
    surveyed_file *each = CW_AT(&self->files, surveyed_file, turn->index);
    cw_nccl_census own;
    cw_census_init(&own);
    cw_error *error = survey_into(&own, each, &turn->run);
    error = error ? error : cw_turn_await(turn);
    if (!error)
        cw_census_merge(&self->census, &own);
    if (each->log)
        cw_nccl_log_move(each->log, &self->census);
    cw_census_free(&own);
    return error;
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

/* One for each process, or just one if some file mixes processes. */
static void link_chains(import_state *self)
{
    bool is_mixed = false;
    CW_EACH (const surveyed_file, each, &self->files)
        is_mixed |= each->known.has_others != 0;
    for (size_t i = 0; i < self->files.count; i++) {
        surveyed_file *each = CW_AT(&self->files, surveyed_file, i);
        bool is_new;
        chain *own =
            cw_map_insert(&self->chains, &(int64_t){is_mixed ? 0 : each->known.process}, &is_new);
        if (is_new)
            cw_inspector_init(&own->inspector, &self->census);
        each->chain = (size_t)(own - CW_AT(&self->chains.items, chain, 0));
        each->after = own->end;
        own->end = i + 1;
    }
}

static cw_error *send_log(surveyed_file *each, cw_import_run *run)
{
    CW_TRY(cw_nccl_log_send(each->log, run->options, &run->totals));
    size_t unranked = cw_nccl_log_count(each->log, CW_NCCL_UNRANKED);
    if (unranked)
        cw_import_warn(run->options, "%s: nothing tells the global rank of %zu of its processes",
                       each->file->name, unranked);
    else if (!run->totals.records)
        cw_import_warn(run->options,
                       "%s: skipped: this log of NCCL sets up no communicator; NCCL_DEBUG_SUBSYS "
                       "must include INIT",
                       each->file->name);
    return NULL;
}

static cw_error *read_inspector(import_state *self, surveyed_file *each, cw_import_run *run)
{
    const char *name = each->file->name;
    const cw_inspector_file *known = &each->known;
    if (known->opening && !known->has_others && !cw_census_ranked(&self->census, known->process)) {
        run->totals.unranked++;
        cw_import_warn(run->options,
                       "%s: skipped: nothing tells its global rank; --rank gives it one", name);
        return NULL;
    }
    cw_input *input;
    CW_TRY(cw_error_wrap(cw_input_open(each->file->path, 0, &input), "%s", name));
    cw_inspector *inspector = &CW_AT(&self->chains.items, chain, each->chain)->inspector;
    cw_error *error =
        cw_inspector_read(inspector, &each->known, name, input, run->options, &run->totals);
    cw_input_close(input);
    return error;
}

static cw_error *read_file(void *context, cw_turn *turn)
{
    import_state *self = context;
    cw_import_run *run = &turn->run;
    surveyed_file *each = CW_AT(&self->files, surveyed_file, turn->index);
    CW_TRY(cw_turn_await_first(turn, each->after));
    CW_TRY(each->log ? send_log(each, run) : read_inspector(self, each, run));
    run->totals.files += run->totals.records > 0;
    return NULL;
}

static cw_error *read_files(import_state *self, cw_import_run *run, const cw_kept_file *files,
                            size_t count)
{
    for (size_t i = 0; i < count; i++)
        *CW_PUSH(&self->files, surveyed_file) = (surveyed_file){.file = &files[i]};
    CW_TRY(cw_take_turns(run, count, survey, self));
    if (self->options->has_rank && self->census.processes.items.count > 1)
        return cw_error_new(CW_USAGE, "--rank is for the files of one process, unlike %s%s",
                            files->name, count > 1 ? " and the others" : "");
    cw_census_settle(&self->census, 0);
    cw_array_sort(&self->files, sizeof(surveyed_file), in_reading_order);
    warn_of_ranks(self);
    link_chains(self);
    return cw_take_turns(run, count, read_file, self);
}

static cw_error *read_all(cw_import_run *run, const cw_kept_file *files, size_t count)
{
    import_state self = {.options = run->options, .chains = CW_MAP(chain, 1)};
    cw_census_init(&self.census);
    cw_error *error = read_files(&self, run, files, count);
    CW_EACH (surveyed_file, each, &self.files)
        cw_nccl_log_free(each->log);
    cw_array_free(&self.files);
    CW_EACH (chain, each, &self.chains.items)
        cw_inspector_free(&each->inspector);
    cw_map_free(&self.chains);
    cw_census_free(&self.census);
    return error;
}

const cw_importer cw_nccl_importer = {
    .origin = CW_ORIGIN_INSPECTOR,
    .recognise = recognise,
    .read_together = read_all,
};
