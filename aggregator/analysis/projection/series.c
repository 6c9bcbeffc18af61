#include "aggregator/analysis/projection/series.h"

#include <string.h>
#include <strings.h>

#include "aggregator/analysis/bench/sizes.h"
#include "common/memory.h"
#include "proto/model.h"

/* NCCL and RCCL turn to trees for all_reduce as the nodes grow, unless they are told not to, and
 * send a broadcast along their ring. MPIs use trees for both. */
static cw_cost_pattern pattern_of(const cw_bench_run *run, bool is_mpi)
{
    const char *name = run->collective;
    const char *forced = cw_bench_fact_of(&run->environment, "NCCL_ALGO");
    if (cw_bench_is(name, "all_reduce"))
        return !is_mpi && forced && !strcasecmp(forced, "ring") ? CW_PATTERN_TWO_RINGS
                                                                : CW_PATTERN_TREE;
    if (cw_bench_is(name, "broadcast") || cw_bench_is(name, "reduce"))
        return is_mpi ? CW_PATTERN_FAN : CW_PATTERN_CHAIN;
    if (cw_bench_is(name, "alltoall") || cw_bench_is(name, "alltoallv"))
        return CW_PATTERN_DIRECT;
    if (cw_bench_is(name, "gather") || cw_bench_is(name, "scatter"))
        return CW_PATTERN_ROOTED;
    if (cw_bench_is(name, "hypercube"))
        return CW_PATTERN_FAN;
    return cw_bench_is(name, "sendrecv") ? CW_PATTERN_NEIGHBOUR : CW_PATTERN_RING;
}

static int compare_texts(const char *left, const char *right)
{
    return strcmp(left ? left : "", right ? right : "");
}

static int by_case(const cw_series *left, const cw_series *right)
{
    int order = compare_texts(left->collective, right->collective);
    order = order ? order : compare_texts(left->dtype, right->dtype);
    return order ? order : cw_compare(left->mask, right->mask);
}

static int by_key(const void *left, const void *right)
{
    const cw_series *l = left, *r = right;
    const int orders[] = {
        by_case(l, r),
        cw_compare(l->groups, r->groups),
        cw_compare(l->ranks_per_node, r->ranks_per_node),
        cw_compare(l->pattern, r->pattern),
        cw_compare(l->is_worst_case, r->is_worst_case),
        cw_compare(l->is_in_place, r->is_in_place),
        cw_compare(l->is_mpi, r->is_mpi),
    };
    return cw_first_order(orders, CW_COUNT(orders));
}

static cw_series *find_or_add(cw_array *all, const cw_series *key)
{
    CW_EACH (cw_series, series, all) {
        if (!by_key(series, key))
            return series;
    }
    cw_series *added = CW_PUSH(all, cw_series);
    *added = *key;
    return added;
}

static void add_run(cw_array *all, const cw_bench_run *run)
{
    bool is_mpi = cw_bench_is(run->suite, "osu") || cw_bench_is(run->suite, "commwatch");
    int64_t mask = cw_bench_assumed_mask(run);
    cw_series key = {
        .collective = run->collective,
        .mask = mask,
        .groups = mask == CW_NULL ? run->groups : CW_NULL,
        .ranks_per_node = (run->ranks + run->hosts - 1) / run->hosts,
        .pattern = pattern_of(run, is_mpi),
        .is_worst_case = run->aggregation == CW_BENCH_MAX,
        .is_mpi = is_mpi,
    };
    cw_reach reach = cw_series_reach(&key, run->hosts, run->ranks);
    CW_EACH (const cw_bench_row, row, &run->rows) {
        const cw_bench_timing *timing = cw_bench_timing_of(row);
        int64_t bytes = cw_bench_nominal_size(run, row);
        /* The bounds keep the squares in a fit finite. */
        if (row->size_bytes <= 0 || bytes <= 0 || !(timing->latency_s > 1e-12) ||
            timing->latency_s > 1e9)
            continue;
        key.dtype = row->dtype;
        key.is_in_place = timing == &row->in_place;
        cw_series *series = find_or_add(all, &key);
        series->assumes_mask |= mask != run->mask;
        *CW_PUSH(&series->timings, cw_timing) =
            (cw_timing){reach, (double)bytes, timing->latency_s};
        size_t count = series->runs.count;
        if (!count || *CW_AT(&series->runs, const cw_bench_run *, count - 1) != run)
            *CW_PUSH(&series->runs, const cw_bench_run *) = run;
    }
}

size_t cw_series_of(const cw_bench_system *system, cw_bench_memory memory, cw_array *all)
{
    size_t unplaced = 0;
    CW_EACH (const cw_bench_run, run, &system->runs) {
        if (!cw_bench_run_is_sound(run) || run->memory != memory || !run->collective)
            continue;
        if (run->hosts > 0 && run->ranks >= run->hosts && run->ranks <= CW_MAX_RANKS)
            add_run(all, run);
        else
            unplaced++;
    }
    cw_array_sort(all, sizeof(cw_series), by_key);
    return unplaced;
}

void cw_series_free(cw_array *all)
{
    CW_EACH (cw_series, series, all) {
        cw_array_free(&series->timings);
        cw_array_free(&series->runs);
    }
    cw_array_free(all);
}

bool cw_series_have_one_case(const cw_series *left, const cw_series *right)
{
    return !by_case(left, right);
}

cw_reach cw_series_reach(const cw_series *series, int64_t nodes, int64_t ranks)
{
    if (!series->mask)
        return (cw_reach){nodes, ranks};
    if (series->mask == CW_NULL) {
        int64_t members = cw_max(ranks / series->groups, 1);
        return (cw_reach){cw_min(nodes, members), members};
    }
    cw_reach reach = {0};
    /* With the mask's bits set, adding 1 carries past them to the next member. */
    for (int64_t rank = 0, last_node = -1; rank < ranks;) {
        int64_t node = (int64_t)((double)rank * (double)nodes / (double)ranks);
        reach.ranks++;
        reach.nodes += node != last_node;
        last_node = node;
        int64_t bits = series->mask & (INT64_MAX >> 1);
        rank = ((rank | bits) + 1) & ~bits;
    }
    return reach;
}
