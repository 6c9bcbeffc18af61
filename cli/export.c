#include "agent/importers/events_writer.h"
#include "cli/commands.h"
#include "cli/connection.h"
#include "cli/messages.h"
#include "cli/output_file.h"
#include "proto/block.h"

typedef struct {
    const cw_invocation *invocation;
    const char *name; /* Of the output, as the user knows it. */
    cw_events_writer *writer;
    cw_records records;
    int64_t expired;
} export_task;

static cw_error *write_block(void *context, const void *block, size_t size)
{
    export_task *self = context;
    cw_records_clear(&self->records);
    CW_TRY(cw_records_decode(block, size, CW_MAX_BATCH_RECORDS, &self->records));
    CW_EACH (const cw_loss, loss, &self->records.of[CW_LOSS]) {
        if (loss->reason == cw_symbol_of(CW_EXPIRED_REASON))
            self->expired = loss->count;
    }
    return cw_events_writer_add(self->writer, &self->records);
}

static cw_error *first_of(cw_error *first, cw_error *second)
{
    if (!first)
        return second;
    cw_error_free(second);
    return first;
}

static cw_error *try_to_export(cw_connection *connection, FILE *out, void *context)
{
    export_task *self = context;
    cw_query query = {"", self->invocation->query.items, self->invocation->query.count,
                      .wait_for_analysis = false};
    self->writer = cw_events_writer_open(out, self->name);
    cw_error *error = cw_connection_export(connection, &query, write_block, self);
    cw_records_free(&self->records);
    return first_of(error, cw_events_writer_close(self->writer));
}

static cw_error *write_export(FILE *out, const char *name, void *context)
{
    export_task *self = context;
    self->name = name;
    cw_connection connection;
    cw_error *error = cw_connection_init(&connection, self->invocation);
    if (!error)
        error = cw_connection_require_store(&connection);
    if (!error)
        error = cw_connection_ask(&connection, try_to_export, out, self);
    cw_connection_close(&connection);
    if (!error && self->expired)
        cw_log(CW_LOG_WARNING,
               "%ld raw records of this attempt have expired, and the export lacks them; "
               "'commwatch storage' says how far back it reaches",
               (long)self->expired);
    return error;
}

static int run_export(const cw_invocation *invocation)
{
    return cw_write_output(cw_setting(invocation, "output"), write_export,
                           &(export_task){.invocation = invocation});
}

static const cw_flag export_flags[] = {
    {"job", "NAME", "the same as JOB", NULL, CW_FLAG_QUERY},
    {"attempt", "N", "the attempt to export; the default is the latest", NULL, CW_FLAG_QUERY},
    {"output", "FILE", "write to FILE, gzipped if its name ends in .gz", NULL, CW_FLAG_PATH},
    {0},
};

const cw_command cw_export_command = {
    .name = "export",
    .summary = "write a job's records as an events file",
    .details = "The file is JSON Lines, and importing it gives the same answers. FILE appears, or "
               "is replaced, only when it is complete.",
    .examples = "commwatch export llama --output llama.jsonl.gz\n"
                "commwatch export llama --attempt 1 | head",
    .operands = CW_TAKES_JOB,
    .flags = export_flags,
    .run = run_export,
};
