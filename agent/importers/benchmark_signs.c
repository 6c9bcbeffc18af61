#include "agent/importers/benchmark_signs.h"

#include <string.h>

#include "common/memory.h"

enum {
    EXAMINED_SIZE = 64 << 10
};

/* Each form is known by two of its words. */
static const char *const signs[][2] = {
    {"# nThread", " minBytes"},      {"# Using devices", " Rank "},
    {"# OSU ", " Latency Test"},     {"# commwatch begin:", "# commwatch suite:"},
    {"\"start_time\":", "_perf\","}, {"\"nccl_version\"", "\"warmup_iters\""},
    {"\"busBw\"", "\"inPlace\""},    {"busbw,", "inplace,"},
};

bool cw_is_benchmark(cw_bytes head)
{
    size_t size = head.size < EXAMINED_SIZE ? head.size : EXAMINED_SIZE;
    for (size_t i = 0; size && i < CW_COUNT(signs); i++) {
        if (memmem(head.data, size, signs[i][0], strlen(signs[i][0])) &&
            memmem(head.data, size, signs[i][1], strlen(signs[i][1])))
            return true;
    }
    return false;
}
