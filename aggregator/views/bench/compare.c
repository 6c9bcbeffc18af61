/* The view bench-compare: which table answers, and the verdict. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/data/bench_systems.h"
#include "aggregator/views/bench/comparing.h"
#include "aggregator/views/bench/system.h"
#include "aggregator/views/bench/verdict.h"
#include "aggregator/views/filters.h"

enum {
    LEAST_UNPLANNED_PAIRS = 3, /* Fewer runs on two hosts may just be a small system's. */
};

static const cw_parameter baseline_parameter = {"baseline", "NAME", "the same as BASELINE"};
static const cw_parameter tolerance_parameter = {
    "tolerance", "PERCENT", "how much slower a time may be; exit with status 1 unless it passes"};
static const cw_parameter by_parameter = {
    "by", "cell|host|pair", "the rows; the default is host if all runs were on pairs, else cell"};
static const cw_parameter nodes_parameter = {"nodes", "N", "only the cells run on so many nodes"};

void cw_comparing_add(cw_array *clauses, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *clause = cw_vformat(format, args);
    va_end(args);
    cw_array_append_text(clauses, clauses->count ? "; " : "");
    cw_array_append_text(clauses, clause);
    free(clause);
}

static cw_error *read_tolerance(const cw_query *query, double *percent)
{
    const char *text = cw_query_argument(query, tolerance_parameter.name);
    char *end = "";
    *percent = text ? strtod(text, &end) : NAN;
    if (text &&
        (end == text || (*end && strcmp(end, "%") != 0) || !isfinite(*percent) || *percent < 0))
        return cw_error_new(CW_USAGE, "tolerance is a percentage such as 10, not '%s'", text);
    return NULL;
}

static cw_error *read_selection(const cw_request *request, cw_bench_selection *selection)
{
    cw_bench_memory memory;
    *selection = (cw_bench_selection){CW_NULL, CW_NULL};
    CW_TRY(cw_request_memory(request, CW_BENCH_ACCELERATOR, &memory));
    if (cw_query_argument(request->query, cw_memory_parameter.name))
        selection->memory = memory;
    CW_TRY(cw_integer_argument(request->query, nodes_parameter.name, &selection->nodes));
    if (selection->nodes != CW_NULL && selection->nodes < 1)
        return cw_error_new(CW_USAGE, "nodes must be 1 or more, not %" PRId64, selection->nodes);
    return NULL;
}

typedef struct {
    bool has_pairs, has_others;
} contents;

static contents contents_of(const cw_comparing *comparing)
{
    contents found = {0};
    int64_t memory = comparing->selection.memory;
    CW_EACH (const cw_bench_run, run, &comparing->system->runs) {
        if (memory != CW_NULL && run->memory != memory)
            continue;
        found.has_pairs |= cw_bench_is(run->purpose, "pair");
        found.has_others |= !cw_bench_is_pair(run) && (run->rows.count || run->purpose);
    }
    if (!found.has_pairs) {
        cw_bench_pairing pairing = cw_bench_judge_pairs(comparing->system, NULL, memory, 0);
        found.has_pairs = pairing.pairs.count >= LEAST_UNPLANNED_PAIRS;
        cw_bench_pairing_free(&pairing);
    }
    return found;
}

/* Unless `by` chooses, all that the system has counts in the verdict. */
static cw_error *write_table(cw_comparing *comparing)
{
    cw_sink *sink = comparing->request->sink;
    const char *by = cw_query_argument(comparing->request->query, by_parameter.name);
    if (by)
        return cw_bench_is(by, "cell")   ? cw_compare_cells(comparing)
               : cw_bench_is(by, "host") ? cw_compare_hosts(comparing)
               : cw_bench_is(by, "pair")
                   ? cw_compare_pairs(comparing)
                   : cw_error_new(CW_USAGE, "by takes cell, host or pair, not '%s'", by);
    contents found = contents_of(comparing);
    bool by_host = found.has_pairs && !found.has_others;
    const cw_view *view = by_host ? &cw_compare_hosts_view : &cw_compare_cells_view;
    CW_TRY(sink->columns(sink, view->columns, view->column_count));
    if (by_host)
        return cw_compare_hosts(comparing);
    CW_TRY(cw_compare_cells(comparing));
    if (!found.has_pairs)
        return NULL;
    CW_TRY(cw_request_note(comparing->request, "it also has runs on pairs; --by host shows them"));
    return cw_note_pairs(comparing);
}

static cw_error *note_verdict(const cw_comparing *comparing)
{
    bool passes = !comparing->faults.count;
    const cw_array *clauses = passes ? &comparing->merits : &comparing->faults;
    bool is_judged = !isnan(comparing->tolerance_percent);
    const char *word = !is_judged ? "" : passes ? CW_PASS_NOTE : CW_FAIL_NOTE;
    if (!clauses->count)
        return NULL;
    return cw_request_note(comparing->request, "%s%.*s", word, (int)clauses->count,
                           (const char *)clauses->items);
}

static cw_error *compare(cw_comparing *comparing)
{
    CW_TRY(read_tolerance(comparing->request->query, &comparing->tolerance_percent));
    CW_TRY(read_selection(comparing->request, &comparing->selection));
    CW_TRY(write_table(comparing));
    return note_verdict(comparing);
}

static cw_error *compare_system(cw_request *request, const cw_bench_system *system)
{
    const char *name = cw_query_argument(request->query, baseline_parameter.name);
    cw_bench_system baseline = {0};
    cw_comparing comparing = {request, system, name ? &baseline : NULL};
    cw_error *error = name ? cw_bench_system_load(request->reader, name, &baseline) : NULL;
    if (!error)
        error = compare(&comparing);
    cw_array_free(&comparing.faults);
    cw_array_free(&comparing.merits);
    cw_bench_system_free(&baseline);
    return error;
}

cw_error *cw_show_bench_comparison(cw_request *request)
{
    return cw_request_with_system(request, compare_system);
}

const cw_view cw_bench_compare_view = {
    .name = "bench-compare",
    .summary = "split groups against a single one, a system against a baseline, or pairs of hosts",
    .example = "commwatch bench compare su1\n"
               "commwatch bench compare su1 su2 --tolerance 5\n"
               "commwatch bench compare su2-pairs --tolerance 10",
    .is_glance = true,
    CW_PARAMETERS(&cw_system_parameter, &baseline_parameter, &tolerance_parameter, &by_parameter,
                  &nodes_parameter, &cw_memory_parameter),
    .run = cw_show_bench_comparison,
    CW_VARIANTS({&by_parameter, "cell", &cw_compare_cells_view},
                {&by_parameter, "host", &cw_compare_hosts_view},
                {&by_parameter, "pair", &cw_compare_pairs_view}),
};
