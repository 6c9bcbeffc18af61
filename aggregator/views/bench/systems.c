/* The view bench-systems. */
#include "aggregator/data/bench_systems.h"
#include "aggregator/views/bench/system.h"

static const cw_column columns[] = {
    {"system", CW_VALUE_TEXT, "", "the name that it was imported under"},
    {"memory", CW_VALUE_TEXT, "", "accelerator, or host-memory if it has no other runs"},
    {"logs", CW_VALUE_INT, "", "imported files"},
    {"runs", CW_VALUE_INT, "", "in those"},
    {"failed", CW_VALUE_INT, "", "runs that are incomplete or gave wrong values"},
    {"nodes", CW_VALUE_INT, "", "the most that a run had"},
    {"ranks", CW_VALUE_INT, "", "the most that a run had on those"},
    {"facts", CW_VALUE_OBJECT, "", "what 'bench describe' was told", true},
};

static cw_error *write_system(cw_request *request, const cw_bench_system *system)
{
    cw_bench_scope scope = cw_bench_scope_of(system, cw_bench_memory_of(system), CW_NULL);
    int64_t logs = 0, failed = 0;
    CW_EACH (const cw_bench_run, run, &system->runs) {
        logs += run->number == 1;
        failed += !cw_bench_run_is_sound(run);
    }
    cw_array facts = {0};
    cw_error *error =
        CW_ROW(request, columns, cw_text(system->name), cw_text(cw_bench_memory_name(scope.memory)),
               cw_int(logs), cw_int((int64_t)system->runs.count), cw_int(failed),
               cw_int(scope.nodes), cw_int(scope.ranks), cw_facts_value(&system->facts, &facts));
    cw_array_free(&facts);
    return error;
}

static cw_error *list_systems(cw_request *request)
{
    cw_symbols texts = {0};
    cw_array names = {0};
    cw_error *error = cw_bench_system_names(request->reader, &texts, &names);
    for (size_t i = 0; i < names.count && !error; i++) {
        cw_bench_system system;
        error = cw_bench_system_load(request->reader, *CW_AT(&names, const char *, i), &system);
        if (!error)
            error = write_system(request, &system);
        cw_bench_system_free(&system);
    }
    cw_array_free(&names);
    cw_symbols_free(&texts);
    return error;
}

const cw_view cw_bench_systems_view = {
    .name = "bench-systems",
    .summary = "the systems whose benchmarks have been imported",
    .example = "commwatch bench systems",
    .is_glance = true,
    .parameters = (const cw_parameter *const[]){NULL},
    CW_COLUMNS(columns),
    .run = list_systems,
};
