#include "cli/job_incidents.h"

#include <stdlib.h>

#include "aggregator/server/client.h"
#include "cli/messages.h"
#include "cli/render/answer.h"
#include "cli/render/incident_text.h"
#include "cli/render/text.h"
#include "common/clock.h"
#include "common/plural.h"

#define MENTION_PATIENCE_NS (5 * CW_SECOND)

enum {
    MOST_MENTIONED = 3
};

typedef struct {
    cw_query query;
    bool has_rows;
} question;

static cw_error *ask(cw_connection *connection, FILE *out, void *context)
{
    (void)out;
    question *asked = context;
    cw_answer answer = cw_answer_new();
    cw_error *error = cw_connection_query(connection, &asked->query, &answer.sink);
    asked->has_rows = answer.rows.count;
    cw_answer_free(&answer);
    return error;
}

cw_error *cw_has_incidents(cw_connection *connection, const cw_query *query, bool *has)
{
    question asked = {
        {"incidents", query->arguments, query->argument_count, .wait_for_analysis = true}, false};
    CW_TRY(cw_connection_ask(connection, ask, NULL, &asked));
    *has = asked.has_rows;
    return NULL;
}

static cw_error *give_up_at(void *deadline_ns)
{
    return cw_monotonic_ns() > *(int64_t *)deadline_ns ? cw_error_new(CW_FAILED, "no answer")
                                                       : NULL;
}

static void mention(const cw_value *incident)
{
    const char *kind = cw_field_text(incident, "kind"),
               *summary = cw_field_text(incident, "summary");
    cw_array text = {0};
    cw_add_incident_cost(&text, incident);
    char *cost = cw_text_finish(&text);
    if (kind && summary)
        cw_say(*cost ? "%s: %s (%s)" : "%s: %s%s", kind, summary, cost);
    free(cost);
}

void cw_mention_incidents(const cw_connection *connection, const char *job)
{
    cw_query query = {"incidents", &(cw_argument){"job", job}, 1, .wait_for_analysis = false};
    int64_t deadline_ns = cw_monotonic_ns() + MENTION_PATIENCE_NS;
    cw_answer answer = cw_answer_new();
    cw_error *error = cw_client_query_attended(connection->address, &query, &answer.sink,
                                               &(cw_attendant){give_up_at, &deadline_ns});
    size_t count = error ? 0 : answer.rows.count;
    for (size_t i = 0; i < count && i < MOST_MENTIONED; i++)
        mention(CW_AT(&answer.rows, cw_value, i));
    char *command = cw_connection_command(connection, "incidents", job);
    if (count)
        cw_say("the job had %zu incident%s; see: %s", count, cw_plural(count), command);
    free(command);
    cw_error_free(error);
    cw_answer_free(&answer);
}
