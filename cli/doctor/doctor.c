/* The command doctor. */
#include <stdlib.h>
#include <string.h>

#include "agent/collectors/reader/ring_reader.h"
#include "cli/commands.h"
#include "cli/doctor/exam.h"
#include "cli/messages.h"
#include "cli/render/text.h"
#include "common/clock.h"
#include "common/quantity.h"

#define DEFAULT_PATIENCE_NS (10 * CW_SECOND)

enum {
    TEXT_COLUMN = 21
};

static const struct {
    const char *name;
    void (*examine)(cw_exam *exam);
} links[CW_LINKS] = {
    {"collector", cw_examine_collector},
    {"rings", cw_examine_rings},
    {"agent", cw_examine_agent},
    {"aggregator", cw_examine_aggregator},
};

static const struct {
    const char *name, *style;
} states[] = {
    [CW_SOUND] = {"ok", "32"},
    [CW_SKIPPED] = {"skipped", CW_STYLE_FAINT},
    [CW_DOUBTFUL] = {"warning", "33"},
    [CW_BROKEN] = {"broken", "1;31"},
};

static const cw_column columns[] = {
    {"link", CW_VALUE_TEXT, "", "collector, rings, agent or aggregator", false},
    {"check", CW_VALUE_TEXT, "", "what was looked at", false},
    {"state", CW_VALUE_TEXT, "", "ok, skipped, warning or broken", false},
    {"finding", CW_VALUE_TEXT, "", "what was found", false},
    {"remedy", CW_VALUE_TEXT, "", "how to mend it", false},
};

static cw_error *choose_links(const char *list, bool chosen[CW_LINKS])
{
    for (cw_chain_link link = 0; link < CW_LINKS; link++)
        chosen[link] = !list;
    for (size_t size = 0; list; list = list[size] ? list + size + 1 : NULL) {
        size = strcspn(list, ",");
        cw_chain_link link = 0;
        while (link < CW_LINKS &&
               (strlen(links[link].name) != size || strncmp(list, links[link].name, size) != 0))
            link++;
        if (link == CW_LINKS)
            return cw_error_new(CW_USAGE,
                                "--only takes collector, rings, agent or aggregator, not '%.*s'",
                                (int)size, list);
        chosen[link] = true;
    }
    return NULL;
}

static void write_sentence(const cw_terminal *terminal, const char *lead, const char *text)
{
    char *safe = cw_safe_text(text), *line = cw_format("%s%s", lead, safe);
    cw_write_wrapped(terminal->stream, line, TEXT_COLUMN, TEXT_COLUMN, terminal->width);
    free(line);
    free(safe);
}

static void write_findings(const cw_exam *exam, const cw_terminal *terminal)
{
    CW_EACH (const cw_exam_finding, finding, &exam->findings) {
        fprintf(terminal->stream, "%-12s", links[finding->link].name);
        cw_style_begin(terminal, states[finding->state].style);
        fprintf(terminal->stream, "%-9s", states[finding->state].name);
        cw_style_end(terminal);
        write_sentence(terminal, "", finding->text);
        if (finding->remedy) {
            cw_write_spaces(terminal->stream, TEXT_COLUMN);
            write_sentence(terminal, "-> ", finding->remedy);
        }
    }
}

static cw_error *write_rows(const cw_exam *exam, cw_output *output)
{
    cw_sink *sink = cw_output_sink(output);
    CW_TRY(sink->columns(sink, columns, CW_COUNT(columns)));
    CW_EACH (const cw_exam_finding, finding, &exam->findings)
        CW_TRY(sink->row(sink,
                         (cw_value[]){cw_text(links[finding->link].name), cw_text(finding->check),
                                      cw_text(states[finding->state].name), cw_text(finding->text),
                                      cw_text(finding->remedy)}));
    return cw_output_finish(output);
}

static cw_error *report(const cw_exam *exam)
{
    cw_output_options options = cw_output_options_of(exam->invocation, CW_LAYOUT_TABLE);
    if (options.format == CW_FORMAT_TABLE) {
        write_findings(exam, &options.terminal);
        return cw_flush(stdout);
    }
    cw_output *output = cw_output_new(&options);
    cw_error *error = write_rows(exam, output);
    cw_output_free(output);
    return error;
}

static cw_error *examine(cw_exam *exam)
{
    bool chosen[CW_LINKS];
    CW_TRY(choose_links(cw_setting(exam->invocation, "only"), chosen));
    const char *patience = cw_setting(exam->invocation, "patience");
    if (patience)
        CW_TRY(cw_error_wrap(cw_parse_duration(patience, &exam->patience_ns), "--patience"));
    if (chosen[CW_LINK_AGENT] || chosen[CW_LINK_AGGREGATOR])
        cw_exam_ask_agent(exam);
    for (exam->link = 0; exam->link < CW_LINKS; exam->link++) {
        if (chosen[exam->link])
            links[exam->link].examine(exam);
    }
    return report(exam);
}

static int run_doctor(const cw_invocation *invocation)
{
    const char *rings = cw_setting(invocation, "rings");
    cw_exam exam = {.invocation = invocation,
                    .patience_ns = DEFAULT_PATIENCE_NS,
                    .rings = rings ? rings : cw_rings_folder()};
    int status = cw_exit_status(examine(&exam));
    CW_EACH (const cw_exam_finding, finding, &exam.findings) {
        if (finding->state == CW_BROKEN)
            status = 1;
    }
    cw_exam_free(&exam);
    return status;
}

static const cw_flag doctor_flags[] = {
    {"only", "LINKS", "examine only some of collector,rings,agent,aggregator", NULL, CW_FLAG_TEXT},
    {"rings", "DIR", "the folder that jobs and the agent share, if not /dev/shm/commwatch",
     "COMMWATCH_RINGS", CW_FLAG_PATH},
    {"lib", "DIR", "where the collectors are; the default is ../lib beside this program",
     "COMMWATCH_LIB", CW_FLAG_PATH},
    {"patience", "SECONDS", "how long to wait for each answer; the default is 10", NULL,
     CW_FLAG_TEXT},
    {0},
};

const cw_command cw_doctor_command = {
    .name = "doctor",
    .summary = "find which link between a job and the answers is broken, and how to mend it",
    .details = "Run it where the job runs, as the job's user. It loads the collectors, makes a "
               "trial ring, reads the agent's own account, and calls the aggregator: the one that "
               "--server names, or else the agent's. It stores nothing.\n"
               "The exit status is 1 if a link is broken, and 0 if there are only warnings.",
    .examples = "commwatch doctor\n"
                "commwatch doctor --only aggregator --server monitor:7460 --format json",
    .flags = doctor_flags,
    .run = run_doctor,
};
