#include "aggregator/metrics/scrape.h"

#include "aggregator/data/lately.h"
#include "aggregator/views/incidents/listing.h"
#include "common/log.h"

enum {
    MOST_JOBS = 500,
    MOST_SEARCHED = 5000, /* For incidents: those heard of last. */
};

static const cw_metric_family
    omitted = {"commwatch_omitted", "Jobs, incidents, culprits or hosts that a bound leaves out."},
    active = {"commwatch_jobs", "Jobs that were heard of in the last 15 minutes."},
    unread = {"commwatch_scrape_errors", "Parts of the store that this scrape could not read."};

typedef struct {
    const cw_attempt *attempt;
    size_t open_incidents;
} job_line;

typedef struct {
    cw_array lines;     /* job_line */
    cw_array incidents; /* cw_listed_incident: the open ones of all jobs. */
    size_t unsearched;
    int64_t errors;
} survey;

/* The same damage fails every scrape, so it is logged at doubling intervals. */
static void note_failure(survey *s, cw_error *error)
{
    static _Atomic uint64_t failures;
    if (!error)
        return;
    s->errors++;
    if (__builtin_popcountll(++failures) == 1)
        cw_log(CW_LOG_WARNING, "the metrics are incomplete: %s", error->message);
    cw_error_free(error);
}

void cw_expose_omitted(cw_exposition *exposition, const char *what, size_t count)
{
    CW_EXPOSE(exposition, &omitted, cw_int((int64_t)count), cw_keyed("what", cw_text(what)));
}

/* Job by job, since loading into a shared list would sort all of it each time. */
static cw_error *add_attempts(cw_request *request, cw_symbol job)
{
    cw_attempts own = {0};
    cw_error *error = cw_attempts_load(request->reader, job, &own);
    CW_EACH (const cw_attempt, attempt, &own.list)
        *CW_PUSH(&request->attempts.list, cw_attempt) = *attempt;
    cw_symbols_copy(&request->attempts.symbols, &own.symbols, job);
    cw_attempts_free(&own);
    return error;
}

static int by_recency(const void *left, const void *right)
{
    const cw_heard_job *a = left, *b = right;
    return cw_compare(b->heard_ns, a->heard_ns);
}

static void load_attempts(cw_request *request, survey *s)
{
    cw_array jobs = {0};
    cw_lately *lately = &request->counters->lately;
    note_failure(s, cw_lately_list(lately, request->reader, request->now_ns, &jobs));
    cw_array_sort(&jobs, sizeof(cw_heard_job), by_recency);
    s->unsearched = jobs.count > MOST_SEARCHED ? jobs.count - MOST_SEARCHED : 0;
    for (size_t i = 0; i < jobs.count - s->unsearched; i++)
        note_failure(s, add_attempts(request, CW_AT(&jobs, cw_heard_job, i)->job));
    cw_array_free(&jobs);
}

static cw_error *add_line(cw_request *request, const cw_attempt *attempt, survey *s)
{
    cw_array listing = {0};
    cw_error *error = cw_list_incidents(request, attempt, &listing);
    size_t known = s->incidents.count;
    CW_EACH (cw_listed_incident, listed, &listing) {
        if (listed->closure == CW_STILL_OPEN)
            *CW_PUSH(&s->incidents, cw_listed_incident) = *listed;
        else
            cw_incident_free(&listed->incident);
    }
    cw_array_free(&listing);
    *CW_PUSH(&s->lines, job_line) = (job_line){attempt, s->incidents.count - known};
    return error;
}

/* By what does not change from scrape to scrape, so that a job's series have no gaps. */
static int by_importance(const void *left, const void *right)
{
    const job_line *a = left, *b = right;
    const int orders[] = {
        (b->open_incidents > 0) - (a->open_incidents > 0),
        cw_compare(b->attempt->world_size, a->attempt->world_size),
        cw_compare(b->attempt->id, a->attempt->id),
    };
    return cw_first_order(orders, CW_COUNT(orders));
}

static void expose_jobs(cw_request *request, survey *s, cw_exposition *exposition)
{
    load_attempts(request, s);
    const cw_array *attempts = &request->attempts.list;
    for (size_t i = 0; i < attempts->count; i++) {
        const cw_attempt *attempt = CW_AT(attempts, cw_attempt, i);
        if (i + 1 == attempts->count || attempt[1].job != attempt->job)
            note_failure(s, add_line(request, attempt, s));
    }
    cw_array_sort(&s->lines, sizeof(job_line), by_importance);
    size_t shown = s->lines.count < MOST_JOBS ? s->lines.count : MOST_JOBS;
    for (size_t i = 0; i < shown; i++) {
        const job_line *line = CW_AT(&s->lines, job_line, i);
        note_failure(s, cw_expose_job(request, line->attempt, line->open_incidents, exposition));
    }
    size_t count = s->lines.count + s->unsearched;
    cw_expose(exposition, &active, cw_int((int64_t)count));
    cw_expose_omitted(exposition, "jobs", count - shown);
}

void cw_scrape(cw_request *request, cw_exposition *exposition)
{
    survey s = {0};
    cw_expose_aggregator(request, exposition);
    expose_jobs(request, &s, exposition);
    cw_expose_incidents(&s.incidents, request->now_ns, exposition);
    note_failure(&s, cw_expose_agents(request, exposition));
    cw_expose(exposition, &unread, cw_int(s.errors));
    cw_listing_free(&s.incidents);
    cw_array_free(&s.lines);
}
