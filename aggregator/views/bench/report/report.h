/* The acceptance report's parts. Each writes its sections to the document. */
#pragma once

#include "aggregator/views/bench/project.h"
#include "aggregator/views/document/document.h"

typedef struct {
    const cw_bench_system *system;
    cw_bench_scope scope;
    cw_bench_filling cells[CW_BENCH_CELLS];
    const cw_projection *projection; /* NULL unless one was asked for and could be made. */
    cw_document document;
} cw_bench_report;

/* For each operation, the cells' table and the charts. */
void cw_report_results(cw_bench_report *report);

/* Every size and type that was measured, whether or not it is a cell. */
void cw_report_all_sizes(cw_bench_report *report);

/* Both need a projection. */
void cw_report_projection(cw_bench_report *report);
size_t cw_report_projected_cells(const cw_bench_report *report);

/* The reporting list of the measured system, and of the projected one if there is one. */
void cw_report_facts(cw_bench_report *report);

/* Appends the names (cw_phrase) of the facts that it would mark as missing. */
void cw_report_missing_facts(const cw_bench_report *report, cw_array *names);

void cw_report_runs(cw_bench_report *report);

/* For all parts. */

/* The run's number in the table of runs. */
size_t cw_report_run_number(const cw_bench_report *report, const cw_bench_run *run);

/* Four significant digits, and never an exponent. */
cw_phrase cw_latency_phrase(double seconds);

/* The same for a type in every chart. */
size_t cw_dtype_color(const char *dtype);

/* "unknown" for CW_NULL. */
cw_phrase cw_count_phrase(int64_t count);

/* Of the times that are reported; NULL if the log does not show it. */
const char *cw_buffer_mode_of(const cw_bench_run *run);
