#include "aggregator/analysis/bench/cells.h"

#include <inttypes.h>

#include "common/memory.h"

enum {
    SIZES = 4,
    MASKS = 2,
    LEAST_SWEEP = 4, /* Sizes. The three fixed ones are no sweep. */
};

static const struct {
    const char *collective;
    const char *dtype;
} cases[] = {
    {"all_reduce", "half"},         {"all_reduce", "bfloat16"},  {"all_reduce", "float"},
    {"all_gather", "half"},         {"all_gather", "float"},     {"reduce_scatter", "half"},
    {"reduce_scatter", "bfloat16"}, {"reduce_scatter", "float"}, {"alltoall", "half"},
    {"alltoall", "float"},
};

_Static_assert(CW_COUNT(cases) * SIZES * MASKS == CW_BENCH_CELLS, "the matrix is whole");

/* A row that could fill a cell. Its first member makes it an item of a map by size. */
typedef struct {
    int64_t size;
    const cw_bench_run *run;
    const cw_bench_row *row;
    double latency_s;
    unsigned broken;
} result;

cw_bench_cell cw_bench_cell_at(size_t index)
{
    static const int64_t reduced[SIZES] = {4 * CW_KIB, 32 * CW_MIB, CW_GIB, CW_BENCH_OPTIMAL};
    static const int64_t shared[SIZES] = {32 * CW_MIB, CW_GIB, 32 * CW_GIB, CW_BENCH_OPTIMAL};
    const char *collective = cases[index / MASKS / SIZES].collective;
    const int64_t *sizes = cw_bench_is_shared_out(collective) ? shared : reduced;
    return (cw_bench_cell){collective, cases[index / MASKS / SIZES].dtype,
                           sizes[index / MASKS % SIZES], (int64_t)(index % MASKS)};
}

int64_t cw_bench_required_warmups(int64_t size_bytes)
{
    return size_bytes == 4 * CW_KIB    ? 100
           : size_bytes == 32 * CW_MIB ? 50
           : size_bytes >= CW_GIB      ? 3
                                       : CW_NULL;
}

static bool has_size(const cw_bench_cell *cell, int64_t size)
{
    return cell->size_bytes == CW_BENCH_OPTIMAL ? size > 0 : size == cell->size_bytes;
}

static bool is_of_case(const cw_bench_cell *cell, const cw_bench_run *run, const cw_bench_row *row)
{
    return cw_bench_is(run->collective, cell->collective) && cw_bench_is(row->dtype, cell->dtype) &&
           has_size(cell, cw_bench_nominal_size(run, row));
}

cw_bench_scope cw_bench_scope_of(const cw_bench_system *system, cw_bench_memory memory,
                                 int64_t nodes)
{
    cw_bench_scope scope = {memory, nodes, CW_NULL};
    CW_EACH (const cw_bench_run, run, &system->runs) {
        if (nodes == CW_NULL && run->memory == memory)
            scope.nodes = cw_max(scope.nodes, run->hosts);
    }
    CW_EACH (const cw_bench_run, run, &system->runs) {
        if (run->memory == memory && run->hosts == scope.nodes)
            scope.ranks = cw_max(scope.ranks, run->ranks);
    }
    return scope;
}

cw_bench_memory cw_bench_memory_of(const cw_bench_system *system)
{
    CW_EACH (const cw_bench_run, run, &system->runs) {
        if (run->memory == CW_BENCH_ACCELERATOR)
            return CW_BENCH_ACCELERATOR;
    }
    return system->runs.count ? CW_BENCH_HOST_MEMORY : CW_BENCH_ACCELERATOR;
}

const char *cw_bench_rule_name(cw_bench_rule rule)
{
    static const char *const names[CW_BENCH_RULES] = {
        "scale", "mask", "aggregation", "in-place", "iterations", "warm-ups", "sweep"};
    return names[__builtin_ctz(rule)];
}

const char *cw_bench_cell_state_name(cw_bench_cell_state state)
{
    return state == CW_BENCH_MET             ? "met"
           : state == CW_BENCH_AGAINST_RULES ? "against-rules"
                                             : "missing";
}

static result judge(const cw_bench_scope *scope, const cw_bench_run *run, const cw_bench_row *row)
{
    result made = {cw_bench_nominal_size(run, row), run, row, cw_bench_timing_of(row)->latency_s};
    if (run->hosts == CW_NULL || run->hosts != scope->nodes ||
        (scope->ranks != CW_NULL && run->ranks != scope->ranks))
        made.broken |= CW_BENCH_RULE_SCALE;
    if (run->mask == CW_NULL)
        made.broken |= CW_BENCH_RULE_MASK;
    if (run->aggregation != CW_BENCH_MAX)
        made.broken |= CW_BENCH_RULE_AGGREGATION;
    /* OSU has separate buffers unless it is told otherwise, which its output does not show. */
    if (isnan(row->in_place.latency_s) || cw_bench_is(run->suite, "osu"))
        made.broken |= CW_BENCH_RULE_IN_PLACE;
    if (run->iterations < CW_BENCH_LEAST_ITERATIONS)
        made.broken |= CW_BENCH_RULE_ITERATIONS;
    if (run->warmups < cw_bench_required_warmups(made.size))
        made.broken |= CW_BENCH_RULE_WARMUPS;
    return made;
}

/* Whether `a` has the better claim to a cell. The right scale comes before all other rules. */
static bool outranks(const result *a, const result *b)
{
    if (!b->run)
        return true;
    const int orders[] = {
        cw_compare(b->broken & CW_BENCH_RULE_SCALE, a->broken & CW_BENCH_RULE_SCALE),
        cw_compare(a->run->hosts, b->run->hosts),
        cw_compare(a->run->ranks, b->run->ranks),
        cw_compare(__builtin_popcount(b->broken), __builtin_popcount(a->broken)),
        a->latency_s > b->latency_s ? 1 : -1,
    };
    return cw_first_order(orders, CW_COUNT(orders)) > 0;
}

static void add_clause(cw_phrase *text, cw_phrase clause)
{
    *text = cw_phrase_of("%s%s%s", text->text, *text->text ? "; " : "", clause.text);
}

static cw_phrase count_clause(const char *what, int64_t had, int64_t needed)
{
    return had == CW_NULL ? cw_phrase_of("its %s are unknown", what)
                          : cw_phrase_of("%s: %" PRId64 ", not %" PRId64, what, had, needed);
}

static cw_phrase explain(const result *chosen, const cw_bench_scope *scope)
{
    const cw_bench_run *run = chosen->run;
    const char *aggregation = cw_bench_aggregation_name(run->aggregation);
    cw_phrase text = {""};
    if (chosen->broken & CW_BENCH_RULE_SCALE)
        add_clause(&text, run->hosts == CW_NULL || run->hosts != scope->nodes
                              ? count_clause("nodes", run->hosts, scope->nodes)
                              : count_clause("ranks", run->ranks, scope->ranks));
    if (chosen->broken & CW_BENCH_RULE_MASK)
        add_clause(&text, cw_phrase_of("its mask is unknown"));
    if (chosen->broken & CW_BENCH_RULE_AGGREGATION)
        add_clause(&text, aggregation ? cw_phrase_of("aggregation: %s, not max", aggregation)
                                      : cw_phrase_of("its aggregation is unknown"));
    if (chosen->broken & CW_BENCH_RULE_IN_PLACE)
        add_clause(&text, cw_phrase_of("not timed in place"));
    if (chosen->broken & CW_BENCH_RULE_ITERATIONS)
        add_clause(&text, count_clause("iterations", run->iterations, CW_BENCH_LEAST_ITERATIONS));
    if (chosen->broken & CW_BENCH_RULE_WARMUPS)
        add_clause(&text,
                   count_clause("warm-ups", run->warmups, cw_bench_required_warmups(chosen->size)));
    return text;
}

static void excuse_skips(const cw_bench_cell *cell, const cw_bench_run *run, cw_phrase *excuse)
{
    CW_EACH (const cw_bench_skip, skip, &run->skips) {
        bool is_this = skip->dtype ? cw_bench_is(skip->dtype, cell->dtype) &&
                                         skip->size_bytes == cell->size_bytes
                                   : skip->size_bytes <= cell->size_bytes;
        if (is_this)
            *excuse = cw_phrase_of("skipped: %s", skip->reason ? skip->reason : "no reason given");
    }
}

/* Puts the best result of each size into `results`, and says in `excuse` what came close. */
static void gather(const cw_bench_run *run, const cw_bench_scope *scope, const cw_bench_cell *cell,
                   cw_map *results, cw_phrase *excuse)
{
    if (run->memory == scope->memory)
        excuse_skips(cell, run, excuse);
    CW_EACH (const cw_bench_row, row, &run->rows) {
        if (!is_of_case(cell, run, row))
            continue;
        result made = judge(scope, run, row);
        if (run->memory != scope->memory) {
            if (!*excuse->text)
                *excuse = cw_phrase_of("only %s results", cw_bench_memory_name(run->memory));
        } else if (!cw_bench_run_is_sound(run)) {
            *excuse = cw_phrase_of("run %" PRId64 " of %s is %s", run->number, run->file,
                                   cw_bench_status_name(run->status));
        } else if (made.latency_s > 0) {
            result *kept = cw_map_insert(results, &made.size, NULL);
            if (outranks(&made, kept))
                *kept = made;
        }
    }
}

/* Bandwidths of different scales say nothing of each other. */
static void keep_one_scale(cw_map *results)
{
    result best = {0};
    CW_EACH (const result, each, &results->items) {
        if (outranks(each, &best))
            best = *each;
    }
    size_t kept = 0;
    CW_EACH (const result, each, &results->items) {
        if (each->run->hosts == best.run->hosts && each->run->ranks == best.run->ranks)
            *CW_AT(&results->items, result, kept++) = *each;
    }
    results->items.count = kept;
    cw_map_reindex(results);
    cw_map_sort(results);
}

static double bandwidth_of(const result *measured)
{
    return (double)measured->size / measured->latency_s;
}

/* `sweep` is in the order of size. What leaves the choice open is put into `doubt`. */
static result choose_optimal(const cw_array *sweep, cw_phrase *choice, cw_phrase *doubt)
{
    const result *first = sweep->items, *last = first + sweep->count - 1, *best = first;
    CW_EACH (const result, each, sweep) {
        if (bandwidth_of(each) > bandwidth_of(best))
            best = each;
    }
    const result *chosen = first;
    while (chosen < best &&
           100 * bandwidth_of(chosen) < CW_BENCH_OPTIMAL_PERCENT * bandwidth_of(best))
        chosen++;
    *choice = cw_phrase_of("the smallest of %zu sizes within %d%% of the best bandwidth, at %s",
                           sweep->count, 100 - CW_BENCH_OPTIMAL_PERCENT,
                           cw_bench_size_phrase(best->size).text);
    if (chosen == last)
        *doubt = cw_phrase_of("bandwidth still rises at the largest size that was run");
    else if (chosen == first || chosen[-1].size < chosen->size / 2)
        *doubt = cw_phrase_of("half of that size was not run");
    return *chosen;
}

static cw_bench_filling fill_from(cw_map *results, const cw_bench_scope *scope,
                                  cw_bench_filling filling)
{
    result chosen = *CW_AT(&results->items, result, 0);
    cw_phrase doubt = {""};
    if (filling.cell.size_bytes == CW_BENCH_OPTIMAL) {
        keep_one_scale(results);
        if (results->items.count < LEAST_SWEEP) {
            filling.reason = cw_phrase_of("no sweep: it takes %d sizes or more, not %zu",
                                          LEAST_SWEEP, results->items.count);
            return filling;
        }
        chosen = choose_optimal(&results->items, &filling.choice, &doubt);
    }
    filling.reason = explain(&chosen, scope);
    if (*doubt.text) {
        chosen.broken |= CW_BENCH_RULE_SWEEP;
        add_clause(&filling.reason, doubt);
    }
    filling.state = chosen.broken ? CW_BENCH_AGAINST_RULES : CW_BENCH_MET;
    filling.run = chosen.run;
    filling.row = chosen.row;
    filling.size_bytes = chosen.size;
    filling.latency_s = chosen.latency_s;
    filling.broken_rules = chosen.broken;
    return filling;
}

cw_bench_filling cw_bench_fill(const cw_bench_system *system, const cw_bench_scope *scope,
                               const cw_bench_cell *cell)
{
    cw_bench_filling filling = {
        .cell = *cell,
        .size_bytes = cell->size_bytes == CW_BENCH_OPTIMAL ? CW_NULL : cell->size_bytes,
        .latency_s = NAN};
    cw_map results = CW_MAP(result, 1);
    CW_EACH (const cw_bench_run, run, &system->runs) {
        if (cw_bench_is(run->collective, cell->collective) &&
            cw_bench_assumed_mask(run) == cell->mask && !cw_bench_is(run->purpose, "pair"))
            gather(run, scope, cell, &results, &filling.reason);
    }
    if (results.items.count)
        filling = fill_from(&results, scope, filling);
    else if (!*filling.reason.text)
        filling.reason = cw_phrase_of("not run");
    cw_map_free(&results);
    return filling;
}
