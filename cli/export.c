/* The command export. A file is written under another name and renamed when it is whole. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "agent/importers/events_writer.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/connection.h"
#include "cli/messages.h"
#include "proto/block.h"

typedef struct {
    const cw_invocation *invocation;
    cw_connection connection;
    const char *name; /* Of the output, as the user knows it. */
    int fd;
    char *partial; /* The file that is being written, and the name that it will get. */
    char *final;
    cw_events_writer *writer;
    cw_records records;
} export_task;

static cw_error *write_block(void *context, const void *block, size_t size)
{
    export_task *self = context;
    cw_records_clear(&self->records);
    CW_TRY(cw_records_decode(block, size, CW_MAX_BATCH_RECORDS, &self->records));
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
    cw_query query = {"", self->invocation->query.items, self->invocation->query.count, false};
    self->writer = cw_events_writer_open(out, self->name);
    cw_error *error = cw_connection_export(connection, &query, write_block, self);
    cw_records_free(&self->records);
    return first_of(error, cw_events_writer_close(self->writer));
}

static ssize_t write_gzip(void *gzip, const char *data, size_t size)
{
    return (ssize_t)gzfwrite(data, 1, size, gzip);
}

static int close_gzip(void *gzip)
{
    return gzclose(gzip) == Z_OK ? 0 : EOF;
}

static FILE *open_stream(int fd, const char *name)
{
    const char *extension = strrchr(name, '.');
    if (!extension || strcmp(extension, ".gz") != 0)
        return fdopen(fd, "w");
    gzFile gzip = gzdopen(fd, "wb3"); /* Higher levels take longer than the export itself. */
    cookie_io_functions_t functions = {.write = write_gzip, .close = close_gzip};
    return gzip ? fopencookie(gzip, "w", functions) : NULL;
}

static cw_error *cannot_write(const export_task *self)
{
    return cw_error_errno(errno, "cannot write %s", self->name);
}

static cw_error *write_file(export_task *self)
{
    FILE *out = open_stream(dup(self->fd), self->name);
    if (!out)
        return cannot_write(self);
    cw_error *error = cw_connection_ask(&self->connection, try_to_export, out, self);
    if (fclose(out) != 0 && !error)
        error = cannot_write(self);
    if (!error && self->partial &&
        (fsync(self->fd) != 0 || rename(self->partial, self->final) != 0))
        error = cannot_write(self);
    return error;
}

static int export_to_file(void *context)
{
    export_task *self = context;
    int status = cw_exit_status(write_file(self));
    cw_connection_close(&self->connection);
    return status;
}

/* A device or a pipe cannot be replaced, so it is written directly. */
static cw_error *open_file(export_task *self)
{
    struct stat old;
    bool exists = stat(self->name, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        self->fd = open(self->name, O_WRONLY | O_CLOEXEC);
        return self->fd < 0 ? cannot_write(self) : NULL;
    }
    self->final = realpath(self->name, NULL);
    if (!self->final)
        self->final = cw_strdup(self->name);
    self->partial = cw_format("%s.partial-XXXXXX", self->final);
    self->fd = mkostemp(self->partial, O_CLOEXEC);
    if (self->fd < 0)
        return cannot_write(self);
    mode_t mask = umask(0);
    umask(mask);
    /* Some file systems have no modes, which is no reason to fail. */
    fchmod(self->fd, exists ? old.st_mode & 0777 : 0666 & ~mask);
    return NULL;
}

static int export_job(export_task *self)
{
    const char *output = cw_setting(self->invocation, "output");
    if (!output || strcmp(output, "-") == 0 || strcmp(output, "/dev/stdout") == 0) {
        self->name = "the output";
        return cw_exit_status(cw_connection_ask(&self->connection, try_to_export, stdout, self));
    }
    self->name = output;
    cw_error *error = open_file(self);
    if (error)
        return cw_exit_status(error);
    int status = self->partial ? cw_work_then_remove(export_to_file, self, self->partial)
                               : export_to_file(self);
    close(self->fd);
    return status;
}

static int run_export(const cw_invocation *invocation)
{
    export_task self = {.invocation = invocation};
    cw_error *error = cw_connection_init(&self.connection, invocation);
    if (!error)
        error = cw_connection_require_store(&self.connection);
    int status = error ? cw_exit_status(error) : export_job(&self);
    cw_connection_close(&self.connection);
    free(self.partial);
    free(self.final);
    return status;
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
