/* `incidents --follow`. It compares listings, so the server keeps nothing for it, and a server that
 * restarts is no more than a pause. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/incomplete.h"
#include "cli/job_incidents.h"
#include "cli/live/changes.h"
#include "cli/live/events.h"
#include "cli/live/live.h"
#include "cli/live/poller.h"
#include "cli/messages.h"
#include "cli/render/incident_text.h"
#include "cli/render/text.h"
#include "common/clock.h"
#include "common/json_sink.h"
#include "common/moment.h"

#define OVERDUE_NS (15 * CW_SECOND) /* An answer may wait 10 s for analysis. */

typedef struct {
    cw_connection connection;
    cw_array arguments; /* cw_argument. The last is the one for a brief listing. */
    cw_poller brief, full;
    cw_changes changes;
    cw_output_options options;
    cw_output *csv; /* NULL until its first row. */
    size_t csv_width;
    size_t reported;
    cw_error *write_error;
    bool ends_at_incident;
    int64_t asked_ns;
    bool is_cut_off; /* We have warned that no answers come. */
} follower;

static void write_text(const follower *self, cw_change change, const cw_value *incident)
{
    char *label = cw_strdup(cw_change_name(change));
    for (char *c = label; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    fputs(self->reported ? "\n" : "", stdout);
    if (change == CW_CHANGE_WITHDRAWN)
        cw_write_withdrawal(&self->options.terminal, incident, label);
    else
        cw_write_incident(&self->options.terminal, incident, label, self->options.wide);
    free(label);
}

static void write_json(const cw_value *event)
{
    cw_array line = {0};
    cw_json_append(&line, event);
    cw_text_add(&line, "\n");
    fwrite(line.items, 1, line.count, stdout);
    cw_array_free(&line);
}

/* A failed write stays with the stream, where the caller finds it. */
static void write_csv(follower *self, const cw_value *event)
{
    cw_array columns = {0};
    for (size_t i = 0; i < event->count; i++)
        *CW_PUSH(&columns, cw_column) = (cw_column){.name = event->items[i].key};
    if (event->count != self->csv_width) { /* At first, and from a server of another version. */
        cw_output_free(self->csv);
        self->csv = cw_output_new(&self->options);
        self->csv_width = event->count;
        cw_sink *sink = cw_output_sink(self->csv);
        cw_error_free(sink->columns(sink, columns.items, columns.count));
    }
    cw_sink *sink = cw_output_sink(self->csv);
    cw_error_free(sink->row(sink, event->items));
    cw_array_free(&columns);
}

static void write_row(follower *self, cw_change change, const cw_value *incident)
{
    cw_array fields = {0};
    *CW_PUSH(&fields, cw_value) = cw_keyed("event", cw_text(cw_change_name(change)));
    for (size_t i = 0; i < incident->count; i++)
        *CW_PUSH(&fields, cw_value) = incident->items[i];
    cw_value event = cw_object(fields.items, fields.count);
    if (self->options.format == CW_FORMAT_JSON)
        write_json(&event);
    else
        write_csv(self, &event);
    cw_array_free(&fields);
}

static void report(void *context, cw_change change, const cw_value *incident)
{
    follower *self = context;
    if (self->write_error)
        return;
    if (self->options.format == CW_FORMAT_TABLE)
        write_text(self, change, incident);
    else
        write_row(self, change, incident);
    fflush(stdout);
    self->write_error = cw_check_written(stdout);
    self->reported++;
}

/* A reader who has left is noticed at once, although nothing is being written. */
static bool goes_on_after(const follower *self, int64_t until_ns)
{
    if (self->write_error || (self->ends_at_incident && self->reported))
        return false;
    return !cw_await(STDOUT_FILENO, 0, until_ns) && !cw_is_told_to_end();
}

static void warn_of_silence(follower *self, const char *cause)
{
    if (!self->is_cut_off)
        cw_say("warning: %s; still trying", cause);
    self->is_cut_off = true;
}

static cw_error *attend(void *context)
{
    follower *self = context;
    if (cw_monotonic_ns() > self->asked_ns + OVERDUE_NS)
        warn_of_silence(self, "no answer has come");
    return goes_on_after(self, 0) ? NULL : cw_error_new(CW_FAILED, "interrupted");
}

static void heed_notes(follower *self, const cw_answer *answer)
{
    const char *note = cw_incomplete_note(&answer->notes);
    if (note && !self->changes.is_partial)
        cw_say("warning: %s", note);
    else if (!note && self->changes.is_partial)
        cw_say("all shards answer again");
    self->changes.is_partial = note != NULL;
}

/* Whole rows list every victim, so they are asked for only when there is news. */
static cw_error *look(follower *self)
{
    cw_query query = {"incidents", self->arguments.items, self->arguments.count,
                      .wait_for_analysis = false};
    self->asked_ns = cw_monotonic_ns();
    CW_TRY(cw_poll(&self->brief, &query));
    if (self->is_cut_off)
        cw_say("answers are coming");
    self->is_cut_off = false;
    heed_notes(self, &self->brief.answer);
    if (!cw_changes_are_in(&self->changes, &self->brief.answer.rows))
        return NULL;
    query.argument_count--;
    CW_TRY(cw_poll(&self->full, &query));
    heed_notes(self, &self->full.answer);
    cw_changes_take(&self->changes, &self->full.answer.rows);
    cw_poller_clear(&self->full);
    return NULL;
}

static cw_error *follow(follower *self, int64_t interval_ns)
{
    do {
        cw_error *error = look(self);
        if (error && error->code == CW_USAGE)
            return error;
        /* If there was nothing, then nothing that comes is history. */
        if (!error || error->code == CW_NOT_FOUND)
            cw_changes_end_history(&self->changes);
        if (error && goes_on_after(self, 0))
            warn_of_silence(self, error->message);
        cw_error_free(error);
    } while (goes_on_after(self, cw_monotonic_ns() + interval_ns));
    if (!cw_is_told_to_end())
        return self->write_error;
    cw_error_free(self->write_error);
    return NULL;
}

/* An incident that slipped out of the question would look withdrawn. So --since only says how much
 * history to begin with, and a job's attempts are all included. */
static cw_error *read_question(follower *self, const cw_invocation *invocation)
{
    CW_EACH (const cw_argument, argument, &invocation->query) {
        if (strcmp(argument->name, "since") != 0)
            *CW_PUSH(&self->arguments, cw_argument) = *argument;
    }
    if (!cw_setting(invocation, "attempt"))
        *CW_PUSH(&self->arguments, cw_argument) = (cw_argument){"attempt", "all"};
    *CW_PUSH(&self->arguments, cw_argument) = (cw_argument){"brief", "true"};
    const char *since = cw_setting(invocation, "since");
    return since ? cw_error_wrap(cw_parse_moment(since, cw_wall_ns(), &self->changes.history_ns),
                                 "since")
                 : NULL;
}

int cw_follow_incidents(const cw_invocation *invocation)
{
    follower self = {.options = cw_output_options_of(invocation, CW_LAYOUT_INCIDENTS),
                     .ends_at_incident = cw_setting(invocation, "exit-code")};
    self.brief = self.full = cw_poller_new(&self.connection, (cw_attendant){attend, &self});
    self.changes = cw_changes_new(report, &self, INT64_MAX);
    cw_note_end_signals();
    cw_error *error = cw_connection_init(&self.connection, invocation);
    if (!error)
        error = read_question(&self, invocation);
    if (!error)
        error = follow(&self, cw_interval_ns(invocation));
    int status = cw_exit_status(error);
    cw_output_free(self.csv);
    cw_changes_free(&self.changes);
    cw_poller_clear(&self.brief);
    cw_poller_clear(&self.full);
    cw_array_free(&self.arguments);
    cw_connection_close(&self.connection);
    return !status && self.ends_at_incident && self.reported ? CW_STATUS_INCIDENTS : status;
}
