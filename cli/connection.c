#include "cli/connection.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/servers.h"
#include "aggregator/server/client.h"
#include "cli/credentials.h"
#include "cli/messages.h"
#include "cli/paths.h"
#include "cli/render/text.h"
#include "common/clock.h"
#include "common/files.h"

#define FIRST_PAUSE_NS (5 * CW_MILLISECOND)
#define LONGEST_PAUSE_NS (200 * CW_MILLISECOND)
#define PATIENCE_NS (60 * CW_SECOND)

/* NULL if the user has no home. */
static char *default_data(void)
{
    const char *shared = getenv("XDG_DATA_HOME"), *home = getenv("HOME");
    if (shared && *shared == '/')
        return cw_format("%s/commwatch", shared);
    if (!home || !*home) {
        const struct passwd *user = getpwuid(getuid());
        home = user ? user->pw_dir : NULL;
    }
    return home ? cw_format("%s/.local/share/commwatch", home) : NULL;
}

/* A place that a variable names will still be named when the user types the next command. */
static char *flags_of(const cw_invocation *invocation)
{
    static const char *const names[] = {"server",   "data",    "tls-ca",    "tls-server-name",
                                        "tls-cert", "tls-key", "token-file"};
    cw_array flags = {0};
    for (size_t i = 0; i < CW_COUNT(names); i++) {
        const char *value = cw_flag_value(invocation, names[i]);
        char *word = value ? cw_shell_word(value) : NULL;
        if (word)
            cw_text_addf(&flags, " --%s %s", names[i], word);
        free(word);
    }
    if (cw_flag_value(invocation, "insecure"))
        cw_text_add(&flags, " --insecure");
    return cw_text_finish(&flags);
}

cw_error *cw_connection_init(cw_connection *connection, const cw_invocation *invocation)
{
    const char *server = cw_setting(invocation, "server"), *data = cw_setting(invocation, "data");
    *connection = (cw_connection){.flags = flags_of(invocation),
                                  .hang_after_ns = cw_hang_after_ns(invocation)};
    if (server && !cw_flag_value(invocation, "data")) {
        connection->servers = cw_strdup(server);
        connection->address = cw_strdup(server);
        CW_TRY(cw_servers_check(server));
        CW_TRY(cw_use_credentials(invocation));
        cw_connection_choose(connection);
        return NULL;
    }
    connection->data = data ? cw_strdup(data) : default_data();
    if (!connection->data)
        return cw_error_new(CW_FAILED, "there is no home folder for a local store: give --data");
    connection->address = cw_server_socket_address(connection->data);
    return NULL;
}

void cw_connection_init_local(cw_connection *connection, const char *data)
{
    *connection = (cw_connection){
        .address = cw_server_socket_address(data),
        .data = cw_strdup(data),
        .flags = cw_strdup(""),
    };
}

void cw_connection_choose(cw_connection *connection)
{
    if (!connection->servers)
        return;
    free(connection->address);
    connection->address = cw_servers_pick(connection->servers);
}

const char *cw_connection_destination(const cw_connection *connection)
{
    return connection->servers ? connection->servers : connection->address;
}

/* A store has many files, and an agent has a ring for each rank. */
static void allow_many_descriptors(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

cw_error *cw_connection_claim(void *connection)
{
    cw_connection *self = connection;
    allow_many_descriptors();
    if (!self->data || self->server)
        return NULL;
    cw_server *server = NULL;
    cw_error *error = cw_server_start(
        &(cw_server_options){.data = self->data, .engine.hang_after_ns = self->hang_after_ns},
        &server);
    if (!error)
        self->server = server;
    if (!error || error->code != CW_UNAVAILABLE)
        return error;
    cw_error_free(error);
    return NULL;
}

void cw_connection_release(cw_connection *connection)
{
    cw_server_stop(connection->server);
    connection->server = NULL;
}

static cw_error *copy_back(FILE *from, FILE *to)
{
    char buffer[1 << 16];
    CW_TRY(cw_error_wrap(cw_flush(from), "temporary file"));
    rewind(from);
    for (size_t size; (size = fread(buffer, 1, sizeof buffer, from)) > 0;) {
        fwrite(buffer, 1, size, to);
        CW_TRY(cw_check_written(to));
    }
    return ferror(from) ? cw_error_errno(errno, "cannot read a temporary file") : cw_flush(to);
}

/* Taking the whole answer first also keeps a slow reader, such as a pager, from holding up the
 * owner's exit. */
static cw_error *ask_as_guest(cw_connection *connection, cw_request_fn *request, FILE *out,
                              void *context)
{
    FILE *held;
    CW_TRY(cw_temporary_file(&held));
    cw_error *error = request(connection, held, context);
    if (ferror(held))
        error = cw_error_wrap(error, "temporary file");
    if (!error && out)
        error = copy_back(held, out);
    fclose(held);
    return error;
}

cw_error *cw_connection_ask(cw_connection *connection, cw_request_fn *request, FILE *out,
                            void *context)
{
    int64_t deadline_ns = CW_NULL;
    for (int64_t pause_ns = FIRST_PAUSE_NS;; pause_ns = cw_min(2 * pause_ns, LONGEST_PAUSE_NS)) {
        CW_TRY(cw_connection_claim(connection));
        if (!connection->data || connection->server)
            return request(connection, out, context);
        cw_error *error = ask_as_guest(connection, request, out, context);
        if (!error || error->code != CW_UNAVAILABLE)
            return error;
        deadline_ns = cw_or(deadline_ns, cw_monotonic_ns() + PATIENCE_NS);
        if (cw_monotonic_ns() > deadline_ns)
            return cw_error_wrap(error, "another process has the store %s open and does not answer",
                                 connection->data);
        cw_error_free(error);
        cw_sleep_ns(pause_ns);
    }
}

cw_error *cw_connection_query(cw_connection *connection, const cw_query *query, cw_sink *sink)
{
    return connection->server ? cw_engine_query(cw_server_engine(connection->server), query, sink)
                              : cw_client_query(connection->address, query, sink);
}

cw_error *cw_connection_export(cw_connection *connection, const cw_query *query, cw_block_fn *emit,
                               void *context)
{
    if (connection->server)
        return cw_engine_export(cw_server_engine(connection->server), query, emit, context);
    return cw_client_export(connection->address, query, emit, context);
}

cw_error *cw_connection_require_store(const cw_connection *connection)
{
    if (!connection->data || cw_engine_store_exists(connection->data))
        return NULL;
    char *existing = cw_existing_ancestor(connection->data);
    cw_error *error = cw_make_writable_folder(existing);
    free(existing);
    if (error)
        return cw_error_wrap(error, "there can be no store in %s", connection->data);
    return cw_error_new(CW_NOT_FOUND, "there is no store in %s; 'run' or 'import' makes one",
                        connection->data);
}

char *cw_connection_command(const cw_connection *connection, const char *view, const char *job)
{
    char *word = cw_shell_word(job);
    char *command = *job == '-' ? cw_format("commwatch %s%s -- %s", view, connection->flags, word)
                                : cw_format("commwatch %s %s%s", view, word, connection->flags);
    free(word);
    return command;
}

void cw_connection_close(cw_connection *connection)
{
    cw_connection_release(connection);
    free(connection->address);
    free(connection->servers);
    free(connection->data);
    free(connection->flags);
    *connection = (cw_connection){0};
}
