/* Also the group bench, and the commands that only send a change: describe and delete. */
#include "cli/bench/changes.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/server/messages.h"
#include "aggregator/views/request.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "common/rpc/client.h"
#include "proto/bench_methods.h"

typedef struct {
    const char *method;
    const cw_array *request;
    const char *subject;
    Commwatch__V1__BenchResponse__Change change;
} calling;

const char *cw_system_operand(const cw_invocation *invocation)
{
    const cw_query query = {"", invocation->query.items, .argument_count = invocation->query.count};
    return cw_query_argument(&query, "system");
}

static cw_error *take_response(void *context, const void *reply, size_t size)
{
    calling *self = context;
    Commwatch__V1__BenchResponse *done = commwatch__v1__bench_response__unpack(NULL, size, reply);
    if (!done)
        return cw_error_new(CW_CORRUPT, "the answer does not decode");
    self->change = done->change;
    for (size_t i = 0; i < done->n_warnings; i++)
        cw_say("warning: %s: %s", self->subject, done->warnings[i]);
    commwatch__v1__bench_response__free_unpacked(done, NULL);
    return NULL;
}

static cw_error *try_to_change(cw_connection *connection, FILE *unused, void *context)
{
    (void)unused;
    const calling *self = context;
    return cw_call_run(connection->address, self->method, CW_NO_DEADLINE, self->request,
                       take_response, context);
}

cw_error *cw_change_system(cw_connection *connection, const char *method, const cw_array *request,
                           const char *subject, Commwatch__V1__BenchResponse__Change *change)
{
    calling self = {method, request, subject, COMMWATCH__V1__BENCH_RESPONSE__CHANGE__NONE};
    cw_error *error = cw_connection_ask(connection, try_to_change, NULL, &self);
    *change = self.change;
    return error;
}

static cw_error *send_change(const cw_invocation *invocation, const char *method,
                             const ProtobufCMessage *message)
{
    cw_array request = {0};
    cw_message_append(&request, message);
    cw_connection connection;
    cw_error *error = cw_connection_init(&connection, invocation);
    if (!error)
        error = cw_connection_require_store(&connection);
    if (!error)
        error = cw_change_system(&connection, method, &request, cw_system_operand(invocation),
                                 &(Commwatch__V1__BenchResponse__Change){0});
    cw_connection_close(&connection);
    cw_array_free(&request);
    return error;
}

static int run_describe(const cw_invocation *invocation)
{
    size_t count = invocation->operands.count;
    if (!count)
        return cw_exit_status(cw_error_new(
            CW_USAGE, "give NAME=VALUE; 'commwatch bench systems --wide' shows the facts so far"));
    CW_EACH (char *, word, &invocation->operands) {
        if (**word == '=' || !strchr(*word, '='))
            return cw_exit_status(cw_error_new(CW_USAGE, "a fact is NAME=VALUE, not '%s'", *word));
    }
    Commwatch__V1__BenchFact *facts = cw_resize(NULL, count, sizeof *facts);
    Commwatch__V1__BenchDescribeRequest request = COMMWATCH__V1__BENCH_DESCRIBE_REQUEST__INIT;
    request.system = (char *)cw_system_operand(invocation);
    request.facts = cw_resize(NULL, count, sizeof(Commwatch__V1__BenchFact *));
    CW_EACH (char *, word, &invocation->operands) {
        Commwatch__V1__BenchFact *fact = request.facts[request.n_facts] = &facts[request.n_facts];
        request.n_facts++;
        commwatch__v1__bench_fact__init(fact);
        fact->value = cw_strdup(*word);
        fact->name = strsep(&fact->value, "=");
    }
    int status = cw_exit_status(send_change(invocation, CW_BENCH_DESCRIBE_METHOD, &request.base));
    for (size_t i = 0; i < count; i++)
        free(facts[i].name);
    free(request.facts);
    free(facts);
    return status;
}

static int run_delete(const cw_invocation *invocation)
{
    const char *file = cw_setting(invocation, "file");
    Commwatch__V1__BenchDeleteRequest request = COMMWATCH__V1__BENCH_DELETE_REQUEST__INIT;
    request.system = (char *)cw_system_operand(invocation);
    request.file = (char *)(file ? file : "");
    cw_error *error = send_change(invocation, CW_BENCH_DELETE_METHOD, &request.base);
    if (!error)
        cw_say("deleted %s%ssystem '%s'", request.file, file ? " from " : "", request.system);
    return cw_exit_status(error);
}

const cw_command cw_bench_command = {
    .name = "bench",
    .summary = "plan, read, check, compare and project acceptance benchmarks",
    .details = "A system is a name under which the logs of one cluster's benchmarks are kept. "
               "'commwatch help bench COMMAND' gives a command's flags and columns.",
    .examples = "commwatch bench import logs/ --system su1\n"
                "commwatch bench coverage su1",
    .operands = CW_TAKES_SUBCOMMAND,
};

static const cw_flag describe_flags[] = {
    {"system", "NAME", "the same as SYSTEM", NULL, CW_FLAG_QUERY},
    {0},
};

const cw_command cw_bench_describe_command = {
    .name = "bench describe",
    .summary = "record facts of a system that its logs do not tell",
    .details = "The report names those that it lacks. A fact replaces the one of its name, and an "
               "empty value removes it. 'commwatch bench systems --wide' shows them.",
    .examples = "commwatch bench describe su1 hardware='4 x MI300A a node' source-changes=none",
    .operands = CW_TAKES_FACTS,
    .flags = describe_flags,
    .run = run_describe,
};

static const cw_flag delete_flags[] = {
    {"system", "NAME", "the same as SYSTEM", NULL, CW_FLAG_QUERY},
    {"file", "NAME", "only this log, as 'bench runs' names it", NULL, CW_FLAG_TEXT},
    {0},
};

const cw_command cw_bench_delete_command = {
    .name = "bench delete",
    .summary = "remove a system, or one of its logs, from the store",
    .details = "Systems never expire. An aggregator asks for the right admin.",
    .examples = "commwatch bench delete su1\n"
                "commwatch bench delete su1 --file logs/all_reduce.log",
    .operands = CW_TAKES_SYSTEM,
    .flags = delete_flags,
    .run = run_delete,
};
