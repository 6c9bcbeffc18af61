/* bench-compare for runs on pairs of hosts. */
#include <stdlib.h>

#include "aggregator/views/bench/comparing.h"
#include "common/plural.h"

#define USUAL_TOLERANCE_PERCENT 10.0

enum {
    MOST_NAMED = 32 /* In a note. The table has them all. */
};

static const cw_column host_columns[] = {
    {"host", CW_VALUE_TEXT, "", "as its logs name it"},
    {"verdict", CW_VALUE_TEXT, "", "fail, undecided or pass"},
    {"pairs", CW_VALUE_INT, "", "the partners with which it was judged"},
    {"failed_pairs", CW_VALUE_INT, "", "of those, with how many it was too slow or broke down"},
    {"change_percent", CW_VALUE_REAL, "%", "of its best pair against a typical one"},
    {"evidence", CW_VALUE_TEXT, "", "why"},
    {"failed_with", CW_VALUE_LIST, "", "those partners", true},
};

static const cw_column pair_columns[] = {
    {"hosts", CW_VALUE_LIST, "", "the two"},
    {"verdict", CW_VALUE_TEXT, "", "fail or pass; undecided if no other pair has a like time"},
    {"status", CW_VALUE_TEXT, "", "of a run of it that failed, or ok"},
    {"collective", CW_VALUE_TEXT, "", "of the case in which it did worst"},
    {"dtype", CW_VALUE_TEXT, "", "of that case"},
    {"size_bytes", CW_VALUE_INT, "", "of that case"},
    {"baseline_s", CW_VALUE_REAL, "s", "a typical pair's time"},
    {"latency_s", CW_VALUE_REAL, "s", "its own"},
    {"change_percent", CW_VALUE_REAL, "%", "above 0 if it is slower than a typical pair"},
    {"speedup", CW_VALUE_REAL, "ratio", "baseline_s over latency_s"},
    {"file", CW_VALUE_TEXT, "", "the log of that run", true},
};

/* Rows come in this order. */
static const cw_bench_verdict gravest_first[] = {CW_BENCH_FAIL, CW_BENCH_UNDECIDED, CW_BENCH_PASS};

typedef cw_error *rows_fn(cw_request *request, const cw_bench_pairing *pairing,
                          cw_bench_verdict verdict);

static cw_value host_name(const cw_bench_pairing *pairing, size_t place)
{
    return cw_text(CW_AT(&pairing->hosts, cw_bench_host, place)->name);
}

static cw_error *write_hosts(cw_request *request, const cw_bench_pairing *pairing,
                             cw_bench_verdict verdict)
{
    CW_EACH (const cw_bench_host, host, &pairing->hosts) {
        if (host->verdict != verdict)
            continue;
        cw_array partners = {0};
        CW_EACH (const size_t, place, &host->failed_with)
            *CW_PUSH(&partners, cw_value) = host_name(pairing, *place);
        cw_error *error = CW_ROW(
            request, host_columns, cw_text(host->name), cw_text(cw_bench_verdict_name(verdict)),
            cw_int((int64_t)(host->passed_with.count + partners.count)),
            cw_int((int64_t)partners.count), cw_real(host->change_percent),
            cw_text(host->evidence.text), cw_list(partners.items, partners.count));
        cw_array_free(&partners);
        CW_TRY(error);
    }
    return NULL;
}

static cw_error *write_pairs(cw_request *request, const cw_bench_pairing *pairing,
                             cw_bench_verdict verdict)
{
    CW_EACH (const cw_bench_pair, pair, &pairing->pairs) {
        if (pair->verdict != verdict)
            continue;
        const cw_bench_time *worst = &pair->worst;
        const cw_value hosts[] = {host_name(pairing, pair->hosts[0]),
                                  host_name(pairing, pair->hosts[1])};
        CW_TRY(CW_ROW(request, pair_columns, cw_list(hosts, 2),
                      cw_text(cw_bench_verdict_name(verdict)),
                      cw_text(cw_bench_status_name(pair->run->status)),
                      cw_text((worst->run ? worst->run : pair->run)->collective),
                      cw_text(worst->run ? worst->row->dtype : NULL),
                      cw_int(worst->run ? worst->size_bytes : CW_NULL), cw_real(pair->reference_s),
                      cw_real(worst->latency_s),
                      cw_real(cw_bench_change_percent(pair->reference_s, worst->latency_s)),
                      cw_real(cw_bench_speedup(pair->reference_s, worst->latency_s)),
                      cw_text(pair->run->file)));
    }
    return NULL;
}

/* The names of the hosts with that verdict, or NULL if there are none. The caller frees them. */
static char *names_of(const cw_bench_pairing *pairing, cw_bench_verdict verdict)
{
    char *names = NULL;
    size_t count = 0;
    CW_EACH (const cw_bench_host, host, &pairing->hosts) {
        if (host->verdict != verdict || count++ > MOST_NAMED)
            continue;
        char *longer = !names               ? cw_strdup(host->name)
                       : count > MOST_NAMED ? cw_format("%s and more", names)
                                            : cw_format("%s, %s", names, host->name);
        free(names);
        names = longer;
    }
    return names;
}

static void conclude(cw_comparing *comparing, const cw_bench_pairing *pairing, double tolerance)
{
    size_t counts[CW_BENCH_FAIL + 1] = {0}, all = pairing->pairs.count;
    CW_EACH (const cw_bench_pair, pair, &pairing->pairs)
        counts[pair->verdict]++;
    char *failing = names_of(pairing, CW_BENCH_FAIL);
    char *undecided = names_of(pairing, CW_BENCH_UNDECIDED);
    cw_array *faults = &comparing->faults;
    if (!all)
        cw_comparing_add(faults, "no run was on a pair of hosts; 'bench plan --pairs' plans some");
    if (counts[CW_BENCH_FAIL])
        cw_comparing_add(faults, "%zu of %zu pairs broke down or were more than %g%% slower",
                         counts[CW_BENCH_FAIL], all, tolerance);
    if (counts[CW_BENCH_UNDECIDED])
        cw_comparing_add(faults, "nothing is comparable with %zu pair%s",
                         counts[CW_BENCH_UNDECIDED], cw_plural(counts[CW_BENCH_UNDECIDED]));
    if (failing)
        cw_comparing_add(faults, "failing hosts: %s", failing);
    if (undecided)
        cw_comparing_add(faults, "the pairs cannot decide about %s", undecided);
    cw_comparing_add(&comparing->merits, "none of %zu pair%s of %zu hosts is more than %g%% slower",
                     all, cw_plural(all), pairing->hosts.count, tolerance);
    free(failing);
    free(undecided);
}

/* `write` may be NULL. */
static cw_error *answer(cw_comparing *comparing, rows_fn *write)
{
    double tolerance = isnan(comparing->tolerance_percent) ? USUAL_TOLERANCE_PERCENT
                                                           : comparing->tolerance_percent;
    cw_bench_pairing pairing = cw_bench_judge_pairs(comparing->system, comparing->baseline,
                                                    comparing->selection.memory, tolerance);
    cw_error *error = NULL;
    for (size_t i = 0; write && !error && i < CW_COUNT(gravest_first); i++)
        error = write(comparing->request, &pairing, gravest_first[i]);
    if (!error && pairing.uses_own_reference && comparing->baseline)
        cw_comparing_add(&comparing->faults, "%s has no like run on two hosts for some pairs",
                         comparing->baseline->name);
    if (!error && pairing.uses_own_reference)
        error = cw_request_note(comparing->request, "pairs are held against each other, so a "
                                                    "fault that all of them have does not show");
    conclude(comparing, &pairing, tolerance);
    cw_bench_pairing_free(&pairing);
    return error;
}

cw_error *cw_compare_hosts(cw_comparing *comparing)
{
    return answer(comparing, write_hosts);
}

cw_error *cw_compare_pairs(cw_comparing *comparing)
{
    return answer(comparing, write_pairs);
}

cw_error *cw_note_pairs(cw_comparing *comparing)
{
    return answer(comparing, NULL);
}

const cw_view cw_compare_hosts_view = {
    .summary = "a row for each host that ran in pairs, the failing ones first",
    CW_COLUMNS(host_columns),
    .run = cw_show_bench_comparison,
};

const cw_view cw_compare_pairs_view = {
    .summary = "a row for each pair of hosts, the failing ones first",
    CW_COLUMNS(pair_columns),
    .run = cw_show_bench_comparison,
};
