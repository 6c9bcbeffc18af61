#include "cli/show.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/views/bench/system.h"
#include "aggregator/views/bench/verdict.h"
#include "cli/incomplete.h"
#include "cli/job_incidents.h"
#include "cli/live/live.h"
#include "cli/messages.h"
#include "cli/output_file.h"

enum {
    DOCUMENT_WIDTH = 100 /* Of prose in a file, which others will read. */
};

typedef struct {
    const cw_query *query;
    cw_output_options options;
    cw_output *output; /* Of the latest try. */
} showing;

static cw_error *try_to_show(cw_connection *connection, FILE *out, void *context)
{
    showing *self = context;
    self->options.terminal.stream = out;
    cw_output_free(self->output);
    self->output = cw_output_new(&self->options);
    CW_TRY(cw_connection_query(connection, self->query, cw_output_sink(self->output)));
    return cw_output_finish(self->output);
}

static cw_error *show(cw_connection *connection, const cw_query *query,
                      const cw_output_options *options, bool *has_incidents, bool *has_passed)
{
    showing self = {query, *options, NULL};
    bool lists_incidents = strcmp(query->view, "incidents") == 0;
    if (has_incidents && !lists_incidents)
        CW_TRY(cw_has_incidents(connection, query, has_incidents));
    cw_error *error = cw_connection_ask(connection, try_to_show, options->terminal.stream, &self);
    const cw_array *notes = error ? &(cw_array){0} : cw_output_notes(self.output);
    CW_EACH (char *const, note, notes) {
        cw_note(*note);
        *has_passed |= strncmp(*note, CW_PASS_NOTE, strlen(CW_PASS_NOTE)) == 0;
    }
    if (has_incidents && lists_incidents)
        *has_incidents = self.output && cw_output_has_rows(self.output);
    if (has_incidents && !*has_incidents && cw_incomplete_note(notes))
        error = cw_error_new(CW_UNAVAILABLE, "there may be incidents on a shard that is down");
    cw_output_free(self.output);
    return error;
}

cw_error *cw_show(cw_connection *connection, const cw_query *query,
                  const cw_output_options *options, bool *has_incidents)
{
    return show(connection, query, options, has_incidents, &(bool){false});
}

static bool names_something(const cw_query *query)
{
    for (size_t i = 0; i < query->argument_count; i++) {
        if (strcmp(query->arguments[i].name, "job") == 0 ||
            strcmp(query->arguments[i].name, "system") == 0 ||
            strcmp(query->arguments[i].name, "subject") == 0)
            return true;
    }
    return false;
}

static cw_error *show_no_rows(const cw_view *view, const cw_output_options *options)
{
    cw_output *output = cw_output_new(options);
    cw_sink *sink = cw_output_sink(output);
    cw_error *error = sink->columns(sink, view->columns, view->column_count);
    if (!error)
        error = cw_output_finish(output);
    cw_output_free(output);
    return error;
}

typedef struct {
    const cw_invocation *invocation;
    bool has_incidents; /* Found out only for --exit-code. */
    bool has_passed;    /* The answer says so, which --tolerance asks for. */
} view_command;

static cw_error *show_view(view_command *self, cw_connection *connection, FILE *out)
{
    const cw_invocation *invocation = self->invocation;
    bool wants_verdict = cw_setting(invocation, "exit-code");
    const cw_view *view = invocation->command->view;
    cw_query query = {view->name, invocation->query.items, invocation->query.count,
                      .wait_for_analysis = false};
    /* One frame is exact, and a script is not told that all is well while analysis is behind. */
    query.wait_for_analysis = (view->is_glance && !cw_view_is_of_benchmarks(view)) || wants_verdict;
    view = cw_view_variant(view, &query);
    cw_output_options options = cw_output_options_of(invocation, view->layout);
    options.query = &query;
    options.terminal = cw_terminal_of(out, (cw_color_choice)cw_choice(invocation, "color"));
    if (out != stdout && view->layout == CW_LAYOUT_REPORT)
        options.terminal.width = DOCUMENT_WIDTH;
    CW_TRY(cw_connection_init(connection, invocation));
    cw_error *missing = cw_connection_require_store(connection);
    if (!missing)
        return show(connection, &query, &options, wants_verdict ? &self->has_incidents : NULL,
                    &self->has_passed);
    if (missing->code != CW_NOT_FOUND || names_something(&query))
        return missing;
    /* A script may well poll for jobs before the first has started. */
    cw_error *error = show_no_rows(view, &options);
    cw_note(missing->message);
    cw_error_free(missing);
    return error;
}

static cw_error *write_view(FILE *out, const char *name, void *self)
{
    (void)name;
    cw_connection connection;
    cw_error *error = show_view(self, &connection, out);
    cw_connection_close(&connection);
    return error;
}

int cw_show_view(const cw_invocation *invocation)
{
    if (cw_setting(invocation, "follow"))
        return cw_follow_incidents(invocation);
    if (invocation->command->view->layout == CW_LAYOUT_BOARD && cw_top_is_live(invocation))
        return cw_run_top(invocation);
    view_command self = {.invocation = invocation};
    int status = cw_write_output(cw_setting(invocation, "output"), write_view, &self);
    if (!status && cw_setting(invocation, "tolerance") && !self.has_passed)
        return EXIT_FAILURE;
    return !status && self.has_incidents ? CW_STATUS_INCIDENTS : status;
}
