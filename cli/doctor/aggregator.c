/* The last link: whether the aggregator, or the local store, takes data and answers. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/servers.h"
#include "aggregator/server/messages.h"
#include "cli/connection.h"
#include "cli/credentials.h"
#include "cli/doctor/exam.h"
#include "cli/render/answer.h"
#include "cli/render/text.h"
#include "common/clock.h"
#include "common/plural.h"
#include "common/rpc/client.h"
#include "common/rpc/health_client.h"
#include "common/version.h"

#define INGEST_SERVICE "commwatch.v1.Ingest"

enum {
    MOST_HOSTS_NAMED = 5,
    LAG_WORTH_A_WORD_MS = 30000,
};

typedef struct {
    cw_exam *exam;
    const char *address;
    bool is_agents; /* The address is the agent's, and we may lack the credentials that it has. */
    char release[32];
} visit;

static int64_t deadline_of(const visit *self)
{
    return cw_monotonic_ns() + self->exam->patience_ns;
}

/* Opens a stream and sends nothing. */
static cw_error *try_ingest(visit *self)
{
    cw_call *call;
    CW_TRY(cw_call_open(self->address, "/" INGEST_SERVICE "/Stream", deadline_of(self), &call));
    cw_call_end_sending(call);
    cw_array ignored = {0};
    while (cw_call_next(call, CW_NO_DEADLINE, &ignored) != CW_CALL_ENDED)
        continue;
    cw_call_server_release(call, self->release, sizeof self->release);
    cw_error *error = cw_call_status(call);
    cw_array_free(&ignored);
    cw_call_close(call);
    return error;
}

static cw_error *take_release(void *context, const void *reply, size_t size)
{
    visit *self = context;
    Commwatch__V1__DescribeResponse *views =
        commwatch__v1__describe_response__unpack(NULL, size, reply);
    if (views)
        snprintf(self->release, sizeof self->release, "%s", views->version);
    commwatch__v1__describe_response__free_unpacked(views, NULL);
    return NULL;
}

static cw_error *take_page(void *reader, const void *reply, size_t size)
{
    return cw_page_reader_feed(reader, reply, size);
}

/* Within our patience. A shard answers for all. */
static cw_error *ask(const visit *self, const char *view, cw_answer *answer)
{
    *answer = cw_answer_new();
    cw_page_reader reader = {.sink = &answer->sink};
    cw_array request = {0};
    cw_query_encode(&(cw_query){.view = view}, &request);
    cw_error *error =
        cw_call_run(self->address, CW_RUN_METHOD, deadline_of(self), &request, take_page, &reader);
    cw_array_free(&request);
    cw_page_reader_free(&reader);
    return error;
}

/* The greatest among the shards. */
static int64_t counter(const cw_answer *status, const char *name)
{
    int64_t most = 0;
    CW_EACH (const cw_value, row, &status->rows) {
        if (cw_field_is(row, "name", name))
            most = cw_max(most, cw_field_integer(row, "value"));
    }
    return most;
}

static void examine_store(const visit *self)
{
    cw_exam *exam = self->exam;
    cw_answer status;
    cw_error *unread = ask(self, "status", &status);
    /* The health service says less, but asks for no right. */
    cw_error *refusal =
        unread ? cw_check_health(self->address, INGEST_SERVICE, deadline_of(self)) : NULL;
    const char *reason = status.notes.count ? *CW_AT(&status.notes, char *, status.notes.count - 1)
                                            : "its log says why";
    if (counter(&status, "disk_full")) {
        cw_exam_find(exam, CW_BROKEN, "disk", "it takes no data: %s", reason);
        cw_exam_advise(exam, "make room or enlarge the volume, 'commwatch delete' a job, or lower "
                             "--raw-size; it goes on by itself, and agents spool meanwhile");
    } else if (refusal || counter(&status, "failed")) {
        cw_exam_find(exam, CW_BROKEN, "store", "it cannot store or analyse data: %s", reason);
        cw_exam_advise(exam, "look at its disk; restore a backup if the store is damaged");
    } else if (counter(&status, "analysis_lag_ms") > LAG_WORTH_A_WORD_MS) {
        cw_exam_find(exam, CW_DOUBTFUL, "store", "analysis is %.0f s behind",
                     (double)counter(&status, "analysis_lag_ms") / 1e3);
        cw_exam_advise(exam, "if that lasts, give it a faster core or add a shard");
    } else {
        cw_exam_find(exam, CW_SOUND, "store", "it takes data");
    }
    cw_error_free(refusal);
    cw_error_free(unread);
    cw_answer_free(&status);
}

static void examine_shards(const visit *self)
{
    cw_answer shards;
    cw_error_free(ask(self, "shards", &shards));
    bool are_up = true;
    CW_EACH (const cw_value, row, &shards.rows) {
        const char *state = cw_field_text(row, "state"), *reason = cw_field_text(row, "reason");
        if (!state || !reason)
            continue;
        are_up = false;
        cw_exam_find(self->exam, CW_BROKEN, "shards", "shard %ld is %s: %s",
                     (long)cw_field_integer(row, "shard"), state, reason);
        cw_exam_advise(self->exam, "check that every shard runs, with the same --shards and with "
                                   "credentials for the others; agents spool meanwhile");
    }
    if (are_up && shards.rows.count > 1)
        cw_exam_find(self->exam, CW_SOUND, "shards", "all %zu are up", shards.rows.count);
    cw_answer_free(&shards);
}

static void examine_fleet(const visit *self)
{
    cw_answer nodes;
    cw_error_free(ask(self, "nodes", &nodes));
    cw_array names = {0};
    int count = 0;
    CW_EACH (const cw_value, row, &nodes.rows) {
        const char *state = cw_field_text(row, "agent"), *host = cw_field_text(row, "host");
        if (!state || !host || strcmp(state, "ok") == 0 || strcmp(state, "stopped") == 0)
            continue;
        if (++count <= MOST_HOSTS_NAMED)
            cw_text_addf(&names, "%s%s is %s", count > 1 ? ", " : "", host, state);
    }
    char *list = cw_text_finish(&names);
    if (count) {
        cw_exam_find(self->exam, CW_DOUBTFUL, "agents", "trouble with %d agent%s: %s%s", count,
                     cw_plural(count), list, count > MOST_HOSTS_NAMED ? " and others" : "");
        cw_exam_advise(self->exam, "'commwatch nodes' lists them; run the doctor on those nodes");
    }
    free(list);
    cw_answer_free(&nodes);
}

static void examine_releases(const visit *self)
{
    cw_exam *exam = self->exam;
    const char *agent = exam->agent.notice.release;
    if (*agent && strverscmp(agent, self->release) > 0) {
        cw_exam_find(exam, CW_DOUBTFUL, "version",
                     "its release, %s, is older than the agent's, %s, and ignores what is new",
                     self->release, agent);
        cw_exam_advise(exam, "upgrade aggregators before agents");
    } else if (strcmp(CW_VERSION, self->release) != 0) {
        cw_exam_find(exam, CW_DOUBTFUL, "version",
                     "its release is %s and this program's is " CW_VERSION
                     ", so one has views or columns that the other lacks",
                     self->release);
        cw_exam_advise(exam, "upgrade the older one");
    }
}

/* Says who is at fault when we cannot get in, though the agent can. */
static bool is_our_own_lack(const visit *self, const char *check, const cw_error *error)
{
    const cw_notice *notice = &self->exam->agent.notice;
    if (!self->is_agents || (error->code != CW_DENIED && *notice->delivery_trouble))
        return false;
    cw_exam_find(self->exam, CW_SKIPPED, check, "this command does not get in: %s", error->message);
    cw_exam_advise(self->exam, "to have it examined too, give --server with the credentials");
    return true;
}

static void examine_service(visit *self)
{
    cw_exam *exam = self->exam;
    cw_error *ingest = try_ingest(self);
    cw_error *read = cw_call_run(self->address, CW_DESCRIBE_METHOD, deadline_of(self),
                                 &(cw_array){0}, take_release, self);
    bool may_ingest = !ingest || ingest->code != CW_DENIED;
    if (read && read->code != CW_DENIED) {
        cw_exam_find(exam, CW_BROKEN, "queries", "%s", read->message);
        cw_exam_advise(exam, "it is overloaded or is no aggregator; its log says more");
    } else if (may_ingest || !read) {
        cw_exam_find(exam, CW_SOUND, "access", "release %s answers at %s, and lets us %s",
                     self->release, self->address,
                     read         ? "ingest"
                     : may_ingest ? "ingest and read"
                                  : "read");
        examine_releases(self);
    } else if (!is_our_own_lack(self, "access", read)) {
        cw_exam_find(exam, CW_BROKEN, "access", "%s", read->message);
        cw_exam_advise(exam, "give --token-file or --tls-cert with an entry in its --access file");
    }
    examine_store(self);
    if (!read) {
        examine_shards(self);
        examine_fleet(self);
    }
    cw_error_free(read);
    cw_error_free(ingest);
}

static void examine_address(visit *self)
{
    cw_error *error = cw_check_health(self->address, "", deadline_of(self));
    if (!error) {
        examine_service(self);
    } else if (!is_our_own_lack(self, "connection", error)) {
        cw_exam_find(self->exam, CW_BROKEN, "connection", "%s", error->message);
        cw_exam_advise(self->exam,
                       "check that commwatch-aggregator runs there with that --listen, that no "
                       "firewall is between, and that the --tls flags suit its certificate");
    }
    cw_error_free(error);
}

static void examine_local_store(cw_exam *exam, cw_connection *connection)
{
    cw_error *error = cw_connection_require_store(connection);
    if (!error)
        error = cw_connection_claim(connection);
    if (!error) {
        examine_address(&(visit){.exam = exam, .address = connection->address});
    } else if (error->code == CW_NOT_FOUND) {
        cw_exam_find(exam, CW_SOUND, "store", "none is named; the first job makes a store in %s",
                     connection->data);
    } else {
        cw_exam_find(exam, CW_BROKEN, "store", "%s", error->message);
        cw_exam_advise(exam, "name another folder with --data, or restore a backup with --replace");
    }
    cw_error_free(error);
}

/* Our token must not go where some other user's notice says. */
static const char *agents_address(const cw_exam *exam)
{
    const cw_invocation *invocation = exam->invocation;
    if (exam->contact != CW_AGENT_ANSWERED || cw_setting(invocation, "server") ||
        cw_setting(invocation, "data"))
        return NULL;
    return !exam->agent.owner || exam->agent.owner == geteuid() ? exam->agent.notice.server : "";
}

void cw_examine_aggregator(cw_exam *exam)
{
    const char *agents = agents_address(exam);
    if (agents && !*agents) {
        cw_exam_find(exam, CW_SKIPPED, "connection", "only another user's agent names one");
        cw_exam_advise(exam, "to have it examined too, give --server");
        return;
    }
    cw_connection connection = {0};
    cw_error *error = agents ? cw_use_credentials(exam->invocation)
                             : cw_connection_init(&connection, exam->invocation);
    if (error) {
        cw_exam_find(exam, CW_BROKEN, "settings", "%s", error->message);
        cw_exam_advise(exam, "mend this command's flags or COMMWATCH_ variables");
    } else if (connection.data) {
        examine_local_store(exam, &connection);
    } else {
        char *address = cw_servers_pick(agents ? agents : connection.address);
        examine_address(&(visit){exam, address, agents, ""});
        free(address);
    }
    cw_error_free(error);
    cw_connection_close(&connection);
}
