/* bench-compare with a row for each collective, type, size and mask. */
#include <inttypes.h>

#include "aggregator/views/bench/comparing.h"
#include "common/plural.h"

static const cw_column columns[] = {
    {"collective", CW_VALUE_TEXT, "", "the operation"},
    {"dtype", CW_VALUE_TEXT, "", "the data type"},
    {"size_bytes", CW_VALUE_INT, "", "the size asked for"},
    {"mask", CW_VALUE_TEXT, "", "of the compared time; within one system the baseline's is 0x0"},
    {"baseline_s", CW_VALUE_REAL, "s", "the single group's time, or the baseline system's"},
    {"latency_s", CW_VALUE_REAL, "s", "the split groups' time, or the system's"},
    {"change_percent", CW_VALUE_REAL, "%", "above 0 if it is slower than the baseline"},
    {"speedup", CW_VALUE_REAL, "ratio", "baseline_s over latency_s"},
    {"verdict", CW_VALUE_TEXT, "", "pass or fail by the tolerance; else unlike or unmatched"},
    {"unlike", CW_VALUE_LIST, "", "what differs: aggregation, placement, reduction, scale, memory",
     true},
    {"memory", CW_VALUE_TEXT, "", "accelerator or host-memory", true},
    {"aggregation", CW_VALUE_TEXT, "", "over ranks; only max is a worst case", true},
    {"nodes", CW_VALUE_INT, "", "of the compared run", true},
    {"ranks", CW_VALUE_INT, "", "of the compared run", true},
    {"file", CW_VALUE_TEXT, "", "its log", true},
    {"baseline_aggregation", CW_VALUE_TEXT, "", "over ranks", true},
    {"baseline_nodes", CW_VALUE_INT, "", "of the baseline's run", true},
    {"baseline_ranks", CW_VALUE_INT, "", "of the baseline's run", true},
    {"baseline_file", CW_VALUE_TEXT, "", "its log", true},
};

typedef struct {
    size_t like, slow, unlike, unmatched, not_worst, of_host;
    unsigned unlikeness;
    const cw_bench_difference *worst, *first_unlike;
} tally;

static double change_of(const cw_bench_difference *difference)
{
    return cw_bench_change_percent(difference->baseline.latency_s, difference->compared.latency_s);
}

/* NULL for like times without a tolerance. */
static const char *judge(const cw_bench_difference *difference, double tolerance, tally *counts)
{
    const cw_bench_run *run = difference->compared.run;
    if (!run || !difference->baseline.run) {
        counts->unmatched++;
        return "unmatched";
    }
    if (difference->unlike) {
        counts->first_unlike = counts->unlike++ ? counts->first_unlike : difference;
        counts->unlikeness |= difference->unlike;
        return "unlike";
    }
    counts->like++;
    counts->not_worst += run->aggregation != CW_BENCH_MAX;
    counts->of_host += run->memory == CW_BENCH_HOST_MEMORY;
    if (!counts->worst || change_of(difference) > change_of(counts->worst))
        counts->worst = difference;
    if (isnan(tolerance))
        return NULL;
    bool passes = cw_bench_is_within(difference->baseline.latency_s, difference->compared.latency_s,
                                     tolerance);
    counts->slow += !passes;
    return cw_bench_verdict_name(passes ? CW_BENCH_PASS : CW_BENCH_FAIL);
}

static cw_error *write_row(const cw_comparing *comparing, const cw_bench_difference *difference,
                           const char *verdict)
{
    const cw_bench_time *a = &difference->baseline, *b = &difference->compared;
    const cw_bench_time *known = b->run ? b : a;
    const cw_bench_run none = cw_bench_run_new();
    const cw_bench_run *before = a->run ? a->run : &none, *after = b->run ? b->run : &none;
    cw_value unlike[CW_BENCH_UNLIKENESSES];
    size_t count = 0;
    for (unsigned bit = 1; bit < 1U << CW_BENCH_UNLIKENESSES; bit <<= 1) {
        if (difference->unlike & bit)
            unlike[count++] = cw_text(cw_bench_unlikeness_name(bit));
    }
    cw_bench_mask_text mask;
    return CW_ROW(
        comparing->request, columns, cw_text(known->run->collective), cw_text(known->row->dtype),
        cw_int(known->size_bytes),
        cw_text(b->run || comparing->baseline ? cw_bench_mask_name(known->mask, mask) : NULL),
        cw_real(a->latency_s), cw_real(b->latency_s), cw_real(change_of(difference)),
        cw_real(cw_bench_speedup(a->latency_s, b->latency_s)), cw_text(verdict),
        cw_list(unlike, count), cw_text(cw_bench_memory_name(known->run->memory)),
        cw_text(cw_bench_aggregation_name(after->aggregation)), cw_int(after->hosts),
        cw_int(after->ranks), cw_text(after->file),
        cw_text(cw_bench_aggregation_name(before->aggregation)), cw_int(before->hosts),
        cw_int(before->ranks), cw_text(before->file));
}

static cw_error *note_caveats(const cw_comparing *comparing, const tally *counts)
{
    cw_request *request = comparing->request;
    if (counts->unmatched)
        CW_TRY(cw_request_note(request, "unmatched: %zu case%s measured %s", counts->unmatched,
                               counts->unmatched == 1 ? " was" : "s were",
                               comparing->baseline ? "on only one of the systems"
                                                   : "only split or only as a single group"));
    if (counts->not_worst)
        CW_TRY(cw_request_note(request, "%zu of the compared times are not known to be worst cases",
                               counts->not_worst));
    if (counts->of_host)
        CW_TRY(cw_request_note(request, "%zu of the compared times are of host memory",
                               counts->of_host));
    return NULL;
}

static cw_phrase case_phrase(const cw_bench_time *time)
{
    cw_bench_mask_text mask;
    const char *name = cw_bench_mask_name(time->mask, mask);
    return cw_phrase_of("%s%s%s of %s with %s%s", time->run->collective,
                        time->row->dtype ? " " : "", time->row->dtype ? time->row->dtype : "",
                        cw_bench_size_phrase(time->size_bytes).text,
                        name ? "mask " : "split groups", name ? name : "");
}

static void blame_unlike(cw_comparing *comparing, const tally *counts)
{
    cw_phrase ways = {""};
    for (unsigned bit = 1; bit < 1U << CW_BENCH_UNLIKENESSES; bit <<= 1) {
        if (counts->unlikeness & bit)
            ways = cw_phrase_of("%s%s%s", ways.text, *ways.text ? " and " : "",
                                cw_bench_unlikeness_name(bit));
    }
    cw_comparing_add(&comparing->faults, "the two sides are unlike in %s in %zu case%s, first %s",
                     ways.text, counts->unlike, cw_plural(counts->unlike),
                     case_phrase(&counts->first_unlike->compared).text);
}

static void blame_failed_runs(cw_comparing *comparing)
{
    cw_array failed = {0};
    cw_bench_failed_runs(comparing->system, comparing->selection, &failed);
    if (failed.count) {
        const cw_bench_run *first = *CW_AT(&failed, const cw_bench_run *, 0);
        cw_comparing_add(&comparing->faults, "%zu run%s failed, first run %" PRId64 " of %s (%s)",
                         failed.count, cw_plural(failed.count), first->number, first->file,
                         cw_bench_status_name(first->status));
    }
    cw_array_free(&failed);
}

static void conclude(cw_comparing *comparing, const tally *counts)
{
    double tolerance = comparing->tolerance_percent;
    if (counts->slow)
        cw_comparing_add(&comparing->faults,
                         "%zu of %zu case%s more than %g%% slower, most of all %s, by %.1f%%",
                         counts->slow, counts->like, counts->like == 1 ? " is" : "s are", tolerance,
                         case_phrase(&counts->worst->compared).text, change_of(counts->worst));
    if (!counts->like)
        cw_comparing_add(&comparing->faults, "nothing is comparable");
    else if (!isnan(tolerance))
        cw_comparing_add(&comparing->merits, "in %zu case%s, no time is more than %g%% slower",
                         counts->like, cw_plural(counts->like), tolerance);
    if (counts->unlike)
        blame_unlike(comparing, counts);
    blame_failed_runs(comparing);
}

cw_error *cw_compare_cells(cw_comparing *comparing)
{
    cw_array differences = {0};
    if (comparing->baseline)
        cw_bench_compare_systems(comparing->baseline, comparing->system, comparing->selection,
                                 &differences);
    else
        cw_bench_compare_masks(comparing->system, comparing->selection, &differences);
    tally counts = {0};
    cw_error *error = NULL;
    CW_EACH (const cw_bench_difference, each, &differences) {
        if (!error)
            error = write_row(comparing, each, judge(each, comparing->tolerance_percent, &counts));
    }
    conclude(comparing, &counts);
    cw_array_free(&differences);
    return error ? error : note_caveats(comparing, &counts);
}

const cw_view cw_compare_cells_view = {
    .summary = "a row for each collective, type, size and mask",
    CW_COLUMNS(columns),
    .run = cw_show_bench_comparison,
};
