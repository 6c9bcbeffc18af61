/* The command bench import. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "agent/importers/file_list.h"
#include "aggregator/data/bench_messages.h"
#include "aggregator/server/messages.h"
#include "cli/bench/changes.h"
#include "cli/bench/logs/draft.h"
#include "cli/bench/logs/reader.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "common/plural.h"
#include "proto/bench_methods.h"
#include "proto/varint.h"

#define NO_RUN "no run of nccl-tests, rccl-tests or OSU's collectives is in it"

enum {
    LOG_FIELD = 2 << 3 | 2 /* The tag of BenchImportRequest's `log`. */
};

typedef struct {
    const char *system;
    cw_bench_statement stated;
    cw_connection connection;
    size_t logs, runs, failed_runs, unchanged;
    size_t refused; /* Files that were meant to be imported, and are not. */
} importing;

static cw_error *read_count(const cw_invocation *invocation, const char *flag, int64_t least,
                            int64_t *count)
{
    const char *text = cw_setting(invocation, flag);
    *count = cw_whole_number(text);
    if (text && (*count < least || *count > INT32_MAX))
        return cw_error_new(CW_USAGE, "--%s takes a whole number from %" PRId64 " on, not '%s'",
                            flag, least, text);
    return NULL;
}

static cw_error *read_statement(const cw_invocation *invocation, cw_bench_statement *stated)
{
    const char *collective = cw_setting(invocation, "collective");
    const char *mask = cw_setting(invocation, "mask");
    stated->collective = collective ? cw_bench_collective_named(collective) : NULL;
    if (collective && !stated->collective)
        return cw_error_new(CW_USAGE,
                            "--collective takes all_reduce, all_gather, reduce_scatter, alltoall, "
                            "alltoallv, broadcast, reduce, gather, scatter, sendrecv or hypercube, "
                            "not '%s'",
                            collective);
    stated->mask = cw_mask_number(mask);
    if (mask && stated->mask == CW_NULL)
        return cw_error_new(CW_USAGE, "--mask takes a hexadecimal number, not '%s'", mask);
    stated->aggregation = cw_bench_aggregation_named(cw_setting(invocation, "aggregation"));
    CW_TRY(read_count(invocation, "ranks", 1, &stated->ranks));
    CW_TRY(read_count(invocation, "nodes", 1, &stated->hosts));
    CW_TRY(read_count(invocation, "iterations", 1, &stated->iterations));
    return read_count(invocation, "warmups", 0, &stated->warmups);
}

static cw_error *read_log(const cw_listed_file *file, cw_symbols *texts, cw_bench_log *log)
{
    if (file->type == CW_FILE_MISSING)
        return cw_error_errno(file->errnum, "cannot be read");
    cw_input *input;
    CW_TRY(cw_input_open(file->path, 0, &input));
    cw_array warnings = {0};
    cw_error *error = cw_bench_read(input, texts, log, &warnings);
    CW_EACH (const char *, warning, &warnings)
        cw_say("warning: %s: %s", log->file, *warning);
    cw_array_free(&warnings);
    cw_input_close(input);
    return error;
}

static cw_error *send_log(importing *self, const cw_bench_log *log)
{
    Commwatch__V1__BenchImportRequest message = COMMWATCH__V1__BENCH_IMPORT_REQUEST__INIT;
    message.system = (char *)self->system;
    cw_array encoded = {0}, request = {0};
    cw_bench_log_encode(log, &encoded);
    cw_message_append(&request, &message.base);
    cw_put_varint(&request, LOG_FIELD);
    cw_put_bytes(&request, encoded.items, encoded.count);
    Commwatch__V1__BenchResponse__Change change = COMMWATCH__V1__BENCH_RESPONSE__CHANGE__NONE;
    cw_error *error = encoded.count > CW_MAX_BENCH_LOG_SIZE
                          ? cw_error_new(CW_USAGE, "it has more results than one log may: split it")
                          : cw_change_system(&self->connection, CW_BENCH_IMPORT_METHOD, &request,
                                             log->file, &change);
    self->unchanged += !error && !change;
    cw_array_free(&encoded);
    cw_array_free(&request);
    return error;
}

static void count_log(importing *self, const cw_bench_log *log)
{
    size_t number = 0;
    self->logs++;
    self->runs += log->runs.count;
    CW_EACH (const cw_bench_run, run, &log->runs) {
        number++;
        self->failed_runs += !cw_bench_run_is_sound(run);
        if (!cw_bench_run_is_sound(run))
            cw_say("warning: %s: run %zu is %s: %s", log->file, number,
                   cw_bench_status_name(run->status), run->failure);
    }
}

static void refuse(importing *self, const char *file, cw_error *error)
{
    self->refused++;
    cw_exit_status(cw_error_wrap(error, "%s", file));
}

/* Returns only what would befall the other files too. */
static cw_error *store_log(importing *self, const cw_bench_log *log)
{
    cw_error *error = send_log(self, log);
    if (error && error->code != CW_USAGE)
        return error;
    if (error)
        refuse(self, log->file, error);
    else
        count_log(self, log);
    return NULL;
}

static cw_error *import_file(importing *self, const cw_listed_file *file)
{
    cw_symbols texts = {0};
    const char *name = strcmp(file->path, "-") == 0 ? "standard input" : file->path;
    cw_bench_log log = {.file = cw_bench_text(&texts, name), .stated = self->stated};
    cw_error *unread = read_log(file, &texts, &log), *error = NULL;
    if (unread) {
        refuse(self, name, unread);
    } else if (log.runs.count) {
        error = store_log(self, &log);
    } else if (file->named) {
        refuse(self, name, cw_error_new(CW_FAILED, NO_RUN));
    } else {
        cw_say("warning: %s: " NO_RUN, name);
    }
    cw_bench_runs_free(&log.runs);
    cw_symbols_free(&texts);
    return error;
}

static void summarise(const importing *self)
{
    char *next = cw_connection_command(&self->connection, "bench runs", self->system);
    cw_phrase failed = cw_phrase_of(" (%zu failed)", self->failed_runs);
    cw_phrase unchanged = cw_phrase_of(" (%zu stored before)", self->unchanged);
    cw_say("imported %zu run%s%s from %zu log%s%s; see: %s", self->runs, cw_plural(self->runs),
           self->failed_runs ? failed.text : "", self->logs, cw_plural(self->logs),
           self->unchanged ? unchanged.text : "", next);
    free(next);
}

static cw_error *import_paths(importing *self, const cw_array *paths)
{
    cw_array files = {0};
    CW_EACH (char *, path, paths)
        cw_file_list_add(&files, *path);
    cw_error *error = NULL;
    for (size_t i = 0; i < files.count && !error; i++)
        error = import_file(self, CW_AT(&files, cw_listed_file, i));
    cw_file_list_free(&files);
    if (self->logs)
        summarise(self);
    if (error || self->logs || self->refused)
        return error;
    return cw_error_new(CW_FAILED, "found no benchmark run to import");
}

static int run_import(const cw_invocation *invocation)
{
    importing self = {.system = cw_setting(invocation, "system")};
    if (!self.system)
        return cw_exit_status(cw_error_new(CW_USAGE, "bench import needs --system NAME"));
    cw_error *error = cw_connection_init(&self.connection, invocation);
    if (!error)
        error = read_statement(invocation, &self.stated);
    if (!error)
        error = import_paths(&self, &invocation->operands);
    cw_connection_close(&self.connection);
    return error ? cw_exit_status(error) : self.refused > 0;
}

static const cw_flag flags[] = {
    {"system", "NAME", "the system that the logs were measured on; required", "COMMWATCH_SYSTEM",
     CW_FLAG_TEXT},
    {"collective", "NAME", "of runs that neither name nor imply theirs", NULL, CW_FLAG_TEXT},
    {"aggregation", "mean|max|min|rank-0", "how the ranks' times were combined: max for -a 3", NULL,
     CW_FLAG_CHOICE},
    {"ranks", "N", "of runs that do not list them, as OSU's do not", NULL, CW_FLAG_TEXT},
    {"nodes", "N", "likewise", NULL, CW_FLAG_TEXT},
    {"mask", "HEX", "NCCL_TESTS_SPLIT_MASK, of runs that do not show their groups", NULL,
     CW_FLAG_TEXT},
    {"iterations", "N", "timed iterations, of runs that do not print them", NULL, CW_FLAG_TEXT},
    {"warmups", "N", "warm-up iterations, likewise", NULL, CW_FLAG_TEXT},
    {0},
};

const cw_command cw_bench_import_command = {
    .name = "bench import",
    .summary = "store the logs of nccl-tests, rccl-tests, OSU or 'bench run' as a system",
    .details = "It takes files and folders, gzipped or not, and - is standard input. Text may have "
               "a launcher's prefixes and NCCL's messages in it. Of a -J file's environment only "
               "the variables that tune communication are kept.\n"
               "The flags state what a log leaves open, and never overrule it. Unless the "
               "aggregation is known to be max, no time counts as a worst case.\n"
               "Importing a log again changes nothing, except that it takes in what has been "
               "appended or is now stated. A named file without a run, or a run whose collective "
               "is left open, is a failure, but the other files are still imported.",
    .examples =
        "commwatch bench import logs/ --system su1\n"
        "commwatch bench import old.log --system su1 --collective alltoall --aggregation max\n"
        "commwatch bench import osu.log --system su1 --ranks 128 --nodes 32",
    .operands = CW_TAKES_PATHS,
    .flags = flags,
    .run = run_import,
};
