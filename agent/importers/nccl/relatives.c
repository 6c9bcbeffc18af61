#include "agent/importers/nccl/relatives.h"

#include <string.h>

#include "common/memory.h"

#define OTHER_PLUGINS                                                                              \
    ", which commwatch does not read; use commwatch's own plugin or NCCL Inspector"
#define EXAMPLE "it is a trace of NCCL's example profiler" OTHER_PLUGINS
#define PROMETHEUS                                                                                 \
    "it is NCCL Inspector's Prometheus text, which has no single operations; turn "                \
    "NCCL_INSPECTOR_PROM_DUMP off to get its JSON"

/* Each is known by two of its words. */
static const struct {
    const char *first, *second, *hint;
} relatives[] = {
    {"\"GROUP_API\"", "\"groupApiId\"", EXAMPLE},
    {"\"GROUP\"", "\"CommHash\"", EXAMPLE},
    {"\"ProfilerInit\"", "\"commId\"",
     "it holds the events of another NCCL profiler plugin" OTHER_PLUGINS},
    {"Job summary", "Communicators...",
     "it is a report of NCCL's RAS (ncclras), which has no times and which commwatch does not "
     "read"},
    {"nccl_bus_bandwidth_gbs{", "nranks=", PROMETHEUS},
    {"nccl_p2p_bus_bandwidth_gbs{", "nranks=", PROMETHEUS},
};

static bool has(cw_bytes head, const char *word)
{
    return head.size && memmem(head.data, head.size, word, strlen(word));
}

const char *cw_nccl_relative(cw_bytes head)
{
    for (size_t i = 0; i < CW_COUNT(relatives); i++) {
        if (has(head, relatives[i].first) && has(head, relatives[i].second))
            return relatives[i].hint;
    }
    return NULL;
}
