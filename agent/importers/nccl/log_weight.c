#include <string.h>

#include "agent/importers/nccl/log_state.h"

static size_t weight_of(const cw_map *map)
{
    return map->items.count * map->item_size;
}

size_t cw_nccl_log_weight(const cw_nccl_log *log)
{
    size_t weight = weight_of(&log->processes) + weight_of(&log->threads) + weight_of(&log->uses);
    CW_EACH (const cw_log_process, process, &log->processes.items)
        weight += process->comms.count * sizeof(cw_log_comm) + weight_of(&process->routes);
    CW_EACH (const cw_log_thread, thread, &log->threads.items)
        weight += (thread->connections.capacity + thread->unnamed.capacity) * sizeof(cw_route);
    cw_array texts = {0};
    cw_symbols_list(&log->symbols, &texts);
    CW_EACH (const char *, text, &texts)
        weight += strlen(*text);
    cw_array_free(&texts);
    return weight;
}
