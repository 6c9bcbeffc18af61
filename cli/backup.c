/* The command backup. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/backup_file.h"
#include "cli/commands.h"
#include "cli/connection.h"
#include "cli/messages.h"
#include "cli/output_file.h"
#include "common/rpc/client.h"
#include "proto/admin.pb-c.h"
#include "proto/admin_methods.h"

typedef struct {
    const cw_invocation *invocation;
    FILE *out;
    const char *name;
    cw_backup_check check;
} backup_task;

static cw_error *take_piece(void *context, const void *reply, size_t size)
{
    backup_task *self = context;
    Commwatch__V1__BackupPiece *piece = commwatch__v1__backup_piece__unpack(NULL, size, reply);
    if (!piece)
        return cw_error_new(CW_CORRUPT, "the backup has a piece that does not decode");
    cw_error *error = cw_backup_check_feed(&self->check, piece->data.data, piece->data.len);
    if (!error && piece->data.len) {
        fwrite(piece->data.data, 1, piece->data.len, self->out);
        error = cw_error_wrap(cw_check_written(self->out), "%s", self->name);
    }
    commwatch__v1__backup_piece__free_unpacked(piece, NULL);
    return error;
}

/* A store is too large to be held back as a guest's answers are, so there is another try only
 * while nothing has been written. */
static cw_error *try_to_back_up(cw_connection *connection, FILE *unused, void *context)
{
    (void)unused;
    backup_task *self = context;
    cw_error *error = cw_call_run(connection->address, CW_BACKUP_METHOD, CW_NO_DEADLINE,
                                  &(cw_array){0}, take_piece, self);
    if (error && self->check.size)
        error->code = CW_FAILED;
    return error;
}

static cw_error *write_backup(FILE *out, const char *name, void *context)
{
    backup_task self = {context, out, name, cw_backup_check_begin("what was sent", 0)};
    cw_connection connection;
    cw_error *error = cw_connect_to_one(&connection, self.invocation);
    if (!error)
        error = cw_connection_require_store(&connection);
    if (!error)
        error = cw_connection_ask(&connection, try_to_back_up, NULL, &self);
    cw_connection_close(&connection);
    cw_archive_facts facts;
    CW_TRY(cw_backup_check_end(&self.check, error, &facts));
    CW_TRY(cw_error_wrap(cw_flush(out), "%s", name));
    char *description = cw_backup_description(&facts);
    cw_say("wrote a backup to %s: %s", name, description);
    free(description);
    if (facts.origin.shard_count > 1)
        cw_say("warning: it has this shard's jobs alone; 'commwatch shards' lists the others");
    return NULL;
}

static int run_backup(const cw_invocation *invocation)
{
    const char *path = *CW_AT(&invocation->operands, char *, 0);
    if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
        return cw_exit_status(
            cw_error_new(CW_USAGE, "a backup is not for a terminal: name a file"));
    /* Unlike a view, a backup whose reader has left has failed. */
    if (strcmp(path, "-") == 0)
        return cw_log_error(write_backup(stdout, "the output", (void *)invocation));
    return cw_write_private_output(path, write_backup, (void *)invocation);
}

const cw_command cw_backup_command = {
    .name = "backup",
    .summary = "copy the whole store to a file, while it goes on taking data",
    .details = "The copy is of one moment, and has all that was acknowledged before it. It is "
               "checked as it is written, and FILE appears, or is replaced, only when it is whole. "
               "For - it goes to standard output. An aggregator asks for the right admin.",
    .examples = "commwatch backup monday.cwbackup --server monitor:7460\n"
                "commwatch backup - | ssh vault 'cat >monday.cwbackup'",
    .operands = CW_TAKES_FILE,
    .run = run_backup,
};
