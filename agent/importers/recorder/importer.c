/* Dumps of PyTorch's Flight Recorder for cw_import(), which hands over all of them at once. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "agent/importers/decimal.h"
#include "agent/importers/draft.h"
#include "agent/importers/format.h"
#include "agent/importers/recorder/counters.h"
#include "agent/importers/recorder/members.h"
#include "agent/importers/recorder/operations.h"
#include "agent/importers/recorder/series.h"
#include "agent/importers/turns.h"
#include "common/memory.h"
#include "proto/limits.h"

typedef struct {
    cw_import_run *run;
    cw_array ranks; /* rank_files */
    cw_dump_members members;
    cw_dump_counters counters;
    size_t blank_count; /* Dumps in which nothing at all was recorded. */
} dump_import;

typedef struct {
    const cw_kept_file *file;
    int64_t rank;
    cw_dump dump; /* Only while its rank is being read. */
    bool is_usable;
} dump_file;

typedef struct {
    dump_file *first, *end;
} rank_files;

/* The digits that end the name, or the last part of it before its extensions. */
static int64_t rank_in_name(const char *path)
{
    const char *name = basename(path), *end = name + strlen(name);
    while (end > name && !isdigit((unsigned char)end[-1])) {
        const char *dot = memrchr(name, '.', (size_t)(end - name));
        end = dot ? dot : name;
    }
    const char *start = end;
    while (start > name && isdigit((unsigned char)start[-1]))
        start--;
    int64_t rank = cw_decimal_scaled((cw_bytes){start, (size_t)(end - start)}, 0);
    return rank < CW_MAX_RANKS ? rank : CW_NULL;
}

/* A pipe is called /dev/fd/63 or the like, which says nothing. */
static int64_t named_rank(const cw_kept_file *file)
{
    bool is_descriptor = strncmp(file->name, "/dev/fd/", strlen("/dev/fd/")) == 0 ||
                         strncmp(file->name, "/proc/", strlen("/proc/")) == 0;
    return is_descriptor ? CW_NULL : rank_in_name(file->name);
}

/* The source's id covers its records, so that the same import is trimmed away as a whole. */
static cw_error *send_records(cw_import_run *run, const char *name, cw_records *records,
                              const cw_symbols *symbols)
{
    const cw_import_options *options = run->options;
    uint64_t seed =
        (uint64_t)cw_symbol_of(options->job) * 31 + (uint64_t)cw_symbol_of(options->attempt_token);
    cw_reading reading = {.options = options,
                          .totals = &run->totals,
                          .name = name,
                          .source = cw_records_digest(records, seed) | 1,
                          .origin = CW_ORIGIN_RECORDER};
    cw_error *error = NULL;
    for (cw_kind kind = 0; kind < CW_KIND_COUNT; kind++) {
        for (size_t i = 0; i < records->of[kind].count && !error; i++)
            error = cw_reading_add(&reading, reading.added, kind, cw_records_at(records, kind, i),
                                   symbols);
    }
    error = error ? error : cw_reading_finish(&reading);
    cw_reading_free(&reading);
    cw_records_free(records);
    return error;
}

/* Its source is the rank's dumps, so that both forms of one count once. */
static void add_loss(cw_dump *dump, int64_t rank, const char *reason, int64_t count,
                     cw_records *records)
{
    cw_loss *loss = cw_records_add(records, CW_LOSS);
    loss->rank = rank;
    loss->source = cw_symbol_of("flight recorder") ^ rank;
    loss->reason = cw_symbols_add(&dump->symbols, reason);
    loss->count = count;
}

static cw_error *send_dump(dump_import *self, cw_import_run *run, const cw_kept_file *file,
                           cw_dump *dump, int64_t rank)
{
    cw_records records = {0};
    cw_dump_members_separate(&self->members, dump);
    cw_dump_members_add(&self->members, dump, rank, &records);
    cw_progress heartbeat = cw_dump_operations(dump, rank, &records);
    cw_dump_counters_add(&self->counters, dump, &heartbeat);
    if (dump->unusable) {
        cw_import_warn(run->options, "%s: skipped %" PRId64 " of its entries; in the first, %s",
                       file->name, dump->unusable, dump->first_fault);
        run->totals.skipped += (uint64_t)dump->unusable;
        add_loss(dump, rank, "bad entry", dump->unusable, &records);
    }
    self->blank_count += !dump->entries.count && !dump->statuses.items.count;
    run->totals.files++;
    return send_records(run, file->name, &records, &dump->symbols);
}

static cw_error *read_dump(const cw_kept_file *file, cw_dump *dump)
{
    cw_input *input;
    *dump = (cw_dump){0};
    CW_TRY(cw_input_open(file->path, 0, &input));
    cw_error *error = cw_dump_read(input, dump);
    cw_input_close(input);
    return error;
}

static bool check_rank(cw_import_run *run, const dump_file *each)
{
    static const char advice[] =
        "end its name with its rank, " CW_RANK_RANGE ", or import it alone with --rank";
    const cw_dump_group *group = cw_dump_group_without(&each->dump, each->rank);
    if (each->rank == CW_NULL)
        cw_import_warn(run->options,
                       "%s: skipped: a Flight Recorder dump does not say whose it is; %s",
                       each->file->name, advice);
    else if (group)
        cw_import_warn(
            run->options,
            "%s: skipped: it is not of rank %" PRId64 ", which is no member of its group %s; %s",
            each->file->name, each->rank, cw_symbols_text(&each->dump.symbols, group->id), advice);
    else
        return true;
    run->totals.unranked++;
    return false;
}

/* A damaged dump leaves no record, not even of a loss. Its rank is then as unknown as one without
 * a dump, and a whole dump of it that comes later is not held in doubt. */
static void load(cw_import_run *run, dump_file *each)
{
    cw_error *damage = read_dump(each->file, &each->dump);
    if (damage) {
        run->totals.damaged += damage->code != CW_NOT_FOUND;
        cw_import_warn(run->options, "%s: skipped: %s", each->file->name, damage->message);
    }
    each->is_usable = !damage && check_rank(run, each);
    if (!each->is_usable)
        cw_dump_free(&each->dump);
    cw_error_free(damage);
}

static cw_error *import_rank(void *context, cw_turn *turn)
{
    dump_import *self = context;
    const rank_files *files = CW_AT(&self->ranks, rank_files, turn->index);
    dump_file *first = files->first, *end = files->end;
    for (dump_file *each = first; each < end; each++)
        load(&turn->run, each);
    for (dump_file *each = first; each < end; each++) {
        for (const dump_file *other = first; each->is_usable && other < end; other++) {
            if (other != each && other->is_usable)
                cw_dump_learn_from(&each->dump, &other->dump);
        }
    }
    cw_error *error = cw_turn_await(turn);
    for (dump_file *each = first; each < end; each++) {
        if (each->is_usable && !error)
            error = send_dump(self, &turn->run, each->file, &each->dump, each->rank);
        cw_dump_free(&each->dump);
    }
    return error;
}

static int by_rank(const void *left, const void *right)
{
    const dump_file *a = left, *b = right;
    return a->rank != b->rank ? cw_compare(a->rank, b->rank) : cw_compare(a->file - b->file, 0);
}

static cw_error *import_files(dump_import *self, const cw_kept_file *files, size_t count)
{
    const cw_import_options *options = self->run->options;
    dump_file *list = cw_resize(NULL, count, sizeof *list);
    for (size_t i = 0; i < count; i++)
        list[i] = (dump_file){.file = &files[i],
                              .rank = options->has_rank ? options->rank : named_rank(&files[i])};
    qsort(list, count, sizeof *list, by_rank);
    for (dump_file *first = list, *end; first < list + count; first = end) {
        for (end = first; end < list + count && end->rank == first->rank; end++)
            continue;
        *CW_PUSH(&self->ranks, rank_files) = (rank_files){first, end};
    }
    cw_error *error = cw_take_turns(self->run, self->ranks.count, import_rank, self);
    cw_array_free(&self->ranks);
    free(list);
    return error;
}

static cw_error *check_one_rank(const cw_kept_file *files, size_t count)
{
    const cw_kept_file *named = NULL;
    for (const cw_kept_file *file = files; file < files + count; file++) {
        if (named_rank(file) == CW_NULL)
            continue;
        if (named && named_rank(named) != named_rank(file))
            return cw_error_new(CW_USAGE, "--rank is for the files of one rank, unlike %s and %s",
                                named->name, file->name);
        named = file;
    }
    return NULL;
}

static cw_error *read_all(cw_import_run *run, const cw_kept_file *files, size_t count)
{
    const cw_import_options *options = run->options;
    if (options->has_rank)
        CW_TRY(check_one_rank(files, count));
    dump_import self = {.run = run};
    cw_dump_members_init(&self.members);
    cw_dump_counters_init(&self.counters);
    cw_error *error = import_files(&self, files, count);
    if (!error) {
        cw_records records = {0};
        cw_dump_members_complete(&self.members, &records);
        cw_dump_counters_complete(&self.counters, &records);
        cw_symbols_copy_all(&self.members.symbols, &records.symbols);
        error = send_records(run, "the dumps", &records, &self.members.symbols);
    }
    if (self.blank_count == count)
        cw_import_warn(options,
                       "%s: no operation was recorded; is TORCH_FR_BUFFER_SIZE (in older "
                       "releases TORCH_NCCL_TRACE_BUFFER_SIZE) above 0?",
                       files->name);
    cw_dump_members_free(&self.members);
    cw_dump_counters_free(&self.counters);
    return error;
}

const cw_importer cw_recorder_importer = {
    .origin = CW_ORIGIN_RECORDER,
    .recognise = cw_dump_recognise,
    .read_together = read_all,
};
