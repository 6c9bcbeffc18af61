/* The command restore. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "aggregator/server/local_restore.h"
#include "aggregator/server/upload.h"
#include "cli/backup_file.h"
#include "cli/commands.h"
#include "cli/connection.h"
#include "cli/messages.h"

typedef struct {
    const char *name;
    gzFile file; /* Which reads a plain file too. */
    bool can_rewind;
    uint64_t size; /* 0 if it is unknown. */
    cw_archive_facts facts;
} input;

static cw_error *open_input(const char *path, input *self)
{
    bool is_standard = strcmp(path, "-") == 0;
    *self = (input){.name = is_standard ? "standard input" : path};
    int fd = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || !(self->file = gzdopen(fd, "r")))
        return cw_error_errno(errno, "cannot read %s", self->name);
    self->can_rewind = S_ISREG(status.st_mode);
    self->size = self->can_rewind && gzdirect(self->file) ? (uint64_t)status.st_size : 0;
    return NULL;
}

static cw_error *read_failure(const input *self)
{
    int code;
    gzerror(self->file, &code);
    if (code == Z_ERRNO)
        return cw_error_errno(errno, "cannot read %s", self->name);
    return code ? cw_error_new(CW_CORRUPT, "%s: its gzip data is damaged or cut short", self->name)
                : NULL;
}

/* A cw_backup_source_fn. `take` may be NULL. */
static cw_error *read_input(void *source, cw_piece_fn *take, void *context)
{
    input *self = source;
    cw_backup_check check = cw_backup_check_begin(self->name, self->size);
    char *piece = cw_alloc(CW_ARCHIVE_PIECE_SIZE);
    cw_error *error = NULL;
    for (int size; !error && (size = gzread(self->file, piece, CW_ARCHIVE_PIECE_SIZE)) > 0;) {
        error = cw_backup_check_feed(&check, piece, (size_t)size);
        if (!error && take)
            error = take(context, piece, (size_t)size);
    }
    if (!error)
        error = read_failure(self);
    free(piece);
    return cw_backup_check_end(&check, error, &self->facts);
}

/* A local store that is open belongs, as a rule, to an aggregator, which can replace it. */
static cw_error *deliver(const cw_connection *connection, bool replaces, input *from,
                         char **replaced)
{
    if (connection->data) {
        cw_error *error =
            cw_restore_locally(connection->data, replaces, read_input, from, replaced);
        if (!error || error->code != CW_UNAVAILABLE)
            return error;
        cw_error_free(error);
    }
    CW_TRY(cw_upload_backup(connection->address, replaces, read_input, from, replaced));
    cw_warn(cw_upload_await_restart(connection->address),
            "it has the backup, and its log says how the restart went");
    return NULL;
}

static cw_error *restore(const cw_invocation *invocation, input *from, char **replaced)
{
    /* A file is read through first, so that a bad one touches nothing at all. */
    if (from->can_rewind) {
        CW_TRY(read_input(from, NULL, NULL));
        gzrewind(from->file);
    }
    cw_connection connection;
    cw_error *error = cw_connect_to_one(&connection, invocation);
    if (!error)
        error = deliver(&connection, cw_setting(invocation, "replace"), from, replaced);
    cw_connection_close(&connection);
    return error;
}

static int run_restore(const cw_invocation *invocation)
{
    bool only_checks = cw_setting(invocation, "check");
    input from;
    char *replaced = NULL;
    cw_error *error = open_input(*CW_AT(&invocation->operands, char *, 0), &from);
    if (!error)
        error = only_checks ? read_input(&from, NULL, NULL) : restore(invocation, &from, &replaced);
    if (!error) {
        char *description = cw_backup_description(&from.facts);
        cw_say(only_checks ? "%s is a sound backup: %s" : "restored %s: %s", from.name,
               description);
        free(description);
    }
    if (!error && replaced)
        cw_say("the store that was there is kept in %s until you remove it", replaced);
    free(replaced);
    if (from.file)
        gzclose(from.file);
    return cw_exit_status(error);
}

static const cw_flag restore_flags[] = {
    {"replace", NULL, "set aside the store that is there; it is kept, and not merged", NULL,
     CW_FLAG_TEXT},
    {"check", NULL, "only read the backup through, and say whether it is sound", NULL,
     CW_FLAG_TEXT},
    {0},
};

const cw_command cw_restore_command = {
    .name = "restore",
    .summary = "make a store what it was when a backup was made",
    .details =
        "It works on a local store and on a running aggregator, which asks for the right "
        "admin and then opens the new store. A backup that is damaged, or of a newer format, "
        "changes nothing. For - it is read from standard input.",
    .examples = "commwatch restore monday.cwbackup --data /var/lib/commwatch\n"
                "commwatch restore monday.cwbackup --server monitor:7460 --replace\n"
                "commwatch restore monday.cwbackup --check",
    .operands = CW_TAKES_FILE,
    .flags = restore_flags,
    .run = run_restore,
};
