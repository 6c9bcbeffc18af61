#include "aggregator/views/compare/compare.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/views/filters.h"
#include "aggregator/views/values.h"

enum {
    DEFAULT_TOP = 4
};

static const cw_parameter job_parameter = {
    "job", "JOB[:STEP]", "the second operand: the run in question; STEP is N or A:B"};
static const cw_parameter top_parameter = {
    "top", "N", "the most operations, groups and ranks to list: 4 by default, and 0 for all"};

static const cw_column columns[] = {
    {"section", CW_VALUE_TEXT, "",
     "Verdict, Compared, Time, Operations, Groups, Links, Ranks or Changes"},
    {"name", CW_VALUE_TEXT, "", "what the row is about"},
    {"baseline_value", CW_VALUE_REAL, "", "its figure in the baseline"},
    {"value", CW_VALUE_REAL, "", "its figure in the job"},
    {"diff_value", CW_VALUE_REAL, "", "the job's minus the baseline's"},
    {"diff_percent", CW_VALUE_REAL, "%", "that over the baseline's"},
    {"unit", CW_VALUE_TEXT, "", "of the figures: ms, MB, GB/s or ops"},
    {"per", CW_VALUE_TEXT, "", "what they are a mean over, such as rank and step"},
    {"text", CW_VALUE_TEXT, "", "words, which may change between releases"},
    {"rank", CW_VALUE_INT, "", "the rank that it is about, if one"},
    {"op", CW_VALUE_TEXT, "", "this and the next nine are for Operations and Groups: the type"},
    {"role", CW_VALUE_TEXT, "", "the role of its groups"},
    {"group", CW_VALUE_TEXT, "", "its group in the job"},
    {"baseline_group", CW_VALUE_TEXT, "", "the group paired with that"},
    {"count", CW_VALUE_REAL, "", "calls in the job"},
    {"baseline_count", CW_VALUE_REAL, "", "calls in the baseline"},
    {"size_mb", CW_VALUE_REAL, "MB", "their size in the job"},
    {"baseline_size_mb", CW_VALUE_REAL, "MB", "their size in the baseline"},
    {"diff_transit_ms", CW_VALUE_REAL, "ms", "the change in their time moving data"},
    {"diff_wait_ms", CW_VALUE_REAL, "ms", "the change in their time waiting"},
    {"state", CW_VALUE_TEXT, "",
     "for Changes: the hosts, version, setting or algorithms of the job"},
    {"baseline_state", CW_VALUE_TEXT, "", "the same in the baseline"},
};

void cw_comparison_write(cw_comparison *comparison, cw_comparison_row row)
{
    static const cw_call_change no_calls = {.job = {0, 0, NAN, NAN, NAN, NAN, NAN, NAN},
                                            .baseline = {0, 0, NAN, NAN, NAN, NAN, NAN, NAN}};
    if (comparison->error)
        return;
    const cw_call_change *calls = row.calls ? row.calls : &no_calls;
    double baseline = row.unit ? row.baseline : NAN, value = row.unit ? row.value : NAN;
    comparison->error =
        CW_ROW(comparison->request, columns, cw_text(comparison->section), cw_text(row.name),
               cw_real(baseline), cw_real(value), cw_real(value - baseline),
               cw_real(100 * (value - baseline) / baseline), cw_text(row.unit),
               cw_text(row.unit ? comparison->per : NULL), cw_text(row.text),
               cw_int(row.rank ? *row.rank : CW_NULL), cw_text(calls->type), cw_text(calls->role),
               cw_text(calls->group), cw_text(calls->baseline_group), cw_real(calls->job.count),
               cw_real(calls->baseline.count), cw_real(calls->job.bytes / 1e6),
               cw_real(calls->baseline.bytes / 1e6),
               cw_real((calls->job.transit_ns - calls->baseline.transit_ns) / 1e6),
               cw_real((calls->job.wait_ns - calls->baseline.wait_ns) / 1e6), cw_text(row.state),
               cw_text(row.baseline_state));
}

static void begin_section(cw_comparison *c, const char *section, const char *per_step,
                          const char *otherwise)
{
    c->section = section;
    c->per = c->runs.by_step ? per_step : otherwise;
}

static void describe_side(cw_comparison *c, const char *name, const char *title, const cw_run *run)
{
    const cw_request *request = &run->side->request;
    const cw_pace *pace = &run->pace;
    const cw_attempt *attempts = request->attempts.list.items;
    cw_phrase attempt = request->attempts.list.count > 1
                            ? cw_phrase_of(", attempt %td", request->attempt - attempts + 1)
                            : (cw_phrase){""};
    double length_ns = cw_pace_mean(pace, CW_PACE_TIME) / run->scale;
    cw_phrase range =
        !c->runs.by_step ? isnan(length_ns) ? cw_phrase_of("no times") : cw_time_phrase(length_ns)
        : pace->first_step == pace->last_step
            ? cw_phrase_of("step %ld", (long)pace->first_step)
            : cw_phrase_of("steps %ld to %ld", (long)pace->first_step, (long)pace->last_step);
    int64_t ranks = cw_max((int64_t)pace->ranks.items.count, run->callers);
    char *text = cw_format("%s: %s%s, %s, %ld rank%s", title, run->side->job, attempt.text,
                           range.text, (long)ranks, ranks == 1 ? "" : "s");
    cw_comparison_write(c, (cw_comparison_row){name, text});
    free(text);
}

static void describe_sides(cw_comparison *c)
{
    describe_side(c, "baseline", "baseline (before)", &c->runs.baseline);
    describe_side(c, "job", "job (in question)", &c->runs.job);
    if (c->mixes_splits)
        cw_comparison_write(
            c, (cw_comparison_row){"no split", "Transit and wait are left out: one side's are "
                                               "inferred from durations, the other's are timed."});
    if (c->runs.by_step)
        return;
    cw_phrase scaled = c->runs.job.scale == 1
                           ? (cw_phrase){""}
                           : cw_phrase_of(", and the job's are multiplied by %.4g to stand for as "
                                          "many operations per rank as the baseline has",
                                          c->runs.job.scale);
    cw_comparison_write(
        c, (cw_comparison_row){"no steps", cw_phrase_of("Without steps on both sides, figures are "
                                                        "totals%s.",
                                                        scaled.text)
                                               .text});
}

/* Nanoseconds as milliseconds, or bytes as megabytes. */
static void write_millions(cw_comparison *c, const char *name, const char *unit, double baseline,
                           double job)
{
    if (!isnan(baseline) || !isnan(job))
        cw_comparison_write(c, (cw_comparison_row){name, NULL, unit, baseline / 1e6, job / 1e6});
}

static void write_mean(cw_comparison *c, const char *name, cw_pace_figure figure)
{
    write_millions(c, name, figure == CW_PACE_BYTES ? "MB" : "ms",
                   cw_pace_mean(&c->runs.baseline.pace, figure),
                   cw_pace_mean(&c->runs.job.pace, figure));
}

static void write_times(cw_comparison *c)
{
    const cw_pace *baseline = &c->runs.baseline.pace, *job = &c->runs.job.pace;
    write_mean(c, c->runs.by_step ? "step" : "total", CW_PACE_TIME);
    cw_step_spread before = cw_pace_spread(baseline), after = cw_pace_spread(job);
    if (before.count > 2 || after.count > 2)
        write_millions(c, "median step", "ms", before.median_ns, after.median_ns);
    if (c->splits_compute && !(job->basis & CW_INFERRED)) {
        write_mean(c, "computing", CW_PACE_COMPUTING);
        write_mean(c, "free", CW_PACE_FREE);
    } else {
        write_millions(c, "outside communication", "ms",
                       cw_pace_mean(baseline, CW_PACE_TIME) -
                           cw_pace_mean(baseline, c->communication),
                       cw_pace_mean(job, CW_PACE_TIME) - cw_pace_mean(job, c->communication));
    }
    if (c->communication == CW_PACE_EXPOSED)
        write_mean(c, "exposed communication", CW_PACE_EXPOSED);
    write_mean(c, "all communication", CW_PACE_COMMUNICATION);
    if (!c->mixes_splits) {
        write_mean(c, "transit", CW_PACE_TRANSIT);
        write_mean(c, "wait", CW_PACE_WAIT);
    }
    double ops[] = {cw_pace_mean(baseline, CW_PACE_OPS), cw_pace_mean(job, CW_PACE_OPS)};
    if (!isnan(ops[0]) || !isnan(ops[1]))
        cw_comparison_write(c, (cw_comparison_row){"operations", NULL, "ops", ops[0], ops[1]});
    write_mean(c, "size", CW_PACE_BYTES);
}

static bool has_changed(double before, double after)
{
    return fabs(after - before) > CW_SAME_SHARE * before;
}

static cw_phrase remarks_on(const cw_call_change *calls)
{
    const cw_call_figures *before = &calls->baseline, *after = &calls->job;
    if (!before->count || !after->count)
        return cw_phrase_of("only in the %s", after->count ? "job" : "baseline");
    cw_phrase text = {""};
    if (has_changed(before->elapsed_ns, after->elapsed_ns))
        text = cw_split_change_phrase(calls);
    if (has_changed(before->count, after->count))
        text = cw_phrase_of("%s%scalls %.4g -> %.4g", text.text, *text.text ? "; " : "",
                            before->count, after->count);
    if (has_changed(before->bytes, after->bytes))
        text = cw_phrase_of("%s%ssize %s -> %s", text.text, *text.text ? "; " : "",
                            cw_size_phrase(before->bytes).text, cw_size_phrase(after->bytes).text);
    return text;
}

static size_t listed_of(const cw_comparison *c, const cw_array *list)
{
    return c->top ? (size_t)cw_min(c->top, (int64_t)list->count) : list->count;
}

static void write_calls(cw_comparison *c, const cw_array *list)
{
    for (size_t i = 0; i < listed_of(c, list); i++) {
        const cw_call_change *calls = CW_AT(list, cw_call_change, i);
        cw_phrase remarks = remarks_on(calls);
        cw_comparison_write(c, (cw_comparison_row){cw_calls_phrase(calls).text,
                                                   *remarks.text ? remarks.text : NULL, "ms",
                                                   calls->baseline.elapsed_ns / 1e6,
                                                   calls->job.elapsed_ns / 1e6, .calls = calls});
    }
}

static double bandwidth_of(const cw_run *run, const char *link)
{
    const cw_link_figures *figures = cw_map_find(&run->links, &(cw_symbol){cw_symbol_of(link)});
    return figures ? figures->bytes / figures->time_ns : NAN;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void write_links(cw_comparison *c)
{
    const cw_run *baseline = &c->runs.baseline, *job = &c->runs.job;
    cw_array names = {0};
    CW_EACH (const cw_link_figures, link, &job->links.items)
        *CW_PUSH(&names, const char *) = cw_symbols_text(&job->symbols, link->link);
    CW_EACH (const cw_link_figures, link, &baseline->links.items) {
        if (!cw_map_find(&job->links, link))
            *CW_PUSH(&names, const char *) = cw_symbols_text(&baseline->symbols, link->link);
    }
    cw_array_sort(&names, sizeof(const char *), by_text);
    CW_EACH (const char *, name, &names)
        cw_comparison_write(c,
                            (cw_comparison_row){*name, NULL, "GB/s", bandwidth_of(baseline, *name),
                                                bandwidth_of(job, *name)});
    cw_array_free(&names);
}

static void write_ranks(cw_comparison *c)
{
    const cw_request *job = &c->sides.job.request;
    for (size_t i = 0; i < listed_of(c, &c->ranks); i++) {
        const cw_rank_change *rank = CW_AT(&c->ranks, cw_rank_change, i);
        if (c->top && !has_changed(rank->baseline_ns, rank->job_ns))
            continue;
        cw_phrase name = cw_phrase_of("rank %ld", (long)rank->rank);
        cw_symbol host = cw_catalog_process(&job->data.catalog, rank->rank).host;
        if (host != CW_NULL)
            name = cw_phrase_of("%s on %s", name.text, cw_request_text(job, host).text);
        cw_phrase computing =
            cw_phrase_of("computing %s", cw_time_change_phrase(rank->computing_change_ns).text);
        cw_comparison_write(
            c,
            (cw_comparison_row){name.text, isnan(rank->computing_change_ns) ? NULL : computing.text,
                                "ms", rank->baseline_ns / 1e6, rank->job_ns / 1e6, &rank->rank});
    }
}

static cw_error *write_sections(cw_comparison *c)
{
    begin_section(c, "Verdict", "rank and step", "rank");
    cw_comparison_write_verdict(c);
    begin_section(c, "Compared", NULL, NULL);
    describe_sides(c);
    begin_section(c, "Time", "rank and step", "rank");
    write_times(c);
    begin_section(c, "Operations", "rank and step", "rank");
    write_calls(c, &c->by_role);
    begin_section(c, "Groups", "member and step", "member");
    write_calls(c, &c->by_group);
    begin_section(c, "Links", NULL, NULL);
    write_links(c);
    begin_section(c, "Ranks", "step", NULL);
    write_ranks(c);
    begin_section(c, "Changes", NULL, NULL);
    cw_comparison_write_setup(c);
    return c->error;
}

static cw_error *compare_sides(cw_comparison *c)
{
    CW_TRY(cw_sides_open(&c->sides, c->request, (const char *const[]){NULL}));
    CW_TRY(cw_integer_argument(c->request->query, top_parameter.name, &c->top));
    if (c->top < 0)
        return cw_error_new(CW_USAGE, "top must be 0 or more, not %ld", (long)c->top);
    CW_TRY(cw_runs_measure(&c->runs, &c->sides));
    cw_comparison_list_changes(c);
    CW_TRY(write_sections(c));
    return cw_sides_note_gaps(&c->sides);
}

static cw_error *write_comparison(cw_request *request)
{
    if (!cw_query_argument(request->query, cw_baseline_parameter.name))
        return cw_error_new(CW_USAGE, "name a baseline; the view 'jobs' lists the jobs");
    cw_comparison c = {.request = request, .top = DEFAULT_TOP};
    cw_error *error = compare_sides(&c);
    cw_array_free(&c.by_role);
    cw_array_free(&c.by_group);
    cw_array_free(&c.ranks);
    cw_runs_free(&c.runs);
    cw_sides_close(&c.sides);
    return error;
}

const cw_view cw_compare_view = {
    .name = "compare",
    .summary = "why a job is slower or faster than a baseline, on one screen",
    .example = "commwatch compare llama-last-week llama\n"
               "commwatch compare llama:100:199 llama:900:999\n"
               "commwatch compare llama llama --baseline-attempt 1\n"
               "commwatch compare llama llama --baseline-since 8d --baseline-until 7d --since 1h",
    .layout = CW_LAYOUT_COMPARISON,
    .opens_two_jobs = true,
    CW_PARAMETERS(&job_parameter, CW_FILTERS, CW_BASELINE_PARAMETERS, &top_parameter),
    CW_COLUMNS(columns),
    .run = write_comparison,
};
