#include "aggregator/analysis/bench/differences.h"

#include <string.h>

#include "common/memory.h"

#define ROUNDING_PERCENT 1e-9 /* So that 110 against 100 is within 10%. */

static const cw_bench_time no_time = {.latency_s = NAN};

/* A stretch of sorted times. */
typedef struct {
    const cw_bench_time *begin, *end;
} stretch;

double cw_bench_change_percent(double baseline_s, double latency_s)
{
    return 100 * (latency_s - baseline_s) / baseline_s;
}

double cw_bench_speedup(double baseline_s, double latency_s)
{
    return baseline_s / latency_s;
}

bool cw_bench_is_within(double baseline_s, double latency_s, double tolerance_percent)
{
    return cw_bench_change_percent(baseline_s, latency_s) <= tolerance_percent + ROUNDING_PERCENT;
}

const char *cw_bench_unlikeness_name(cw_bench_unlikeness unlikeness)
{
    static const char *const names[CW_BENCH_UNLIKENESSES] = {"aggregation", "placement",
                                                             "reduction", "scale", "memory"};
    return names[__builtin_ctz(unlikeness)];
}

void cw_bench_times_of(const cw_bench_run *run, cw_array *times)
{
    int64_t mask = cw_bench_assumed_mask(run);
    CW_EACH (const cw_bench_row, row, &run->rows) {
        cw_bench_time time = {run, row, cw_bench_nominal_size(run, row), mask,
                              cw_bench_timing_of(row)->latency_s};
        if (cw_bench_run_is_sound(run) && time.size_bytes > 0 && time.latency_s > 0 &&
            isfinite(time.latency_s))
            *CW_PUSH(times, cw_bench_time) = time;
    }
}

static int order_texts(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

int cw_bench_order_cases(const cw_bench_time *a, const cw_bench_time *b)
{
    const int orders[] = {order_texts(a->run->collective, b->run->collective),
                          order_texts(a->row->dtype, b->row->dtype),
                          cw_compare(a->size_bytes, b->size_bytes)};
    return cw_first_order(orders, CW_COUNT(orders));
}

static bool is_in_place(const cw_bench_time *time)
{
    return !isnan(time->row->in_place.latency_s);
}

/* Older layouts print none where it was a sum, and collectives without one print it variously. */
static const char *reduction_of(const cw_bench_time *time)
{
    const char *redop = time->row->redop;
    return !redop || cw_bench_is(redop, "none") ? "sum" : redop;
}

unsigned cw_bench_unlike(const cw_bench_time *a, const cw_bench_time *b)
{
    const cw_bench_run *x = a->run, *y = b->run;
    bool differ_in_groups = a->mask == CW_NULL && b->mask == CW_NULL && x->groups != y->groups;
    return (x->aggregation != y->aggregation ? CW_BENCH_UNLIKE_AGGREGATION : 0) |
           (is_in_place(a) != is_in_place(b) ? CW_BENCH_UNLIKE_PLACEMENT : 0) |
           (!cw_bench_is(reduction_of(a), reduction_of(b)) ? CW_BENCH_UNLIKE_REDUCTION : 0) |
           (x->hosts != y->hosts || x->ranks != y->ranks || differ_in_groups ? CW_BENCH_UNLIKE_SCALE
                                                                             : 0) |
           (x->memory != y->memory ? CW_BENCH_UNLIKE_MEMORY : 0);
}

static int order_masks(const cw_bench_time *a, const cw_bench_time *b)
{
    int order = cw_bench_order_cases(a, b);
    return order ? order : cw_compare(cw_or(a->mask, INT64_MAX), cw_or(b->mask, INT64_MAX));
}

/* Like times stand together with the slowest first, and the largest scale comes first. */
static int order_times(const void *left, const void *right)
{
    const cw_bench_time *a = left, *b = right;
    const int orders[] = {
        order_masks(a, b),
        cw_compare(a->run->memory, b->run->memory),
        cw_compare(b->run->hosts, a->run->hosts),
        cw_compare(b->run->ranks, a->run->ranks),
        a->mask == CW_NULL ? cw_compare(a->run->groups, b->run->groups) : 0,
        cw_compare(b->run->aggregation, a->run->aggregation),
        cw_compare(is_in_place(b), is_in_place(a)),
        order_texts(reduction_of(a), reduction_of(b)),
        (a->latency_s < b->latency_s) - (a->latency_s > b->latency_s),
        order_texts(a->run->file, b->run->file),
        cw_compare(a->run->number, b->run->number),
    };
    return cw_first_order(orders, CW_COUNT(orders));
}

static bool is_selected(const cw_bench_run *run, cw_bench_selection selection)
{
    return !cw_bench_is(run->purpose, "pair") &&
           (selection.nodes == CW_NULL || run->hosts == selection.nodes) &&
           (selection.memory == CW_NULL || run->memory == selection.memory);
}

/* In order, and without repeats. The caller frees the array. */
static cw_array slowest_times(const cw_bench_system *system, cw_bench_selection selection)
{
    cw_array times = {0};
    CW_EACH (const cw_bench_run, run, &system->runs) {
        if (is_selected(run, selection))
            cw_bench_times_of(run, &times);
    }
    cw_array_sort(&times, sizeof(cw_bench_time), order_times);
    cw_bench_time *kept = times.items;
    size_t count = 0;
    CW_EACH (const cw_bench_time, time, &times) {
        if (!count || order_masks(&kept[count - 1], time) ||
            cw_bench_unlike(&kept[count - 1], time))
            kept[count++] = *time;
    }
    times.count = count;
    return times;
}

static stretch whole(const cw_array *times)
{
    return (stretch){times->items, CW_AT(times, cw_bench_time, times->count)};
}

/* Takes from the start of `rest` the times that `order` puts level with `model`. */
static stretch take_level(stretch *rest, const cw_bench_time *model,
                          int (*order)(const cw_bench_time *, const cw_bench_time *))
{
    stretch taken = {rest->begin, rest->begin};
    while (taken.end != rest->end && order(taken.end, model) == 0)
        taken.end++;
    rest->begin = taken.end;
    return taken;
}

static void pair_up(stretch baseline, stretch compared, cw_array *differences)
{
    cw_bench_difference nearest = {baseline.begin != baseline.end ? *baseline.begin : no_time,
                                   compared.begin != compared.end ? *compared.begin : no_time, 0};
    size_t count_before = differences->count;
    for (const cw_bench_time *b = compared.begin; b != compared.end; b++) {
        for (const cw_bench_time *a = baseline.begin; a != baseline.end; a++) {
            cw_bench_difference made = {*a, *b, cw_bench_unlike(a, b)};
            if (!made.unlike)
                *CW_PUSH(differences, cw_bench_difference) = made;
            else if (!nearest.unlike || made.unlike < nearest.unlike) /* Graver bits are higher. */
                nearest = made;
        }
    }
    if (differences->count == count_before)
        *CW_PUSH(differences, cw_bench_difference) = nearest;
}

void cw_bench_compare_masks(const cw_bench_system *system, cw_bench_selection selection,
                            cw_array *differences)
{
    cw_array times = slowest_times(system, selection);
    for (stretch rest = whole(&times); rest.begin != rest.end;) {
        cw_bench_time unsplit = *rest.begin;
        unsplit.mask = 0;
        stretch splits = take_level(&rest, &unsplit, cw_bench_order_cases);
        stretch single = take_level(&splits, &unsplit, order_masks);
        do
            pair_up(single, take_level(&splits, splits.begin, order_masks), differences);
        while (splits.begin != splits.end);
    }
    cw_array_free(&times);
}

void cw_bench_compare_systems(const cw_bench_system *baseline, const cw_bench_system *system,
                              cw_bench_selection selection, cw_array *differences)
{
    cw_array before = slowest_times(baseline, selection), after = slowest_times(system, selection);
    stretch a = whole(&before), b = whole(&after);
    while (a.begin != a.end || b.begin != b.end) {
        bool a_leads = b.begin == b.end || (a.begin != a.end && order_masks(a.begin, b.begin) < 0);
        const cw_bench_time *next = a_leads ? a.begin : b.begin;
        pair_up(take_level(&a, next, order_masks), take_level(&b, next, order_masks), differences);
    }
    cw_array_free(&before);
    cw_array_free(&after);
}

static bool has_case(const cw_bench_run *run, const cw_bench_row *wanted)
{
    CW_EACH (const cw_bench_row, row, &run->rows) {
        if (!order_texts(row->dtype, wanted->dtype) && row->size_bytes == wanted->size_bytes)
            return true;
    }
    return false;
}

/* What a run without a label was meant to cover is known only as far as it got. */
static bool repeats(const cw_bench_run *run, const cw_bench_run *failed)
{
    const char *label = cw_bench_fact_of(&failed->facts, "label");
    if (!cw_bench_run_is_sound(run) || run->memory != failed->memory ||
        run->ranks != failed->ranks || !cw_bench_is(run->collective, failed->collective))
        return false;
    if (label)
        return cw_bench_is(label, cw_bench_fact_of(&run->facts, "label"));
    bool has_all = run->mask == failed->mask;
    CW_EACH (const cw_bench_row, row, &failed->rows)
        has_all = has_all && has_case(run, row);
    return has_all;
}

void cw_bench_failed_runs(const cw_bench_system *system, cw_bench_selection selection,
                          cw_array *runs)
{
    CW_EACH (const cw_bench_run, failed, &system->runs) {
        if (!is_selected(failed, selection) || cw_bench_run_is_sound(failed))
            continue;
        bool is_made_good = false;
        CW_EACH (const cw_bench_run, run, &system->runs)
            is_made_good = is_made_good || repeats(run, failed);
        if (!is_made_good || failed->status == CW_BENCH_WRONG_VALUES)
            *CW_PUSH(runs, const cw_bench_run *) = failed;
    }
}
