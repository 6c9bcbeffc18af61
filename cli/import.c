/* The commands import and analyze. */
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/importers/importer.h"
#include "agent/uplink.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/job_incidents.h"
#include "cli/messages.h"
#include "cli/paths.h"
#include "cli/progress.h"
#include "cli/show.h"
#include "cli/suite/room.h"
#include "common/arenas.h"
#include "common/clock.h"
#include "common/plural.h"

#define RANK_HELP "the rank of a capture, a dump or statistics, whatever the files say"
#define KERNELS_HELP "more kernels of a PyTorch trace that communicate, as in my_a2a,!multimem"
#define THREADS_HELP "read at most so many files at once; the default is one for each core"

enum {
    MAX_THREADS = 1024,
    THREAD_ROOM = 256 << 20, /* What a thread takes for a trace of several gigabytes. */
};

typedef struct {
    const cw_invocation *invocation;
    const char *job;
    const char *token;
    int64_t rank; /* CW_NULL unless --rank gives it. */
    int64_t threads;
    cw_connection connection;
    cw_uplink *uplink;
    bool uplink_failed;
    cw_progress_line progress;
    cw_import_totals totals;
    bool stored; /* Some records are stored and analysed, even if there was an error. */
} import_state;

static cw_error *send_batch(void *context, const cw_import_batch *batch)
{
    import_state *self = context;
    cw_uplink_source source = {
        .id = batch->source,
        .job = self->job,
        .attempt_token = self->token,
        .origin = batch->origin,
        .incarnation = batch->process.incarnation,
        .rank = batch->process.rank,
        .started_ns = batch->process.started_ns,
        .world_size = batch->process.world_size,
    };
    cw_uplink_batch sent = {
        .source = &source,
        .ranges = &(cw_uplink_range){batch->first, batch->end},
        .range_count = batch->first < batch->end,
        .records = batch->records,
    };
    cw_error *error = cw_uplink_send(self->uplink, &sent);
    self->uplink_failed = error != NULL;
    return error;
}

static void show_warning(void *context, const char *text)
{
    import_state *self = context;
    cw_progress_clear(&self->progress);
    cw_say("warning: %s", text);
}

static void show_progress(void *context, uint64_t done, uint64_t total)
{
    import_state *self = context;
    cw_progress_update(&self->progress, done, total, cw_monotonic_ns());
}

static cw_error *ignore_columns(cw_sink *sink, const cw_column *columns, size_t count)
{
    (void)sink, (void)columns, (void)count;
    return NULL;
}

static cw_error *ignore_row(cw_sink *sink, const cw_value *cells)
{
    (void)sink, (void)cells;
    return NULL;
}

static cw_error *ignore_note(cw_sink *sink, const char *text)
{
    (void)sink, (void)text;
    return NULL;
}

/* Any view would do: it is the wait that counts. */
static cw_error *await_analysis(cw_connection *connection, FILE *out, void *context)
{
    (void)out;
    const import_state *self = context;
    cw_query query = {"attempts", &(cw_argument){"job", self->job}, 1, .wait_for_analysis = true};
    cw_error *error = cw_connection_query(connection, &query,
                                          &(cw_sink){ignore_columns, ignore_row, ignore_note});
    if (!error || error->code != CW_DENIED)
        return error;
    /* The right to ingest is enough: a reader's query waits for analysis by itself. */
    cw_error_free(error);
    return NULL;
}

static cw_error *store(import_state *self)
{
    cw_progress_stage(&self->progress, "analysing", cw_monotonic_ns());
    CW_TRY(cw_uplink_finish(self->uplink));
    CW_TRY(cw_connection_ask(&self->connection, await_analysis, NULL, self));
    self->stored = true;
    return NULL;
}

static cw_error *read_and_store(import_state *self)
{
    const cw_array *paths = &self->invocation->operands;
    cw_import_options options = {
        .job = self->job,
        .attempt_token = self->token,
        .context = self,
        .batch = send_batch,
        .warning = show_warning,
        .progress = show_progress,
        .has_rank = self->rank != CW_NULL,
        .rank = self->rank,
        .comm_kernels = cw_setting(self->invocation, "comm-kernels"),
        .threads = (size_t)self->threads,
    };
    cw_error *read_error = cw_import(paths->items, paths->count, &options, &self->totals);
    if (self->uplink_failed || !self->totals.records)
        return read_error;
    cw_error *store_error = store(self);
    if (store_error && read_error) {
        show_warning(self, read_error->message);
        cw_error_free(read_error);
    }
    return store_error ? store_error : read_error;
}

static cw_error *import_paths(import_state *self)
{
    cw_connection *connection = &self->connection;
    cw_uplink_options options = {
        .address = cw_connection_destination(connection),
        .job = connection->data ? NULL : self->job,
        .before_reconnect = connection->data ? cw_connection_claim : NULL,
        .context = connection,
    };
    cw_limit_arenas((int)self->threads - 1);
    CW_TRY(cw_connection_claim(connection));
    CW_TRY(cw_uplink_open(&options, &self->uplink));
    self->progress = cw_progress_begin(stderr, isatty(STDERR_FILENO), cw_monotonic_ns());
    cw_error *error = read_and_store(self);
    cw_progress_clear(&self->progress);
    cw_uplink_close(self->uplink);
    return error;
}

static void summarise(const import_state *self)
{
    const cw_import_totals *totals = &self->totals;
    char *skipped = totals->skipped ? cw_format(", skipped %" PRIu64, totals->skipped) : NULL;
    char *next = cw_connection_command(&self->connection, "report", self->job);
    cw_say("imported %" PRIu64 " record%s from %" PRIu64 " file%s%s; see: %s", totals->records,
           cw_plural(totals->records), totals->files, cw_plural(totals->files),
           skipped ? skipped : "", next);
    free(next);
    free(skipped);
}

/* Leaves `number` alone if the flag is not given. */
static cw_error *read_number(const cw_invocation *invocation, const char *flag, const char *noun,
                             int64_t least, int64_t most, int64_t *number)
{
    const char *text = cw_setting(invocation, flag);
    if (!text)
        return NULL;
    *number = strtoll(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || *number < least || *number > most)
        return cw_error_new(CW_USAGE, "--%s takes %s from %" PRId64 " to %" PRId64 ", not '%s'",
                            flag, noun, least, most, text);
    return NULL;
}

/* A container may see all of a large machine's cores and have little of its memory. */
static int64_t default_threads(void)
{
    cpu_set_t cpus;
    int64_t cores = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus)
                                                                  : sysconf(_SC_NPROCESSORS_ONLN);
    int64_t room = cw_memory_room("");
    return room == CW_NULL ? cores : cw_max(1, cw_min(cores, room / THREAD_ROOM));
}

static cw_error *read_numbers(import_state *self)
{
    self->rank = CW_NULL;
    self->threads = default_threads();
    CW_TRY(read_number(self->invocation, "rank", "one rank", 0, CW_MAX_RANKS - 1, &self->rank));
    return read_number(self->invocation, "threads", "a number", 1, MAX_THREADS, &self->threads);
}

static int run_import(const cw_invocation *invocation)
{
    const char *token = cw_setting(invocation, "attempt-token");
    import_state self = {
        .invocation = invocation,
        .job = cw_setting(invocation, "job"),
        .token = token ? token : CW_IMPORT_TOKEN,
    };
    if (!self.job)
        return cw_exit_status(cw_error_new(CW_USAGE, "import needs --job NAME"));
    cw_error *error = read_numbers(&self);
    if (error)
        return cw_exit_status(error);
    error = cw_connection_init(&self.connection, invocation);
    int status = cw_exit_status(error ? error : import_paths(&self));
    if (self.totals.benchmarks)
        cw_say("beside NCCL's log are a benchmark's results, which 'commwatch bench import' reads");
    if (self.stored)
        summarise(&self);
    cw_connection_close(&self.connection);
    return status;
}

static int import_and_report(void *context)
{
    import_state *self = context;
    int status = cw_exit_status(import_paths(self));
    bool has_incidents = false, wants_verdict = cw_setting(self->invocation, "exit-code");
    if (self->stored) {
        cw_query query = {"report", &(cw_argument){"job", self->job}, 1, .wait_for_analysis = true};
        cw_output_options options = cw_output_options_of(self->invocation, CW_LAYOUT_REPORT);
        int shown = cw_exit_status(
            cw_show(&self->connection, &query, &options, wants_verdict ? &has_incidents : NULL));
        status = status ? status : shown;
    }
    cw_connection_close(&self->connection);
    return !status && has_incidents ? CW_STATUS_INCIDENTS : status;
}

/* "runs/llama.jsonl.gz" is the job llama. */
static char *job_named_after(const char *path)
{
    char *real = realpath(path, NULL);
    char *name = cw_base_name(strcmp(path, "-") == 0 ? "input" : real ? real : path);
    char *dot = strchr(name + 1, '.');
    if (dot)
        *dot = '\0';
    free(real);
    return name;
}

static int run_analyze(const cw_invocation *invocation)
{
    char *scratch;
    import_state self = {.invocation = invocation, .token = CW_IMPORT_TOKEN};
    cw_error *error = read_numbers(&self);
    if (!error)
        error = cw_scratch_folder(NULL, "commwatch-analyze", &scratch);
    if (error)
        return cw_exit_status(error);
    const char *given = cw_setting(invocation, "job");
    char *job =
        given ? cw_strdup(given) : job_named_after(*CW_AT(&invocation->operands, char *, 0));
    self.job = job;
    cw_connection_init_local(&self.connection, scratch);
    self.connection.hang_after_ns = cw_hang_after_ns(invocation);
    int status = cw_work_then_remove(import_and_report, &self, scratch);
    cw_connection_close(&self.connection);
    free(job);
    free(scratch);
    return status;
}

static const cw_flag import_flags[] = {
    {"job", "NAME", "the job that the files belong to; required", "COMMWATCH_JOB", CW_FLAG_TEXT},
    {"attempt-token", "TEXT", "files imported with another token form another attempt",
     "COMMWATCH_ATTEMPT_TOKEN", CW_FLAG_TEXT},
    {"rank", "R", RANK_HELP, NULL, CW_FLAG_TEXT},
    {"comm-kernels", "PATTERNS", KERNELS_HELP, CW_COMM_KERNELS_VARIABLE, CW_FLAG_TEXT},
    {"threads", "N", THREADS_HELP, "COMMWATCH_THREADS", CW_FLAG_TEXT},
    {0},
};

const cw_command cw_import_command = {
    .name = "import",
    .summary = "store files and folders as a job",
    .details = "Formats are recognised by content, gzipped or not, and - is standard input. It "
               "returns when the data is stored and analysed. Importing the same data again "
               "changes nothing, and further files join the same attempt.\n"
               "Name any folder above an Ascend profiler's output. Of each capture the best whole "
               "form is read, and ranks come from the files.\n"
               "Import the traces of PyTorch's profiler for all ranks together, since one can show "
               "the groups of another.\n"
               "A dump of PyTorch's Flight Recorder, pickle or JSON, is of the rank that ends its "
               "file's name. No pickle is ever run.\n"
               "NCCL Inspector's logs give operations, and NCCL's INFO log the rings and links for "
               "the job's latest attempt.\n"
               "RapidsMPF's statistics, JSON or text, are of the rank in the file's name or in the "
               "launcher's variables.\n"
               "A bad line or a cut file is a warning. A path that cannot be read is a failure, "
               "but the others are still imported.",
    .examples = "commwatch import events/ --job llama\n"
                "commwatch import profile/ --job llama\n"
                "commwatch import nccl_trace_rank_* --job llama\n"
                "commwatch import msprof_20260101120000.json --rank 12 --job llama\n"
                "commwatch import stats-rank*.json --job shuffle\n"
                "commwatch import rerun.jsonl.gz --job llama --attempt-token second",
    .operands = CW_TAKES_PATHS,
    .flags = import_flags,
    .run = run_import,
};

static const cw_flag analyze_flags[] = {
    {"job", "NAME", "what to call the job; the default comes from the first PATH", "COMMWATCH_JOB",
     CW_FLAG_TEXT},
    {"rank", "R", RANK_HELP, NULL, CW_FLAG_TEXT},
    {"comm-kernels", "PATTERNS", KERNELS_HELP, CW_COMM_KERNELS_VARIABLE, CW_FLAG_TEXT},
    {"threads", "N", THREADS_HELP, "COMMWATCH_THREADS", CW_FLAG_TEXT},
    CW_EXIT_CODE_FLAG,
    {0},
};

const cw_command cw_analyze_command = {
    .name = "analyze",
    .summary = "print the report for files and folders, keeping nothing",
    .details = "It imports to a scratch store under TMPDIR and removes that afterwards. It uses no "
               "aggregator and no other store.",
    .examples = "commwatch analyze events.jsonl.gz",
    .operands = CW_TAKES_PATHS,
    .flags = analyze_flags,
    .run = run_analyze,
};
