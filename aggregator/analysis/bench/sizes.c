#include "aggregator/analysis/bench/sizes.h"

#include <inttypes.h>

#include "common/memory.h"

enum {
    SHARE_ALIGNMENT = 16, /* Since the end of 2024; before, a share was whole elements. */
};

int64_t cw_bench_dtype_size(const char *dtype)
{
    static const struct {
        const char *name;
        int64_t size;
    } types[] = {{"char", 1},   {"int8", 1},   {"uint8", 1},    {"f8e4m3", 1},
                 {"f8e5m2", 1}, {"half", 2},   {"bfloat16", 2}, {"int", 4},
                 {"int32", 4},  {"uint32", 4}, {"float", 4},    {"int64", 8},
                 {"uint64", 8}, {"double", 8}, {"fp8_e4m3", 1}, {"fp8_e5m2", 1}};
    for (size_t i = 0; i < CW_COUNT(types); i++) {
        if (cw_bench_is(dtype, types[i].name))
            return types[i].size;
    }
    return CW_NULL;
}

bool cw_bench_is_shared_out(const char *collective)
{
    static const char *const names[] = {"all_gather", "reduce_scatter", "alltoall", "alltoallv",
                                        "gather",     "scatter",        "hypercube"};
    for (size_t i = 0; i < CW_COUNT(names); i++) {
        if (cw_bench_is(collective, names[i]))
            return true;
    }
    return false;
}

double cw_bench_bus_factor(const char *collective, int64_t group_ranks)
{
    if (cw_bench_is(collective, "broadcast") || cw_bench_is(collective, "reduce") ||
        cw_bench_is(collective, "sendrecv"))
        return 1;
    double others = group_ranks > 0 ? (double)(group_ranks - 1) / (double)group_ranks : NAN;
    if (cw_bench_is(collective, "all_reduce"))
        return 2 * others;
    return cw_bench_is_shared_out(collective) ? others : NAN;
}

static bool rounds_to(int64_t asked, int64_t ranks, int64_t unit, int64_t printed)
{
    return ranks > 0 && asked / ranks / unit * unit * ranks == printed;
}

static int64_t size_of_osu(const cw_bench_run *run, const cw_bench_row *row)
{
    /* Its reduce_scatter is given the whole input. */
    if (!cw_bench_is_shared_out(run->collective) || cw_bench_is(run->collective, "reduce_scatter"))
        return row->size_bytes;
    int64_t whole;
    return run->ranks > 0 && !__builtin_mul_overflow(row->size_bytes, run->ranks, &whole) ? whole
                                                                                          : CW_NULL;
}

int64_t cw_bench_nominal_size(const cw_bench_run *run, const cw_bench_row *row)
{
    int64_t printed = row->size_bytes, asked = 1;
    if (cw_bench_is(run->suite, "osu"))
        return size_of_osu(run, row);
    if (printed <= 0 || printed > INT64_MAX / 2 || !cw_bench_is_shared_out(run->collective))
        return printed;
    while (asked < printed)
        asked *= 2;
    /* Where the groups are unknown, there may be one or two. */
    int64_t ranks = cw_or(run->ranks, 0);
    const int64_t sharers[] = {cw_or(run->group_ranks, ranks),
                               cw_or(run->group_ranks, ranks - ranks / 2)};
    int64_t element = cw_or(cw_bench_dtype_size(row->dtype), 1);
    for (size_t i = 0; i < CW_COUNT(sharers); i++) {
        if (rounds_to(asked, sharers[i], SHARE_ALIGNMENT, printed) ||
            rounds_to(asked, sharers[i], element, printed))
            return asked;
    }
    return printed;
}

cw_phrase cw_bench_size_phrase(int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes && bytes % CW_KIB == 0 && unit + 1 < CW_COUNT(units); unit++)
        bytes /= CW_KIB;
    return cw_phrase_of("%" PRId64 " %s", bytes, units[unit]);
}
