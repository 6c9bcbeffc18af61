/* The command delete. */
#include <errno.h>
#include <stdlib.h>

#include "aggregator/analysis/phrase.h"
#include "aggregator/server/messages.h"
#include "aggregator/views/request.h"
#include "cli/commands.h"
#include "cli/connection.h"
#include "cli/messages.h"
#include "common/plural.h"
#include "common/rpc/client.h"
#include "proto/admin.pb-c.h"
#include "proto/admin_methods.h"

static cw_error *tell_outcome(void *job, const void *reply, size_t size)
{
    Commwatch__V1__DeleteResponse *done = commwatch__v1__delete_response__unpack(NULL, size, reply);
    if (!done)
        return cw_error_new(CW_CORRUPT, "the answer does not decode");
    cw_say("deleted %u attempt%s of job '%s', with %lu incident%s: %s", done->attempts,
           cw_plural(done->attempts), (const char *)job, (unsigned long)done->incidents,
           cw_plural(done->incidents), cw_size_phrase((double)done->bytes).text);
    if (done->attempts_left)
        cw_say("its other attempts are now numbered from 1 to %u", done->attempts_left);
    if (done->running)
        cw_say("it still runs, and comes back with what it sends from now on");
    commwatch__v1__delete_response__free_unpacked(done, NULL);
    return NULL;
}

static cw_error *try_to_delete(cw_connection *connection, FILE *unused, void *context)
{
    (void)unused;
    Commwatch__V1__DeleteRequest *request = context;
    cw_array bytes = {0};
    cw_message_append(&bytes, &request->base);
    cw_error *error = cw_call_run(connection->address, CW_DELETE_METHOD, CW_NO_DEADLINE, &bytes,
                                  tell_outcome, request->job);
    cw_array_free(&bytes);
    /* If it did take effect, that number is now another attempt's. */
    if (error && error->code == CW_UNAVAILABLE && request->attempt) {
        error->code = CW_FAILED;
        return cw_error_wrap(error, "look at 'commwatch attempts' before you try again");
    }
    return error;
}

static cw_error *read_attempt(const char *text, uint32_t *attempt)
{
    if (!text)
        return NULL;
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (*end || errno || number < 1 || number > INT32_MAX)
        return cw_error_new(CW_USAGE, "attempt must be a whole number from 1 on, not '%s'", text);
    *attempt = (uint32_t)number;
    return NULL;
}

static const char *job_of(const cw_invocation *invocation)
{
    const cw_query query = {"", invocation->query.items, .argument_count = invocation->query.count};
    return cw_query_argument(&query, "job");
}

static int run_delete(const cw_invocation *invocation)
{
    Commwatch__V1__DeleteRequest request = COMMWATCH__V1__DELETE_REQUEST__INIT;
    request.job = (char *)job_of(invocation);
    cw_connection connection;
    cw_error *error = cw_connection_init(&connection, invocation);
    if (!error)
        error = read_attempt(cw_setting(invocation, "attempt"), &request.attempt);
    if (!error)
        error = cw_connection_require_store(&connection);
    if (!error)
        error = cw_connection_ask(&connection, try_to_delete, NULL, &request);
    cw_connection_close(&connection);
    return cw_exit_status(error);
}

/* No variable stands in for either. */
static const cw_flag delete_flags[] = {
    {"job", "NAME", "the same as JOB", NULL, CW_FLAG_QUERY},
    {"attempt", "N", "only this attempt; the default is all of them", NULL, CW_FLAG_TEXT},
    {0},
};

const cw_command cw_delete_command = {
    .name = "delete",
    .summary = "remove a job from the store for good, with its incidents",
    .details = "It returns when the disk space is free. The same files can then be imported again. "
               "An aggregator asks for the right admin.\n"
               "A job that still runs loses its past, and stays watched.",
    .examples = "commwatch delete llama\n"
                "commwatch delete llama --attempt 1",
    .operands = CW_TAKES_JOB,
    .flags = delete_flags,
    .run = run_delete,
};
