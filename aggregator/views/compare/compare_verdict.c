/* The first lines of `compare`: how much slower, and where the time went. */
#include <stdlib.h>

#include "aggregator/analysis/median.h"
#include "aggregator/analysis/rank_list.h"
#include "aggregator/views/compare/compare.h"

#define DECISIVE_SHARE 0.5 /* Of the change in time: what a rank must account for to be named. */

static void say(cw_comparison *c, const char *name, const int64_t *rank, cw_phrase text)
{
    cw_comparison_write(c, (cw_comparison_row){name, text.text, .rank = rank});
}

static cw_phrase where_it_went(const cw_comparison *c, double change_ns)
{
    double communication_ns = cw_comparison_change(c, c->communication);
    bool has_free = c->splits_compute && !(c->runs.job.pace.basis & CW_INFERRED);
    cw_time_part parts[] = {
        {c->communication == CW_PACE_EXPOSED ? "exposed communication" : "communication",
         communication_ns},
        {"time outside communication", has_free ? NAN : change_ns - communication_ns},
        {"computing", has_free ? cw_comparison_change(c, CW_PACE_COMPUTING) : NAN},
        {"free time", has_free ? cw_comparison_change(c, CW_PACE_FREE) : NAN},
    };
    return cw_parts_phrase(parts, CW_COUNT(parts), change_ns);
}

/* Returns whether the change is worth explaining. */
static bool write_headline(cw_comparison *c, double baseline_ns, double job_ns)
{
    double change_ns = job_ns - baseline_ns;
    bool differs = fabs(change_ns) >= CW_SAME_SHARE * baseline_ns;
    cw_phrase pace = differs ? cw_phrase_of("%.1f%% %s than", 100 * fabs(change_ns) / baseline_ns,
                                            change_ns > 0 ? "slower" : "faster")
                             : cw_phrase_of("as fast as");
    cw_phrase parts = differs ? where_it_went(c, change_ns) : (cw_phrase){""};
    char *text =
        cw_format("The job is %s the baseline: %s %s against %s.%s%s%s", pace.text,
                  c->runs.by_step          ? "a step takes"
                  : c->runs.job.scale == 1 ? "it takes"
                                           : "for the same number of operations it takes",
                  cw_time_phrase(job_ns).text, cw_time_phrase(baseline_ns).text,
                  *parts.text ? " On the average rank: " : "", parts.text, *parts.text ? "." : "");
    cw_comparison_write(
        c, (cw_comparison_row){"headline", text, "ms", baseline_ns / 1e6, job_ns / 1e6});
    free(text);
    return differs;
}

/* Returns whether the change stands out from the steps' own scatter. */
static bool write_certainty(cw_comparison *c, double change_ns)
{
    cw_step_spread job = cw_pace_spread(&c->runs.job.pace);
    cw_step_spread baseline = cw_pace_spread(&c->runs.baseline.pace);
    double typical_ns = job.median_ns - baseline.median_ns;
    if (typical_ns / change_ns < DECISIVE_SHARE) {
        say(c, "certainty", NULL,
            cw_phrase_of("That comes from a few steps: the median step changed by %s. The view "
                         "'steps' shows which.",
                         cw_time_change_phrase(typical_ns).text));
        return true;
    }
    if (fabs(change_ns) >= 2 * hypot(job.error_ns, baseline.error_ns))
        return true;
    say(c, "certainty", NULL,
        cw_phrase_of("That is within the scatter from step to step, and may be chance."));
    return false;
}

/* A rank that only waits longer is a victim, and one that lost records merely seems busier. */
static void name_busier_ranks(cw_comparison *c, double change_ns)
{
    cw_array changes = {0}, named = {0};
    CW_EACH (const cw_rank_change, rank, &c->ranks)
        *CW_PUSH(&changes, double) = rank->job_ns - rank->baseline_ns;
    double usual_ns = cw_lower_median(&changes), most_ns = 0;
    CW_EACH (const cw_rank_change, rank, &c->ranks) {
        double own_ns = rank->job_ns - rank->baseline_ns;
        if (own_ns - fmax(usual_ns, 0) >= DECISIVE_SHARE * change_ns &&
            !cw_catalog_dropped(&c->sides.job.request.data.catalog, rank->rank)) {
            *CW_PUSH(&named, int64_t) = rank->rank;
            most_ns = fmax(most_ns, own_ns);
        }
    }
    cw_array_sort(&named, sizeof(int64_t), cw_by_integer);
    if (named.count)
        say(c, "ranks", named.count == 1 ? named.items : NULL,
            cw_phrase_of("Look first at %s: %s%s outside communication, against %s on the median "
                         "rank.",
                         cw_ranks_phrase(&named).text, named.count == 1 ? "" : "up to ",
                         cw_time_change_phrase(most_ns).text,
                         cw_time_change_phrase(usual_ns).text));
    cw_array_free(&changes);
    cw_array_free(&named);
}

/* One slow link shows as wait on all other ranks, so the split by operation hides it. */
static void name_slower_links(cw_comparison *c, double change_ns)
{
    const cw_run *job = &c->runs.job;
    double steps = c->runs.by_step ? (double)cw_pace_spread(&job->pace).count : 1;
    const cw_link_figures *worst = NULL;
    double most_ns = CW_NOTABLE_SHARE * change_ns, former = NAN;
    CW_EACH (const cw_link_figures, link, &job->links.items) {
        const cw_link_figures *before = cw_map_find(&c->runs.baseline.links, link);
        double bandwidth = before ? before->bytes / before->time_ns : NAN;
        double lost_ns = link->time_ns - link->bytes / bandwidth;
        if (lost_ns >= CW_NOTABLE_SHARE * link->time_ns && lost_ns * job->scale / steps > most_ns) {
            most_ns = lost_ns * job->scale / steps;
            worst = link;
            former = bandwidth;
        }
    }
    if (worst)
        say(c, "links", NULL,
            cw_phrase_of("The %s links reach %.3g GB/s against %.3g. 'matrix' with --baseline and "
                         "--value bandwidth shows which.",
                         cw_symbols_text(&job->symbols, worst->link), worst->bytes / worst->time_ns,
                         former));
}

static void explain_communication(cw_comparison *c, double change_ns)
{
    if (!c->by_role.count ||
        !(cw_comparison_change(c, c->communication) / change_ns >= CW_NOTABLE_SHARE))
        return;
    const cw_call_change *most = c->by_role.items;
    CW_EACH (const cw_call_change, calls, &c->by_role) {
        if ((calls->job.elapsed_ns - calls->baseline.elapsed_ns) / change_ns >
            (most->job.elapsed_ns - most->baseline.elapsed_ns) / change_ns)
            most = calls;
    }
    if (change_ns > 0)
        name_slower_links(c, change_ns);
    double elapsed_ns = most->job.elapsed_ns - most->baseline.elapsed_ns;
    if (elapsed_ns / change_ns < CW_NOTABLE_SHARE) {
        if (c->communication == CW_PACE_EXPOSED)
            say(c, "operations", NULL,
                cw_phrase_of("No type of operation takes much %s time, but %s of it is hidden "
                             "behind compute.",
                             change_ns > 0 ? "more" : "less", change_ns > 0 ? "less" : "more"));
        return;
    }
    cw_phrase split = cw_split_change_phrase(most);
    say(c, "operations", NULL,
        cw_phrase_of("Among operations, %s %s most, %s%s%s.", cw_calls_phrase(most).text,
                     change_ns > 0 ? "grew" : "shrank", cw_time_change_phrase(elapsed_ns).text,
                     *split.text ? ": " : "", split.text));
}

void cw_comparison_write_verdict(cw_comparison *comparison)
{
    double baseline_ns = cw_pace_mean(&comparison->runs.baseline.pace, CW_PACE_TIME);
    double job_ns = cw_pace_mean(&comparison->runs.job.pace, CW_PACE_TIME);
    double change_ns = job_ns - baseline_ns;
    if (isnan(change_ns) || baseline_ns == 0) {
        say(comparison, "headline", NULL,
            cw_phrase_of("The %s's sources do not say how long it ran, so neither side can be "
                         "called slower.",
                         isnan(job_ns) ? "job" : "baseline"));
        return;
    }
    if (!write_headline(comparison, baseline_ns, job_ns) ||
        (comparison->runs.by_step && !write_certainty(comparison, change_ns)))
        return;
    if (change_ns > 0)
        name_busier_ranks(comparison, change_ns);
    explain_communication(comparison, change_ns);
}
