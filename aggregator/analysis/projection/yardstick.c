#include "aggregator/analysis/projection/yardstick.h"

#include "aggregator/analysis/projection/scaling.h"
#include "common/memory.h"

/* A job's buffer is seldom a power of two, and one that is padded lies a little beyond. */
static const double size_margin = 1.1;

typedef struct {
    cw_call_kind kind;
    cw_array curves; /* A cw_array of merged cw_timing for each series that is comparable. */
} known_kind;

void cw_yardstick_init(cw_yardstick *yardstick, const cw_bench_system *system)
{
    *yardstick =
        (cw_yardstick){.kinds = CW_MAP(known_kind, sizeof(cw_call_kind) / sizeof(int64_t))};
    for (size_t memory = 0; memory < CW_COUNT(yardstick->series); memory++)
        cw_series_of(system, (cw_bench_memory)memory, &yardstick->series[memory]);
}

void cw_yardstick_free(cw_yardstick *yardstick)
{
    CW_EACH (known_kind, known, &yardstick->kinds.items) {
        CW_EACH (cw_array, curve, &known->curves)
            cw_array_free(curve);
        cw_array_free(&known->curves);
    }
    cw_map_free(&yardstick->kinds);
    for (size_t memory = 0; memory < CW_COUNT(yardstick->series); memory++)
        cw_series_free(&yardstick->series[memory]);
}

/* Other groups on the same nodes share their links, so a benchmark that had the nodes to itself is
 * no measure for them. A split that no mask describes does not say where its groups lay. */
static bool is_comparable(const cw_series *series, const cw_call_kind *kind)
{
    return cw_symbol_of(series->collective) == kind->type && series->is_mpi == kind->is_mpi &&
           series->groups <= 1 &&
           (kind->reach.nodes == 1 || series->ranks_per_node >= kind->ranks_per_node);
}

/* The group's own shape or, if it lies between two measured scales that have as many members on a
 * node, the larger: fewer nodes should be no slower. No nodes if there is neither. */
static cw_reach reach_for(const cw_series *series, cw_reach group)
{
    cw_reach above = {0};
    bool has_below = false;
    CW_EACH (const cw_timing, timing, &series->timings) {
        cw_reach reach = timing->reach;
        if (cw_reach_equals(reach, group))
            return group;
        if (reach.nodes == 1 || reach.ranks * group.nodes != group.ranks * reach.nodes)
            continue;
        has_below |= reach.nodes < group.nodes;
        if (reach.nodes > group.nodes && (!above.nodes || reach.nodes < above.nodes))
            above = reach;
    }
    return has_below ? above : (cw_reach){0};
}

static void add_curves(known_kind *known, const cw_array *all, bool needs_dtype)
{
    CW_EACH (const cw_series, series, all) {
        if (!is_comparable(series, &known->kind) ||
            (needs_dtype && cw_symbol_of(series->dtype) != known->kind.dtype))
            continue;
        cw_reach reach = reach_for(series, known->kind.reach);
        if (!reach.nodes)
            continue;
        cw_array *curve = CW_PUSH(&known->curves, cw_array);
        *curve = (cw_array){0};
        CW_EACH (const cw_timing, timing, &series->timings) {
            if (cw_reach_equals(timing->reach, reach))
                *CW_PUSH(curve, cw_timing) = *timing;
        }
        cw_timings_merge(curve);
    }
}

double cw_yardstick_seconds(cw_yardstick *yardstick, const cw_call_kind *kind, int64_t bytes,
                            int64_t *nodes)
{
    bool is_new;
    known_kind *known = cw_map_insert(&yardstick->kinds, kind, &is_new);
    if (is_new && kind->dtype != CW_NULL)
        add_curves(known, &yardstick->series[kind->memory], true);
    if (is_new && !known->curves.count)
        add_curves(known, &yardstick->series[kind->memory], false);
    double slowest = NAN, size = (double)bytes;
    CW_EACH (const cw_array, curve, &known->curves) {
        const cw_timing *first = curve->items, *last = first + curve->count - 1;
        if (size * size_margin < first->bytes || size > last->bytes * size_margin)
            continue;
        double seconds = cw_timings_at(curve, size);
        if (!(seconds <= slowest)) {
            slowest = seconds;
            *nodes = first->reach.nodes;
        }
    }
    return slowest;
}
