#include "aggregator/analysis/bench/pairs.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/analysis/median.h"
#include "common/memory.h"

enum {
    LUCKY_PART = 8, /* One pair in so many may be fast by luck, as under one switch. */
};

/* Sound pairs differ by this much. Among a sweep's many small sizes it would fail every pair. */
static const double jitter_s = 20e-6;

typedef struct {
    cw_bench_time time;
    cw_bench_pair *pair; /* NULL for the baseline's. */
} sample;

const char *cw_bench_verdict_name(cw_bench_verdict verdict)
{
    return verdict == CW_BENCH_PASS ? "pass" : verdict == CW_BENCH_FAIL ? "fail" : "undecided";
}

bool cw_bench_is_pair(const cw_bench_run *run)
{
    return run->host_names.count == 2 && (!run->purpose || cw_bench_is(run->purpose, "pair"));
}

static bool takes_part(const cw_bench_run *run, int64_t memory)
{
    return cw_bench_is_pair(run) && (memory == CW_NULL || run->memory == memory);
}

static int order_hosts(const void *left, const void *right)
{
    return strverscmp(((const cw_bench_host *)left)->name, ((const cw_bench_host *)right)->name);
}

static int order_pairs(const void *left, const void *right)
{
    const size_t *a = ((const cw_bench_pair *)left)->hosts;
    const size_t *b = ((const cw_bench_pair *)right)->hosts;
    return a[0] != b[0] ? (a[0] > b[0]) - (a[0] < b[0]) : (a[1] > b[1]) - (a[1] < b[1]);
}

static void sort_without_repeats(cw_array *array, size_t size,
                                 int (*order)(const void *, const void *))
{
    cw_array_sort(array, size, order);
    char *items = array->items;
    size_t kept = 0;
    for (size_t i = 0; i < array->count; i++) {
        if (!kept || order(items + (kept - 1) * size, items + i * size))
            memmove(items + kept++ * size, items + i * size, size);
    }
    array->count = kept;
}

static cw_bench_pair pair_of(size_t a, size_t b)
{
    return (cw_bench_pair){
        {a < b ? a : b, a < b ? b : a}, .worst.latency_s = NAN, .reference_s = NAN};
}

static size_t place_of(const cw_bench_pairing *pairing, const cw_bench_run *run, size_t index)
{
    const cw_bench_host *hosts = pairing->hosts.items;
    cw_bench_host wanted = {.name = *CW_AT(&run->host_names, const char *, index)};
    const cw_bench_host *found =
        bsearch(&wanted, hosts, pairing->hosts.count, sizeof wanted, order_hosts);
    return found - hosts;
}

static cw_bench_pair new_pair(const cw_bench_pairing *pairing, const cw_bench_run *run)
{
    cw_bench_pair pair = pair_of(place_of(pairing, run, 0), place_of(pairing, run, 1));
    pair.run = run;
    return pair;
}

static cw_bench_pair *find_pair(const cw_bench_pairing *pairing, cw_bench_pair wanted)
{
    return bsearch(&wanted, pairing->pairs.items, pairing->pairs.count, sizeof wanted, order_pairs);
}

static double change_of(const cw_bench_pair *pair)
{
    return cw_bench_change_percent(pair->reference_s, pair->worst.latency_s);
}

static void list_hosts_and_pairs(const cw_bench_system *system, int64_t memory,
                                 cw_bench_pairing *pairing)
{
    CW_EACH (const cw_bench_run, run, &system->runs) {
        for (size_t i = 0; i < 2 && takes_part(run, memory); i++)
            *CW_PUSH(&pairing->hosts, cw_bench_host) = (cw_bench_host){
                .name = *CW_AT(&run->host_names, const char *, i), .change_percent = NAN};
    }
    sort_without_repeats(&pairing->hosts, sizeof(cw_bench_host), order_hosts);
    CW_EACH (const cw_bench_run, run, &system->runs) {
        if (takes_part(run, memory))
            *CW_PUSH(&pairing->pairs, cw_bench_pair) = new_pair(pairing, run);
    }
    sort_without_repeats(&pairing->pairs, sizeof(cw_bench_pair), order_pairs);
}

static void add_samples(const cw_bench_run *run, cw_bench_pair *pair, cw_array *samples)
{
    cw_array times = {0};
    cw_bench_times_of(run, &times);
    CW_EACH (const cw_bench_time, time, &times)
        *CW_PUSH(samples, sample) = (sample){*time, pair};
    cw_array_free(&times);
}

static void take_run(const cw_bench_run *run, cw_bench_pairing *pairing, cw_array *samples)
{
    cw_bench_pair *pair = find_pair(pairing, new_pair(pairing, run));
    add_samples(run, pair, samples);
    if (!cw_bench_run_is_sound(run)) {
        pair->verdict = CW_BENCH_FAIL;
        pair->run = run;
    }
}

static int order_samples(const void *left, const void *right)
{
    const sample *a = left, *b = right;
    int order = cw_bench_order_cases(&a->time, &b->time);
    order = order ? order : cw_compare(a->time.mask, b->time.mask);
    return order
               ? order
               : (a->time.latency_s > b->time.latency_s) - (a->time.latency_s < b->time.latency_s);
}

/* One bad host spoils many pairs, so the median of all may be a bad one's. This is the median of
 * those that are not too slow beside a fast one. `latencies` are in rising order. */
static double typical_of(cw_array *latencies, double tolerance_percent)
{
    const double *sorted = latencies->items;
    double fast = sorted[(latencies->count - 1) / LUCKY_PART];
    while (!cw_bench_is_within(fast, sorted[latencies->count - 1], tolerance_percent))
        latencies->count--;
    return cw_lower_median(latencies);
}

static bool is_below_largest(const cw_bench_time *time)
{
    CW_EACH (const cw_bench_row, row, &time->run->rows) {
        if (row->size_bytes > time->row->size_bytes)
            return true;
    }
    return false;
}

static void hold_against(const sample *measured, double reference_s, double tolerance_percent)
{
    cw_bench_pair *pair = measured->pair;
    double latency_s = measured->time.latency_s;
    bool is_slow = !cw_bench_is_within(reference_s, latency_s, tolerance_percent);
    if (is_slow && latency_s < reference_s + jitter_s && is_below_largest(&measured->time))
        return;
    if (!pair->worst.run || latency_s / reference_s > pair->worst.latency_s / pair->reference_s) {
        pair->worst = measured->time;
        pair->reference_s = reference_s;
        if (cw_bench_run_is_sound(pair->run))
            pair->run = measured->time.run;
    }
    if (is_slow)
        pair->verdict = CW_BENCH_FAIL;
    else if (pair->verdict == CW_BENCH_UNDECIDED)
        pair->verdict = CW_BENCH_PASS;
}

/* `likes` are samples of one case, by latency. A pair alone is no measure of itself. */
static void judge_likes(const cw_array *likes, double tolerance_percent, cw_bench_pairing *pairing)
{
    cw_array own = {0}, baseline = {0};
    bool has_rivals = false;
    CW_EACH (const sample, each, likes) {
        *CW_PUSH(each->pair ? &own : &baseline, double) = each->time.latency_s;
        has_rivals |= each->pair != CW_AT(likes, sample, 0)->pair;
    }
    if (own.count && has_rivals) {
        pairing->uses_own_reference |= !baseline.count;
        double reference_s = typical_of(baseline.count ? &baseline : &own, tolerance_percent);
        CW_EACH (const sample, each, likes) {
            if (each->pair)
                hold_against(each, reference_s, tolerance_percent);
        }
    }
    cw_array_free(&own);
    cw_array_free(&baseline);
}

static bool is_same_case(const sample *a, const sample *b)
{
    return cw_bench_order_cases(&a->time, &b->time) == 0 && a->time.mask == b->time.mask;
}

static void judge_samples(cw_array *samples, double tolerance_percent, cw_bench_pairing *pairing)
{
    cw_array_sort(samples, sizeof(sample), order_samples);
    const sample *all = samples->items;
    bool *is_done = cw_alloc(samples->count + 1);
    cw_array likes = {0};
    for (size_t i = 0; i < samples->count; i++) {
        if (is_done[i])
            continue;
        likes.count = 0;
        for (size_t j = i; j < samples->count && is_same_case(&all[i], &all[j]); j++) {
            if (!is_done[j] && !cw_bench_unlike(&all[i].time, &all[j].time)) {
                *CW_PUSH(&likes, sample) = all[j];
                is_done[j] = true;
            }
        }
        judge_likes(&likes, tolerance_percent, pairing);
    }
    cw_array_free(&likes);
    free(is_done);
}

static void tell_hosts(const cw_bench_pair *pair, cw_bench_host *hosts)
{
    for (size_t i = 0; i < 2 && pair->verdict != CW_BENCH_UNDECIDED; i++) {
        cw_bench_host *host = &hosts[pair->hosts[i]];
        cw_array *partners =
            pair->verdict == CW_BENCH_PASS ? &host->passed_with : &host->failed_with;
        *CW_PUSH(partners, size_t) = pair->hosts[!i];
        host->change_percent = fmin(host->change_percent, change_of(pair));
    }
}

/* A partner that it failed with, although that has passed with another; or NULL. */
static const cw_bench_host *able_partner(const cw_bench_host *host, const cw_bench_host *hosts)
{
    CW_EACH (const size_t, place, &host->failed_with) {
        if (hosts[*place].passed_with.count)
            return &hosts[*place];
    }
    return NULL;
}

static bool is_proven(const cw_bench_host *host, const cw_bench_host *hosts)
{
    return host->passed_with.count && !able_partner(host, hosts);
}

static void judge_host_that_passed(cw_bench_host *host, const cw_bench_host *hosts)
{
    size_t passes = host->passed_with.count, pairs = passes + host->failed_with.count;
    const cw_bench_host *able = able_partner(host, hosts);
    host->verdict = able ? CW_BENCH_UNDECIDED : CW_BENCH_PASS;
    if (able)
        host->evidence = cw_phrase_of("it fails with %s, though each passes with others: their "
                                      "link, or a fault that comes and goes",
                                      able->name);
    else if (passes < pairs)
        host->evidence = cw_phrase_of("%zu of %zu pairs pass; the other partners pass with nobody",
                                      passes, pairs);
    else
        host->evidence = cw_phrase_of("every pair passes");
}

/* A partner near the tolerance may pass with one and fail with another by chance. */
static bool is_clearly_worse(const cw_bench_pair *pair, const cw_bench_host *partner,
                             double tolerance_percent)
{
    return !cw_bench_run_is_sound(pair->run) ||
           change_of(pair) - partner->change_percent > tolerance_percent / 2;
}

static void judge_host_that_failed(cw_bench_host *host, const cw_bench_pairing *pairing,
                                   double tolerance_percent)
{
    const cw_bench_host *hosts = pairing->hosts.items, *proven = NULL;
    CW_EACH (const size_t, place, &host->failed_with) {
        const cw_bench_pair *pair = find_pair(pairing, pair_of(host - hosts, *place));
        if (!proven && is_proven(&hosts[*place], hosts) &&
            is_clearly_worse(pair, &hosts[*place], tolerance_percent))
            proven = &hosts[*place];
    }
    size_t failures = host->failed_with.count;
    if (failures == 1) {
        host->evidence = cw_phrase_of("its only pair fails, with %s; it needs another partner",
                                      hosts[*CW_AT(&host->failed_with, size_t, 0)].name);
    } else if (!proven) {
        host->evidence = cw_phrase_of(
            "all %zu pairs fail, but no partner does clearly better without it", failures);
    } else {
        host->verdict = CW_BENCH_FAIL;
        host->evidence = cw_phrase_of("all %zu pairs fail, also with %s, which passes with others",
                                      failures, proven->name);
    }
}

/* Where all the others broke down, the one pair that ran has no rival, and yet it has done well. */
static void pass_survivors(cw_bench_pairing *pairing)
{
    bool has_breakdown = false;
    CW_EACH (const cw_bench_pair, pair, &pairing->pairs)
        has_breakdown |= !cw_bench_run_is_sound(pair->run);
    CW_EACH (cw_bench_pair, pair, &pairing->pairs) {
        if (has_breakdown && pair->verdict == CW_BENCH_UNDECIDED && pair->run->rows.count)
            pair->verdict = CW_BENCH_PASS;
    }
}

static void judge_hosts(cw_bench_pairing *pairing, double tolerance_percent)
{
    cw_bench_host *hosts = pairing->hosts.items;
    CW_EACH (const cw_bench_pair, pair, &pairing->pairs)
        tell_hosts(pair, hosts);
    CW_EACH (cw_bench_host, host, &pairing->hosts) {
        if (host->passed_with.count)
            judge_host_that_passed(host, hosts);
        else if (host->failed_with.count)
            judge_host_that_failed(host, pairing, tolerance_percent);
        else
            host->evidence = cw_phrase_of("no other pair has a like time to hold its own against");
    }
}

cw_bench_pairing cw_bench_judge_pairs(const cw_bench_system *system,
                                      const cw_bench_system *baseline, int64_t memory,
                                      double tolerance_percent)
{
    cw_bench_pairing pairing = {0};
    cw_array samples = {0};
    list_hosts_and_pairs(system, memory, &pairing);
    CW_EACH (const cw_bench_run, run, &system->runs) {
        if (takes_part(run, memory))
            take_run(run, &pairing, &samples);
    }
    for (size_t i = 0; baseline && i < baseline->runs.count; i++) {
        const cw_bench_run *run = CW_AT(&baseline->runs, cw_bench_run, i);
        if (run->hosts == 2)
            add_samples(run, NULL, &samples);
    }
    judge_samples(&samples, tolerance_percent, &pairing);
    pass_survivors(&pairing);
    judge_hosts(&pairing, tolerance_percent);
    cw_array_free(&samples);
    return pairing;
}

void cw_bench_pairing_free(cw_bench_pairing *pairing)
{
    CW_EACH (cw_bench_host, host, &pairing->hosts) {
        cw_array_free(&host->passed_with);
        cw_array_free(&host->failed_with);
    }
    cw_array_free(&pairing->hosts);
    cw_array_free(&pairing->pairs);
}
