#include "aggregator/views/bench/system.h"

#include <string.h>

#include "aggregator/data/bench_systems.h"

const cw_parameter cw_system_parameter = {"system", "NAME", "the same as SYSTEM"};
const cw_parameter cw_memory_parameter = {
    "memory", "accelerator|host", "which results count: of accelerators, or of host memory"};

bool cw_view_is_of_benchmarks(const cw_view *view)
{
    return strncmp(view->name, "bench-", strlen("bench-")) == 0;
}

cw_error *cw_request_with_system(cw_request *request, cw_system_handler *handle)
{
    const char *name = cw_query_argument(request->query, cw_system_parameter.name);
    if (!name)
        return cw_error_new(CW_USAGE, "name a system; the view 'bench-systems' lists them");
    cw_bench_system system;
    cw_error *error = cw_bench_system_load(request->reader, name, &system);
    if (!error)
        error = handle(request, &system);
    cw_bench_system_free(&system);
    return error;
}

cw_error *cw_request_memory(const cw_request *request, cw_bench_memory otherwise,
                            cw_bench_memory *memory)
{
    const char *name = cw_query_argument(request->query, cw_memory_parameter.name);
    bool is_host = cw_bench_is(name, "host") || cw_bench_is(name, "host-memory");
    if (name && !is_host && !cw_bench_is(name, "accelerator"))
        return cw_error_new(CW_USAGE, "memory is accelerator or host, not '%s'", name);
    *memory = !name ? otherwise : is_host ? CW_BENCH_HOST_MEMORY : CW_BENCH_ACCELERATOR;
    return NULL;
}

cw_value cw_facts_value(const cw_array *facts, cw_array *room)
{
    room->count = 0;
    CW_EACH (const cw_bench_fact, fact, facts)
        *CW_PUSH(room, cw_value) = cw_keyed(fact->name, cw_text(fact->value));
    return cw_object(room->items, room->count);
}
