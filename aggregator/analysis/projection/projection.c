#include "aggregator/analysis/projection/projection.h"

#include "aggregator/analysis/bench/cells.h"
#include "common/memory.h"
#include "common/plural.h"
#include "proto/model.h"

/* A series, as it bears on one target. */
typedef struct {
    const cw_projection_target *target;
    cw_projected_case projected;
    cw_array across; /* cw_timing on several nodes, merged, */
    cw_array inside; /* and those on one node. */
    cw_array alike;  /* cw_timing of communicators just like the target's, with their repeats. */
} attempt;

static const cw_array *relevant_timings(const attempt *a)
{
    return a->projected.reach.nodes > 1 ? &a->across : &a->inside;
}

static void sort_timings(attempt *a)
{
    const cw_series *series = a->projected.series;
    int64_t inside_ranks = cw_series_reach(series, 1, series->ranks_per_node).ranks;
    CW_EACH (const cw_timing, timing, &series->timings) {
        if (timing->reach.nodes > 1)
            *CW_PUSH(&a->across, cw_timing) = *timing;
        else if (timing->reach.ranks == inside_ranks)
            *CW_PUSH(&a->inside, cw_timing) = *timing;
        if (cw_reach_equals(timing->reach, a->projected.reach))
            *CW_PUSH(&a->alike, cw_timing) = *timing;
    }
    cw_timings_merge(&a->across);
    cw_timings_merge(&a->inside);
    a->projected.knows_node_links = inside_ranks > 1 && a->inside.count;
    CW_EACH (const cw_timing, timing, relevant_timings(a)) {
        a->projected.scale_count += timing->reach.nodes != a->projected.most_nodes;
        a->projected.least_nodes = cw_min(a->projected.least_nodes, timing->reach.nodes);
        a->projected.most_nodes = timing->reach.nodes;
    }
}

/* The speed-up of the links that bound the target's communicator. */
static double speedup_of(const attempt *a)
{
    return a->projected.reach.nodes > 1 ? a->target->link_speedup : a->target->node_link_speedup;
}

static cw_phrase refusal_of(const attempt *a)
{
    const cw_projected_case *p = &a->projected;
    long per_node = (long)p->series->ranks_per_node, most = (long)p->most_nodes;
    if (p->reach.nodes == 1 && (!a->alike.count || !a->inside.count))
        return cw_phrase_of("a communicator would lie inside one node, of which other scales say "
                            "nothing: run it on one node with %ld rank%s",
                            (long)a->target->ranks_per_node, cw_plural(a->target->ranks_per_node));
    if (!p->scale_count)
        return cw_phrase_of("its communicators lay inside one node, which says nothing of the "
                            "network: run it on 2, 4 and 8 nodes with %ld rank%s each",
                            per_node, cw_plural(per_node));
    if (p->scale_count == 1 && !a->alike.count)
        return cw_phrase_of("it was run across nodes at one scale only (%ld nodes with %ld rank%s "
                            "each), and needs two or more: run it in the same way on %ld and %ld "
                            "nodes",
                            most, per_node, cw_plural(per_node), most >= 8 ? most / 4 : most * 2,
                            most >= 8 ? most / 2 : most * 4);
    if (p->reach.nodes > p->most_nodes * CW_PROJECTION_REACH)
        return cw_phrase_of("%ld nodes are more than %d times the %ld that were measured: run it "
                            "on %ld nodes or more",
                            (long)p->reach.nodes, CW_PROJECTION_REACH, most,
                            (long)(p->reach.nodes - 1) / CW_PROJECTION_REACH + 1);
    if (speedup_of(a) != 1 && !cw_timings_span_sizes(relevant_timings(a)))
        return cw_phrase_of("one size does not tell latency from bandwidth, as another link speed "
                            "needs: run it at a size that is 4 or more times smaller or larger");
    return (cw_phrase){0};
}

static attempt begin_attempt(const cw_series *series, const cw_projection_target *target)
{
    cw_reach reach = cw_series_reach(series, target->nodes, target->nodes * target->ranks_per_node);
    bool is_ring = series->pattern == CW_PATTERN_TREE && target->reduces_in_ring;
    cw_cost_pattern pattern = is_ring ? CW_PATTERN_TWO_RINGS : series->pattern;
    attempt a = {target, {series, pattern, reach, .least_nodes = CW_NULL, .backtest_error = NAN}};
    sort_timings(&a);
    a.projected.refusal = refusal_of(&a);
    return a;
}

static void end_attempt(attempt *a)
{
    cw_array_free(&a->across);
    cw_array_free(&a->inside);
    cw_array_free(&a->alike);
}

/* By what matters most first. */
static bool serves_better(const attempt *left, const attempt *right)
{
    double merits[2][6];
    for (size_t i = 0; i < 2; i++) {
        const attempt *a = i ? right : left;
        const cw_series *series = a->projected.series;
        merits[i][0] = !*a->projected.refusal.text;
        merits[i][1] = !series->is_mpi;
        merits[i][2] = series->is_worst_case;
        merits[i][3] = series->is_in_place;
        merits[i][4] =
            -fabs(log((double)series->ranks_per_node / (double)a->target->ranks_per_node));
        merits[i][5] = (double)a->projected.scale_count;
    }
    for (size_t i = 0; i < CW_COUNT(merits[0]); i++) {
        if (merits[0][i] != merits[1][i])
            return merits[0][i] > merits[1][i];
    }
    return false;
}

/* A size that was only run inside a node says nothing of the network, and the other way round. */
static cw_array list_sizes(const attempt *a)
{
    cw_array all = {0}, sizes = {0};
    CW_EACH (const cw_timing, timing, relevant_timings(a))
        *CW_PUSH(&all, int64_t) = (int64_t)fmin(timing->bytes, 0x1p62);
    cw_array_sort(&all, sizeof(int64_t), cw_by_integer);
    CW_EACH (const int64_t, size, &all) {
        if (size == all.items || *size != size[-1])
            *CW_PUSH(&sizes, cw_projected_size) = (cw_projected_size){*size};
    }
    cw_array_free(&all);
    return sizes;
}

/* What was measured on the target itself needs no model. The range takes in every repeat. */
static void prefer_measured(const attempt *a, cw_projected_size *size)
{
    cw_array repeats = {0};
    cw_estimate *estimate = &size->estimate;
    CW_EACH (const cw_timing, timing, &a->alike) {
        if (timing->bytes == (double)size->size_bytes) {
            *CW_PUSH(&repeats, cw_timing) = *timing;
            estimate->low_s = fmin(estimate->low_s, timing->seconds);
            estimate->high_s = fmax(estimate->high_s, timing->seconds);
        }
    }
    cw_timings_merge(&repeats);
    if (repeats.count) {
        estimate->seconds = CW_AT(&repeats, cw_timing, 0)->seconds;
        size->basis = CW_SIZE_MEASURED;
    }
    cw_array_free(&repeats);
}

/* A faster network helps only until the links inside a node are the slower. */
static bool may_be_node_bound(const attempt *a)
{
    return a->projected.knows_node_links && a->target->link_speedup > a->target->node_link_speedup;
}

static void bound_by_node(const attempt *a, cw_projected_size *size)
{
    double least =
        cw_timings_at(&a->inside, (double)size->size_bytes / a->target->node_link_speedup);
    cw_estimate *estimate = &size->estimate;
    if (least > estimate->seconds) {
        estimate->low_s *= least / estimate->seconds;
        estimate->high_s *= least / estimate->seconds;
        estimate->seconds = least;
        size->basis = CW_SIZE_NODE_BOUND;
    }
}

/* A log seldom says which algorithm all_reduce had, and a ring ends far above a tree. The data do
 * not choose the model, but where a ring back-tests clearly better the range must allow for one. */
static void allow_for_ring(attempt *a)
{
    cw_projected_case *p = &a->projected;
    cw_scaling ring;
    cw_scaling_fit(&ring, CW_PATTERN_TWO_RINGS, &a->across);
    p->grows_like_ring = p->backtest_error > 0.05 && 2 * ring.backtest_error < p->backtest_error;
    CW_EACH (cw_projected_size, size, &p->sizes) {
        if (!p->grows_like_ring || size->basis == CW_SIZE_MEASURED)
            continue;
        cw_estimate other =
            cw_scaling_estimate(&ring, p->reach, (double)size->size_bytes, speedup_of(a));
        size->estimate.high_s = fmax(size->estimate.high_s, other.high_s);
    }
    cw_scaling_free(&ring);
}

static void estimate_across(attempt *a)
{
    cw_projected_case *p = &a->projected;
    cw_scaling scaling;
    cw_scaling_fit(&scaling, p->pattern, &a->across);
    p->cost = scaling.cost;
    p->backtest_error = scaling.backtest_error;
    CW_EACH (cw_projected_size, size, &p->sizes) {
        size->estimate =
            cw_scaling_estimate(&scaling, p->reach, (double)size->size_bytes, speedup_of(a));
        if (speedup_of(a) == 1)
            prefer_measured(a, size);
        if (may_be_node_bound(a))
            bound_by_node(a, size);
    }
    cw_scaling_free(&scaling);
    if (p->pattern == CW_PATTERN_TREE && p->scale_count > 2)
        allow_for_ring(a);
}

/* With other links, the truth lies between the measured time and a bandwidth-bound one. */
static void estimate_inside(attempt *a)
{
    CW_EACH (cw_projected_size, size, &a->projected.sizes) {
        double bytes = (double)size->size_bytes, measured = cw_timings_at(&a->inside, bytes);
        double seconds = cw_timings_at(&a->inside, bytes / speedup_of(a));
        double bound = measured / speedup_of(a);
        size->estimate = (cw_estimate){seconds, fmin(seconds, fmin(measured, bound)),
                                       fmax(seconds, fmax(measured, bound)), NAN};
        if (speedup_of(a) == 1)
            prefer_measured(a, size);
    }
}

static void mark_optimal(cw_array *sizes)
{
    double best = 0;
    CW_EACH (const cw_projected_size, size, sizes)
        best = fmax(best, (double)size->size_bytes / size->estimate.seconds);
    CW_EACH (cw_projected_size, size, sizes) {
        double bandwidth = (double)size->size_bytes / size->estimate.seconds;
        size->is_optimal = 100 * bandwidth >= CW_BENCH_OPTIMAL_PERCENT * best;
        if (size->is_optimal)
            return;
    }
}

static void list_runs(attempt *a)
{
    cw_projected_case *p = &a->projected;
    CW_EACH (const cw_bench_run *, run, &p->series->runs) {
        bool is_inside = cw_series_reach(p->series, (*run)->hosts, (*run)->ranks).nodes == 1;
        if (is_inside == (p->reach.nodes == 1) || (is_inside && may_be_node_bound(a)))
            *CW_PUSH(&p->runs, const cw_bench_run *) = *run;
    }
}

/* `count` series that have one case. */
static cw_projected_case project_case(const cw_series *series, size_t count,
                                      const cw_projection_target *target)
{
    attempt best = begin_attempt(series, target);
    for (size_t i = 1; i < count; i++) {
        attempt other = begin_attempt(&series[i], target);
        bool is_better = serves_better(&other, &best);
        end_attempt(is_better ? &best : &other);
        if (is_better)
            best = other;
    }
    if (!*best.projected.refusal.text) {
        best.projected.sizes = list_sizes(&best);
        if (best.projected.reach.nodes > 1)
            estimate_across(&best);
        else
            estimate_inside(&best);
        if (best.projected.sizes.count >= CW_PROJECTION_LEAST_SWEEP)
            mark_optimal(&best.projected.sizes);
        list_runs(&best);
    }
    end_attempt(&best);
    return best.projected;
}

static int64_t ranks_per_node_of_largest(const cw_array *all)
{
    int64_t most_ranks = 0, per_node = CW_NULL;
    CW_EACH (const cw_series, series, all) {
        CW_EACH (const cw_bench_run *, run, &series->runs) {
            if ((*run)->ranks > most_ranks) {
                most_ranks = (*run)->ranks;
                per_node = series->ranks_per_node;
            }
        }
    }
    return per_node;
}

cw_projection cw_project(const cw_bench_system *system, const cw_projection_target *target)
{
    cw_projection projection = {*target};
    projection.unplaced_runs = cw_series_of(system, target->memory, &projection.series);
    if (target->ranks_per_node == CW_NULL)
        projection.target.ranks_per_node = ranks_per_node_of_largest(&projection.series);
    if (cw_projection_is_too_large(&projection))
        return projection;
    const cw_series *all = projection.series.items;
    for (size_t first = 0, end = 0; first < projection.series.count; first = end) {
        while (end < projection.series.count && cw_series_have_one_case(&all[first], &all[end]))
            end++;
        *CW_PUSH(&projection.cases, cw_projected_case) =
            project_case(&all[first], end - first, &projection.target);
    }
    return projection;
}

void cw_projection_free(cw_projection *projection)
{
    CW_EACH (cw_projected_case, projected, &projection->cases) {
        cw_array_free(&projected->runs);
        cw_array_free(&projected->sizes);
    }
    cw_array_free(&projection->cases);
    cw_series_free(&projection->series);
}

bool cw_projection_is_too_large(const cw_projection *projection)
{
    return projection->target.ranks_per_node > CW_MAX_RANKS / projection->target.nodes;
}

cw_phrase cw_projected_case_name(const cw_projected_case *projected)
{
    const cw_series *series = projected->series;
    cw_bench_mask_text text;
    const char *mask = cw_bench_mask_name(series->mask, text);
    return cw_phrase_of("%s%s%s, mask %s", series->collective, series->dtype ? " " : "",
                        series->dtype ? series->dtype : "", mask ? mask : "unknown");
}

cw_phrase cw_projection_method(const cw_projected_case *projected, cw_size_basis basis)
{
    const char *model = cw_cost_pattern_name(projected->pattern);
    if (basis == CW_SIZE_MEASURED)
        return cw_phrase_of("measured");
    if (basis == CW_SIZE_NODE_BOUND || projected->reach.nodes == 1)
        return cw_phrase_of("time inside one node");
    if (projected->scale_count == 1)
        return cw_phrase_of("%s model from %ld nodes", model, (long)projected->most_nodes);
    return cw_phrase_of("%s model from %ld to %ld nodes", model, (long)projected->least_nodes,
                        (long)projected->most_nodes);
}
