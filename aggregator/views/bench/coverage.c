/* The view bench-coverage. */
#include <inttypes.h>

#include "aggregator/views/bench/system.h"
#include "aggregator/views/filters.h"

static const cw_parameter nodes_parameter = {
    "nodes", "N", "the nodes of one scalable unit; the default is the most that a run had"};

static const cw_column columns[] = {
    {"collective", CW_VALUE_TEXT, "", "the operation"},
    {"dtype", CW_VALUE_TEXT, "", "the data type"},
    {"size", CW_VALUE_TEXT, "", "4 KiB, 32 MiB, 1 GiB, 32 GiB or Optimal"},
    {"mask", CW_VALUE_TEXT, "", "0x0 for a single group, 0x1 for even and odd ranks"},
    {"status", CW_VALUE_TEXT, "", "met, missing or against-rules"},
    {"size_bytes", CW_VALUE_INT, "", "the cell's size, or the Optimal one that was chosen"},
    {"latency_s", CW_VALUE_REAL, "s", "a worst case unless the rule aggregation is broken"},
    {"reason", CW_VALUE_TEXT, "", "why it is not met, and the rule that chose an Optimal size"},
    {"broken_rules", CW_VALUE_LIST, "",
     "of scale, mask, aggregation, in-place, iterations, warm-ups and sweep", true},
    {"memory", CW_VALUE_TEXT, "", "whose cell it is: accelerator or host-memory", true},
    {"nodes", CW_VALUE_INT, "", "of the scalable unit", true},
    {"file", CW_VALUE_TEXT, "", "the log that fills it", true},
    {"run", CW_VALUE_INT, "", "the run's number in it", true},
};

static cw_error *write_cell(cw_request *request, const cw_bench_scope *scope,
                            const cw_bench_filling *filling)
{
    cw_value rules[CW_BENCH_RULES];
    size_t count = 0;
    for (unsigned rule = 1; rule < 1U << CW_BENCH_RULES; rule <<= 1) {
        if (filling->broken_rules & rule)
            rules[count++] = cw_text(cw_bench_rule_name(rule));
    }
    const cw_bench_cell *cell = &filling->cell;
    const char *fault = filling->reason.text, *choice = filling->choice.text;
    cw_phrase reason = cw_phrase_of("%s%s%s", fault, *fault && *choice ? "; " : "", choice);
    cw_phrase size = cell->size_bytes == CW_BENCH_OPTIMAL ? cw_phrase_of("Optimal")
                                                          : cw_bench_size_phrase(cell->size_bytes);
    cw_bench_mask_text mask;
    return CW_ROW(request, columns, cw_text(cell->collective), cw_text(cell->dtype),
                  cw_text(size.text), cw_text(cw_bench_mask_name(cell->mask, mask)),
                  cw_text(cw_bench_cell_state_name(filling->state)), cw_int(filling->size_bytes),
                  cw_real(filling->latency_s), cw_text(*reason.text ? reason.text : NULL),
                  cw_list(rules, count), cw_text(cw_bench_memory_name(scope->memory)),
                  cw_int(scope->nodes), cw_text(filling->run ? filling->run->file : NULL),
                  cw_int(filling->run ? filling->run->number : CW_NULL));
}

static cw_error *note_totals(cw_request *request, const cw_bench_system *system,
                             const cw_bench_scope *scope, const int counts[])
{
    cw_phrase scale = scope->nodes == CW_NULL ? cw_phrase_of("an unknown number of nodes")
                                              : cw_phrase_of("%" PRId64 " node%s", scope->nodes,
                                                             scope->nodes == 1 ? "" : "s");
    CW_TRY(cw_request_note(request,
                           "of %d %s cells on %s, %d are met, %d were run against the rules and %d "
                           "are missing",
                           CW_BENCH_CELLS, cw_bench_memory_name(scope->memory), scale.text,
                           counts[CW_BENCH_MET], counts[CW_BENCH_AGAINST_RULES],
                           counts[CW_BENCH_MISSING]));
    if (scope->memory == CW_BENCH_HOST_MEMORY)
        return cw_request_note(request, "host-memory results accept no accelerator");
    CW_EACH (const cw_bench_run, run, &system->runs) {
        if (run->memory == CW_BENCH_HOST_MEMORY)
            return cw_request_note(request, "its host-memory results fill no accelerator's cell; "
                                            "--memory host shows what they cover");
    }
    return NULL;
}

static cw_error *write_coverage(cw_request *request, const cw_bench_system *system)
{
    cw_bench_memory memory;
    int64_t nodes = CW_NULL;
    CW_TRY(cw_request_memory(request, CW_BENCH_ACCELERATOR, &memory));
    CW_TRY(cw_integer_argument(request->query, nodes_parameter.name, &nodes));
    if (nodes != CW_NULL && nodes < 1)
        return cw_error_new(CW_USAGE, "nodes must be 1 or more, not %" PRId64, nodes);
    cw_bench_scope scope = cw_bench_scope_of(system, memory, nodes);
    int counts[CW_BENCH_MET + 1] = {0};
    for (size_t i = 0; i < CW_BENCH_CELLS; i++) {
        cw_bench_cell cell = cw_bench_cell_at(i);
        cw_bench_filling filling = cw_bench_fill(system, &scope, &cell);
        counts[filling.state]++;
        CW_TRY(write_cell(request, &scope, &filling));
    }
    return note_totals(request, system, &scope, counts);
}

static cw_error *show_coverage(cw_request *request)
{
    return cw_request_with_system(request, write_coverage);
}

const cw_view cw_bench_coverage_view = {
    .name = "bench-coverage",
    .summary = "which of the 80 acceptance cells are met, missing or run against the rules",
    .example = "commwatch bench coverage su1 --nodes 384\n"
               "commwatch bench coverage laptop --memory host",
    .is_glance = true,
    CW_PARAMETERS(&cw_system_parameter, &nodes_parameter, &cw_memory_parameter),
    CW_COLUMNS(columns),
    .run = show_coverage,
};
