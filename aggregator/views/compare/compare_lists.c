/* Sets the two sides' operations and ranks against each other. */
#include <stdlib.h>
#include <string.h>

#include "aggregator/views/compare/compare.h"

double cw_comparison_change(const cw_comparison *comparison, cw_pace_figure figure)
{
    return cw_pace_mean(&comparison->runs.job.pace, figure) -
           cw_pace_mean(&comparison->runs.baseline.pace, figure);
}

cw_phrase cw_calls_phrase(const cw_call_change *calls)
{
    const char *group = calls->group ? calls->group : calls->baseline_group;
    cw_phrase phrase = cw_phrase_of("%s%s%s", calls->type, group ? " in " : "", group ? group : "");
    return calls->role && !(group && strstr(group, calls->role))
               ? cw_phrase_of("%s (%s)", phrase.text, calls->role)
               : phrase;
}

cw_phrase cw_time_change_phrase(double ns)
{
    return cw_phrase_of("%s%s", ns <= -0.5 ? "-" : "+", cw_time_phrase(fabs(ns)).text);
}

static int by_size(const void *left, const void *right)
{
    double a = fabs(((const cw_time_part *)left)->change_ns),
           b = fabs(((const cw_time_part *)right)->change_ns);
    return (a < b) - (a > b);
}

cw_phrase cw_parts_phrase(cw_time_part *parts, size_t count, double whole_ns)
{
    for (size_t i = 0; i < count; i++)
        parts[i].change_ns = isnan(parts[i].change_ns) ? 0 : parts[i].change_ns;
    qsort(parts, count, sizeof *parts, by_size);
    cw_phrase list = {""};
    for (size_t i = 0; i < count && fabs(parts[i].change_ns) >= CW_NOTABLE_SHARE * fabs(whole_ns);
         i++)
        list = cw_phrase_of("%s%s%s %s", list.text, i ? ", " : "", parts[i].name,
                            cw_time_change_phrase(parts[i].change_ns).text);
    return list;
}

cw_phrase cw_split_change_phrase(const cw_call_change *calls)
{
    double elapsed_ns = calls->job.elapsed_ns - calls->baseline.elapsed_ns;
    double transit_ns = calls->job.transit_ns - calls->baseline.transit_ns;
    double wait_ns = calls->job.wait_ns - calls->baseline.wait_ns;
    cw_time_part parts[] = {
        {"transit", transit_ns}, {"wait", wait_ns}, {"idle", elapsed_ns - transit_ns - wait_ns}};
    return cw_parts_phrase(parts, CW_COUNT(parts), elapsed_ns);
}

/* `calls` may be NULL. */
static cw_call_figures mean_over(const cw_call_figures *calls, double ranks)
{
    if (!calls)
        return (cw_call_figures){0};
    return (cw_call_figures){calls->owner,
                             calls->type,
                             ranks,
                             calls->count / ranks,
                             calls->bytes / ranks,
                             calls->elapsed_ns / ranks,
                             calls->transit_ns / ranks,
                             calls->wait_ns / ranks};
}

static const char *text_in(const cw_run *run, cw_symbol symbol)
{
    const char *text = cw_symbols_text(&run->symbols, symbol);
    return text ? text : cw_request_text(&run->side->request, symbol).text;
}

static const char *text_of(const cw_runs *runs, cw_symbol symbol)
{
    const char *text = text_in(&runs->job, symbol);
    return text ? text : text_in(&runs->baseline, symbol);
}

static const cw_run *other_than(const cw_runs *runs, const cw_run *run)
{
    return run == &runs->job ? &runs->baseline : &runs->job;
}

/* A pair has one role, even if one side alone declared it. */
static cw_symbol role_of(const cw_runs *runs, const cw_run *run, cw_symbol group)
{
    const cw_group_traits *own = cw_map_find(&run->side->groups, &group);
    if (!own)
        return CW_NULL;
    const cw_group_traits *partner =
        cw_map_find(&other_than(runs, run)->side->groups, &own->partner);
    return cw_or(own->role, partner ? partner->role : CW_NULL);
}

static void list_groups_of(cw_comparison *c, const cw_run *run)
{
    const cw_runs *runs = &c->runs;
    bool is_job = run == &runs->job;
    CW_EACH (const cw_call_figures, own, &run->calls.items) {
        cw_symbol key[] = {cw_partner_of(&run->side->groups, own->owner), own->type};
        const cw_call_figures *other =
            key[0] == CW_NULL ? NULL : cw_map_find(&other_than(runs, run)->calls, key);
        if (own->owner == CW_NULL || (other && !is_job))
            continue;
        cw_call_figures mine = mean_over(own, own->ranks);
        cw_call_figures theirs = mean_over(other, other ? other->ranks : 0);
        const char *id = text_of(runs, own->owner), *partner = text_of(runs, key[0]);
        *CW_PUSH(&c->by_group, cw_call_change) = (cw_call_change){
            is_job ? mine : theirs,   is_job ? theirs : mine,
            text_of(runs, own->type), text_of(runs, role_of(runs, run, own->owner)),
            is_job ? id : partner,    is_job ? partner : id};
    }
}

static bool has_roles(const cw_runs *runs, const cw_run *run)
{
    CW_EACH (const cw_call_figures, calls, &run->calls.items) {
        if (role_of(runs, run, calls->owner) != CW_NULL)
            return true;
    }
    return false;
}

static cw_map sum_by_role(const cw_runs *runs, const cw_run *run)
{
    bool both_have_roles = has_roles(runs, &runs->job) && has_roles(runs, &runs->baseline);
    cw_map sums = CW_MAP(cw_call_figures, 2);
    CW_EACH (const cw_call_figures, calls, &run->calls.items) {
        cw_call_figures more = *calls;
        more.owner = both_have_roles ? role_of(runs, run, calls->owner) : CW_NULL;
        cw_add_calls(&sums, &more);
    }
    return sums;
}

/* These still compare when the job has grown, and no group has the same members. */
static void list_roles(cw_comparison *c)
{
    const cw_runs *runs = &c->runs;
    cw_map job = sum_by_role(runs, &runs->job), baseline = sum_by_role(runs, &runs->baseline);
    cw_map keys = CW_MAP(cw_call_figures, 2);
    CW_EACH (const cw_call_figures, calls, &job.items)
        cw_map_insert(&keys, calls, NULL);
    CW_EACH (const cw_call_figures, calls, &baseline.items)
        cw_map_insert(&keys, calls, NULL);
    CW_EACH (const cw_call_figures, key, &keys.items)
        *CW_PUSH(&c->by_role, cw_call_change) =
            (cw_call_change){mean_over(cw_map_find(&job, key), (double)runs->job.callers),
                             mean_over(cw_map_find(&baseline, key), (double)runs->baseline.callers),
                             text_of(runs, key->type), text_of(runs, key->owner)};
    cw_map_free(&keys);
    cw_map_free(&job);
    cw_map_free(&baseline);
}

static int larger_first(double a, double b)
{
    return (fabs(a) < fabs(b)) - (fabs(a) > fabs(b));
}

static int by_call_change(const void *left, const void *right)
{
    const cw_call_change *a = left, *b = right;
    int order = larger_first(a->job.elapsed_ns - a->baseline.elapsed_ns,
                             b->job.elapsed_ns - b->baseline.elapsed_ns);
    order = order ? order : larger_first(a->job.elapsed_ns, b->job.elapsed_ns);
    return order ? order : strverscmp(cw_calls_phrase(a).text, cw_calls_phrase(b).text);
}

static int by_rank_change(const void *left, const void *right)
{
    const cw_rank_change *a = left, *b = right;
    int order = larger_first(a->job_ns - a->baseline_ns, b->job_ns - b->baseline_ns);
    return order ? order : cw_compare(a->rank, b->rank);
}

static void list_ranks(cw_comparison *c)
{
    bool records_compute = c->splits_compute && !(c->runs.job.pace.basis & CW_INFERRED);
    CW_EACH (const cw_rank_pace, job, &c->runs.job.pace.ranks.items) {
        const cw_rank_pace *baseline = cw_map_find(&c->runs.baseline.pace.ranks, &job->rank);
        if (!baseline)
            continue;
        cw_rank_change change = {
            job->rank, job->of[CW_PACE_TIME] - job->of[c->communication],
            baseline->of[CW_PACE_TIME] - baseline->of[c->communication],
            records_compute ? job->of[CW_PACE_COMPUTING] - baseline->of[CW_PACE_COMPUTING] : NAN};
        if (!isnan(change.job_ns - change.baseline_ns))
            *CW_PUSH(&c->ranks, cw_rank_change) = change;
    }
    cw_array_sort(&c->ranks, sizeof(cw_rank_change), by_rank_change);
}

static void forget_splits(cw_array *changes)
{
    CW_EACH (cw_call_change, calls, changes)
        calls->job.transit_ns = calls->job.wait_ns = NAN;
}

void cw_comparison_list_changes(cw_comparison *comparison)
{
    const cw_runs *runs = &comparison->runs;
    comparison->communication = isnan(cw_comparison_change(comparison, CW_PACE_EXPOSED))
                                    ? CW_PACE_COMMUNICATION
                                    : CW_PACE_EXPOSED;
    comparison->splits_compute =
        !isnan(cw_comparison_change(comparison, CW_PACE_COMPUTING)) &&
        (runs->job.pace.basis & CW_INFERRED) == (runs->baseline.pace.basis & CW_INFERRED);
    list_ranks(comparison);
    /* A summary of step times alone does not say that there were no operations. */
    if ((!runs->job.callers && !runs->job.side->lacks_calls) ||
        (!runs->baseline.callers && !runs->baseline.side->lacks_calls))
        return;
    list_roles(comparison);
    list_groups_of(comparison, &runs->job);
    list_groups_of(comparison, &runs->baseline);
    int64_t job = runs->job.split_basis, baseline = runs->baseline.split_basis;
    comparison->mixes_splits = job && baseline && (job == CW_INFERRED) != (baseline == CW_INFERRED);
    if (comparison->mixes_splits) {
        forget_splits(&comparison->by_role);
        forget_splits(&comparison->by_group);
    }
    cw_array_sort(&comparison->by_role, sizeof(cw_call_change), by_call_change);
    cw_array_sort(&comparison->by_group, sizeof(cw_call_change), by_call_change);
}
