#include "aggregator/views/bench/report/report.h"

static void write_known(cw_document *document, const char *text)
{
    cw_document_cell(document, text ? CW_TONE_PLAIN : CW_TONE_MISSING, "%s",
                     text ? text : "unknown");
}

static void write_count(cw_document *document, int64_t count)
{
    write_known(document, count == CW_NULL ? NULL : cw_count_phrase(count).text);
}

static void write_run(cw_bench_report *report, const cw_bench_run *run)
{
    cw_document *document = &report->document;
    cw_bench_mask_text mask;
    cw_document_cell(document, CW_TONE_PLAIN, "%zu", cw_report_run_number(report, run));
    cw_document_cell(document, CW_TONE_PLAIN, "%s, run %ld (%s%s)", run->file, (long)run->number,
                     run->suite ? run->suite : "unknown suite",
                     run->memory == CW_BENCH_HOST_MEMORY ? ", host-memory" : "");
    write_known(document, run->collective);
    write_count(document, run->hosts);
    write_count(document, run->ranks);
    write_known(document, cw_bench_mask_name(run->mask, mask));
    write_known(document, run->rows.count ? cw_buffer_mode_of(run) : "no times");
    write_count(document, run->iterations);
    write_count(document, run->warmups);
    write_known(document, cw_bench_aggregation_name(run->aggregation));
    cw_document_cell(document, run->status == CW_BENCH_OK ? CW_TONE_PLAIN : CW_TONE_MISSING,
                     "%s%s%s", cw_bench_status_name(run->status), run->failure ? ": " : "",
                     run->failure ? run->failure : "");
}

void cw_report_runs(cw_bench_report *report)
{
    static const char *const headings[] = {">Run",      "Log",         "Operation", ">Nodes",
                                           ">Ranks",    "Mask",        "Buffers",   ">Iterations",
                                           ">Warm-ups", "Aggregation", "Status",    NULL};
    cw_document_heading(&report->document, 2, "Runs");
    cw_document_begin_table(&report->document, headings);
    CW_EACH (const cw_bench_run, run, &report->system->runs)
        write_run(report, run);
    cw_document_end_table(&report->document);
}
