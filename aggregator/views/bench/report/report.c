#include "aggregator/views/bench/report/report.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "aggregator/views/document/markup.h"
#include "aggregator/views/filters.h"
#include "common/version.h"

static const cw_parameter nodes_parameter = {
    "nodes", "N", "of the measured unit; by default those of the largest run"};
static const cw_parameter project_parameter = {"project", "N",
                                               "adds a projection to a system of N nodes"};
static const cw_parameter format_parameter = {
    "format", "html|markdown", "of the document; by default html, or markdown for a file NAME.md"};

static const cw_column columns[] = {
    {"line", CW_VALUE_TEXT, "", "a line of the document, without its end"},
};

/* Returns the names with commas, which the caller frees. */
static char *list_missing_facts(const cw_bench_report *report)
{
    cw_array names = {0}, text = {0};
    cw_report_missing_facts(report, &names);
    CW_EACH (const cw_phrase, name, &names)
        cw_markup(&text, "%s%s", text.count ? ", " : "", name->text);
    cw_array_append(&text, "", 1);
    cw_array_free(&names);
    return text.items;
}

static void write_line(cw_document *document, const char *subject, bool is_whole, const char *text)
{
    cw_document_cell(document, CW_TONE_PLAIN, "%s", subject);
    cw_document_cell(document, is_whole ? CW_TONE_PLAIN : CW_TONE_MISSING, "%s", text);
}

static void write_summary(cw_bench_report *report, const char *missing_facts,
                          const cw_error *refusal)
{
    static const char *const headings[] = {"Subject", "State", NULL};
    cw_document *document = &report->document;
    size_t states[CW_BENCH_MET + 1] = {0}, failed = 0;
    for (size_t i = 0; i < CW_BENCH_CELLS; i++)
        states[report->cells[i].state]++;
    CW_EACH (const cw_bench_run, run, &report->system->runs)
        failed += !cw_bench_run_is_sound(run);
    bool is_host = report->scope.memory == CW_BENCH_HOST_MEMORY;

    cw_document_heading(document, 2, "Summary");
    cw_document_begin_table(document, headings);
    write_line(document, "Scalable unit", report->scope.nodes != CW_NULL,
               cw_phrase_of("nodes: %s, ranks: %s", cw_count_phrase(report->scope.nodes).text,
                            cw_count_phrase(report->scope.ranks).text)
                   .text);
    write_line(document, "Buffers", !is_host,
               is_host ? "host-memory: these results fill no accelerator's cell" : "accelerator");
    write_line(
        document, is_host ? "Host-memory cells" : "Cells", states[CW_BENCH_MET] == CW_BENCH_CELLS,
        cw_phrase_of("%zu of %d met, %zu against the rules, %zu missing", states[CW_BENCH_MET],
                     CW_BENCH_CELLS, states[CW_BENCH_AGAINST_RULES], states[CW_BENCH_MISSING])
            .text);
    write_line(document, "Runs", !failed,
               cw_phrase_of("%zu, of which %zu failed", report->system->runs.count, failed).text);
    if (refusal)
        write_line(document, "Projection", false, refusal->message);
    if (report->projection) {
        size_t cells = cw_report_projected_cells(report);
        write_line(document, "Projection", cells == CW_BENCH_CELLS,
                   cw_phrase_of("%zu of %d cells on %ld nodes", cells, CW_BENCH_CELLS,
                                (long)report->projection->target.nodes)
                       .text);
    }
    write_line(document, *missing_facts ? "Missing from the configuration" : "Configuration",
               !*missing_facts, *missing_facts ? missing_facts : "complete");
    cw_document_end_table(document);
}

static void write_title(cw_bench_report *report, bool is_markdown, int64_t now_ns)
{
    char *title = cw_format("Collective benchmarks of %s", report->system->name), day[32];
    struct tm parts;
    strftime(day, sizeof day, "%Y-%m-%d", gmtime_r(&(time_t){now_ns / 1000000000}, &parts));
    cw_document_begin(&report->document, is_markdown, title);
    cw_document_paragraph(&report->document, CW_TONE_PLAIN, "Made on %s by commwatch %s.", day,
                          CW_VERSION);
    free(title);
}

/* Frees the text. */
static cw_error *send_lines(cw_request *request, char *text)
{
    cw_error *error = NULL;
    for (char *line = text, *end; !error && (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        error = CW_ROW(request, columns, cw_text(line));
    }
    free(text);
    return error;
}

/* `refusal` is why a projection that was asked for is absent, or NULL. */
static cw_error *write_document(cw_request *request, cw_bench_report *report, bool is_markdown,
                                const cw_error *refusal)
{
    for (size_t i = 0; i < CW_BENCH_CELLS; i++) {
        cw_bench_cell cell = cw_bench_cell_at(i);
        report->cells[i] = cw_bench_fill(report->system, &report->scope, &cell);
    }
    char *missing = list_missing_facts(report);
    write_title(report, is_markdown, request->now_ns);
    write_summary(report, missing, refusal);
    cw_report_facts(report);
    cw_report_results(report);
    if (report->projection)
        cw_report_projection(report);
    cw_report_all_sizes(report);
    cw_report_runs(report);
    cw_error *error = send_lines(request, cw_document_finish(&report->document));
    if (!error && refusal)
        error = cw_request_note(request, "%s", refusal->message);
    if (!error && *missing)
        error = cw_request_note(request,
                                "the logs do not tell, and the report marks as missing: %s. It has "
                                "the command for each, as in: commwatch bench describe SYSTEM "
                                "NAME=TEXT",
                                missing);
    free(missing);
    return error;
}

static cw_error *read_scope(const cw_request *request, cw_bench_report *report)
{
    int64_t nodes = CW_NULL;
    cw_bench_memory memory;
    CW_TRY(cw_integer_argument(request->query, nodes_parameter.name, &nodes));
    if (nodes != CW_NULL && nodes < 1)
        return cw_error_new(CW_USAGE, "nodes must be at least 1");
    CW_TRY(cw_request_memory(request, cw_bench_memory_of(report->system), &memory));
    report->scope = cw_bench_scope_of(report->system, memory, nodes);
    return NULL;
}

static cw_error *check_no_target(const cw_query *query)
{
    const cw_parameter *const parameters[] = {CW_TARGET_PARAMETERS};
    for (size_t i = 0; i < CW_COUNT(parameters); i++) {
        if (cw_query_argument(query, parameters[i]->name))
            return cw_error_new(CW_USAGE, "%s describes a projected system: give --project N too",
                                parameters[i]->name);
    }
    return NULL;
}

static cw_error *write_report(cw_request *request, cw_bench_report *report)
{
    const char *format = cw_query_argument(request->query, format_parameter.name);
    bool is_markdown = cw_bench_is(format, "markdown");
    if (format && !is_markdown && !cw_bench_is(format, "html"))
        return cw_error_new(CW_USAGE, "format is html or markdown, not '%s'", format);
    CW_TRY(read_scope(request, report));
    if (!cw_query_argument(request->query, project_parameter.name)) {
        CW_TRY(check_no_target(request->query));
        return write_document(request, report, is_markdown, NULL);
    }
    cw_projection projection;
    cw_error *error =
        cw_request_projection(request, report->system, project_parameter.name, &projection);
    report->projection = error ? NULL : &projection;
    if (!error || error->code != CW_USAGE) {
        cw_error *refusal = error;
        error = write_document(request, report, is_markdown, refusal);
        cw_error_free(refusal);
    }
    report->projection = NULL;
    cw_projection_free(&projection);
    return error;
}

static cw_error *report_on(cw_request *request, const cw_bench_system *system)
{
    cw_bench_report *report = cw_alloc(sizeof *report);
    report->system = system;
    cw_error *error = write_report(request, report);
    free(report);
    return error;
}

static cw_error *list_lines(cw_request *request)
{
    return cw_request_with_system(request, report_on);
}

const cw_view cw_bench_report_view = {
    .name = "bench-report",
    .summary = "one HTML or Markdown document with the tables, charts and configuration",
    .example = "commwatch bench report su1 --output su1.html\n"
               "commwatch bench report pilot --project 384 --link-speed 2x --output offer.md",
    .layout = CW_LAYOUT_DOCUMENT,
    .is_glance = true,
    CW_PARAMETERS(&cw_system_parameter, &format_parameter, &nodes_parameter, &cw_memory_parameter,
                  &project_parameter, CW_TARGET_PARAMETERS),
    CW_COLUMNS(columns),
    .run = list_lines,
};
