#include "aggregator/views/compare/sides.h"

#include <stdlib.h>
#include <string.h>

#include "aggregator/data/select.h"
#include "aggregator/views/narrow.h"

#define BASELINE "baseline"

const cw_parameter cw_baseline_parameter = {
    BASELINE, "JOB[:STEP]", "what to compare with; STEP is N or A:B, and by default as --step"};
const cw_parameter cw_baseline_step_parameter = {BASELINE "-step", "N|A:B|all",
                                                 "as --step, for the baseline"};
const cw_parameter cw_baseline_attempt_parameter = {BASELINE "-attempt", "N|latest",
                                                    "as --attempt, for the baseline"};
const cw_parameter cw_baseline_since_parameter = {BASELINE "-since", "TIME",
                                                  "as --since, for the baseline"};
const cw_parameter cw_baseline_until_parameter = {BASELINE "-until", "TIME",
                                                  "as --until, for the baseline"};

static cw_error *pass_note(cw_sink *sink, const char *text)
{
    cw_side *side = (cw_side *)sink;
    return side->label ? cw_request_note(side->answer, "%s: %s", side->label, text)
                       : cw_request_note(side->answer, "%s", text);
}

static cw_error *job_exists(cw_reader *reader, const char *job, bool *exists)
{
    cw_attempts attempts = {0};
    cw_error *error = cw_attempts_load(reader, cw_symbols_add(&attempts.symbols, job), &attempts);
    *exists = attempts.list.count > 0;
    cw_attempts_free(&attempts);
    return error;
}

/* A name may hold colons itself, so the longest one that is a job's wins. */
static cw_error *read_name(cw_side *side, const char *text)
{
    side->job = cw_strdup(text);
    for (int cuts = 0; cuts < 2; cuts++) {
        bool exists;
        CW_TRY(job_exists(side->answer->reader, side->job, &exists));
        char *colon = strrchr(side->job, ':');
        if (exists || !colon || colon[1 + strspn(colon + 1, "-0123456789")])
            break;
        *colon = '\0';
        side->own_steps = text + (colon + 1 - side->job);
    }
    return NULL;
}

static void add_argument(cw_side *side, const char *name, const char *value)
{
    if (value)
        *CW_PUSH(&side->arguments, cw_argument) = (cw_argument){name, value};
}

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

/* The baseline's own arguments lose their prefix, and replace the job's. Of two arguments with one
 * name, the later counts. */
static void gather_arguments(cw_side *side, const cw_side *job, const char *const *withheld)
{
    static const char *const read_later[] = {"job", BASELINE, "group", "op", NULL};
    static const char *const of_job_alone[] = {"attempt", "since", "until", NULL};
    const cw_query *query = side->answer->query;
    const char *steps = side == job ? NULL : cw_query_argument(query, BASELINE "-step");
    const char *attempt = cw_query_argument(query, cw_baseline_attempt_parameter.name);
    if (side != job && !attempt && cw_symbol_of(side->job) == cw_symbol_of(job->job))
        add_argument(side, "attempt", cw_query_argument(query, "attempt"));
    for (const cw_argument *a = query->arguments; a < query->arguments + query->argument_count;
         a++) {
        size_t prefix = strlen(BASELINE "-");
        if (steps && (strcmp(a->name, "step") == 0 || strcmp(a->name, BASELINE "-step") == 0))
            continue;
        if (strcmp(a->name, cw_baseline_attempt_parameter.name) == 0 &&
            strcmp(a->value, "latest") == 0)
            continue;
        if (strncmp(a->name, BASELINE "-", prefix) == 0)
            add_argument(side, a->name + prefix, side == job ? NULL : a->value);
        else if (!is_among(a->name, read_later) && !is_among(a->name, withheld) &&
                 (side == job || !is_among(a->name, of_job_alone)))
            add_argument(side, a->name, a->value);
    }
    add_argument(side, "job", side->job);
    if (steps)
        side->own_steps = strcmp(steps, "all") == 0 ? NULL : steps;
    add_argument(side, "step", side->own_steps);
    side->query = (cw_query){query->view, side->arguments.items, side->arguments.count, false};
}

static cw_error *describe_groups(cw_side *side)
{
    cw_summary summary;
    cw_summary_init(&summary, CW_WANT_OPS);
    cw_error *error = cw_select(&side->request.data, &cw_everything, &summary);
    cw_describe_groups(&side->request.data.catalog, &summary, &side->groups);
    cw_summary_free(&summary);
    return error;
}

static cw_error *open_side(cw_side *side, const cw_side *job, const char *const *withheld)
{
    const char *name = cw_query_argument(side->answer->query, side == job ? "job" : BASELINE);
    name = name ? name : job->job; /* Another attempt or time of the same job. */
    if (!name)
        return cw_error_new(CW_USAGE, "name a job; the view 'jobs' lists them");
    CW_TRY(read_name(side, name));
    gather_arguments(side, job, withheld);
    CW_TRY(cw_request_open_job(&side->request));
    CW_TRY(cw_read_filters(&side->request));
    return describe_groups(side);
}

static cw_error *narrow(cw_side *side, const char *name, const char *value)
{
    return cw_narrow_filter(&side->request, name, value, &side->request.filter);
}

/* The group is looked for in the job, and then in the baseline. */
static cw_error *read_group(cw_sides *sides, const char *name)
{
    cw_side *named = &sides->job, *other = &sides->baseline;
    cw_error *error = narrow(named, "group", name);
    if (error) {
        cw_error *second = narrow(other, "group", name);
        cw_error_free(second ? second : error);
        if (second)
            return error;
        named = &sides->baseline;
        other = &sides->job;
    }
    cw_symbol group = named->request.filter.group;
    other->request.filter.group = cw_partner_of(&named->groups, group);
    other->lacks_calls = other->request.filter.group == CW_NULL;
    const char *id = cw_request_text(&named->request, group).text;
    if (other->lacks_calls)
        return cw_request_note(named->answer,
                               "the %s has no group like %s; 'groups' with "
                               "--baseline shows the pairing",
                               other->label ? other->label : "job", id);
    const char *partner = cw_partner_id(sides, named, group);
    return strcmp(id, partner) == 0
               ? NULL
               : cw_request_note(named->answer, "group %s is paired with the baseline's %s",
                                 named->label ? partner : id, named->label ? id : partner);
}

/* One side may lack the operation. */
static cw_error *read_op(cw_sides *sides, const char *name)
{
    cw_error *of_job = narrow(&sides->job, "op", name);
    cw_error *of_baseline = narrow(&sides->baseline, "op", name);
    if (of_job && of_baseline) {
        cw_error_free(of_baseline);
        return of_job;
    }
    cw_error *error = of_job ? of_job : of_baseline;
    if (!error || error->code != CW_NOT_FOUND)
        return error;
    cw_side *lacking = of_job ? &sides->job : &sides->baseline;
    cw_error_free(error);
    lacking->lacks_calls = true;
    return cw_request_note(lacking->answer, "the %s has no operation '%s'",
                           lacking->label ? lacking->label : "job", name);
}

static void init_side(cw_side *side, cw_request *answer, const char *label)
{
    *side = (cw_side){.sink = {.note = pass_note}, .answer = answer, .label = label};
    side->request = (cw_request){.query = &side->query,
                                 .sink = &side->sink,
                                 .store = answer->store,
                                 .reader = answer->reader,
                                 .counters = answer->counters,
                                 .now_ns = answer->now_ns,
                                 .filter = cw_everything};
}

cw_error *cw_sides_open(cw_sides *sides, cw_request *answer, const char *const *withheld)
{
    init_side(&sides->job, answer, NULL);
    init_side(&sides->baseline, answer, BASELINE);
    CW_TRY(open_side(&sides->job, &sides->job, withheld));
    CW_TRY(cw_error_wrap(open_side(&sides->baseline, &sides->job, withheld), BASELINE));
    cw_pair_groups(&sides->job.groups, &sides->baseline.groups);
    const char *group = cw_query_argument(answer->query, "group");
    const char *op = cw_query_argument(answer->query, "op");
    if (group)
        CW_TRY(read_group(sides, group));
    return op ? read_op(sides, op) : NULL;
}

static void close_side(cw_side *side)
{
    cw_request_free(&side->request);
    cw_map_free(&side->groups);
    cw_array_free(&side->arguments);
    free(side->job);
}

void cw_sides_close(cw_sides *sides)
{
    close_side(&sides->job);
    close_side(&sides->baseline);
}

cw_error *cw_sides_note_gaps(cw_sides *sides)
{
    CW_TRY(cw_request_note_gaps(&sides->job.request));
    return cw_request_note_gaps(&sides->baseline.request);
}

const char *cw_partner_id(const cw_sides *sides, const cw_side *side, cw_symbol group)
{
    const cw_side *other = side == &sides->job ? &sides->baseline : &sides->job;
    return cw_request_text(&other->request, cw_partner_of(&side->groups, group)).text;
}
