/* The view `top`. It is asked every second or two, so it reads only the latest of a job's data, and
 * of the jobs that are long over only the latest. */
#include <string.h>

#include "aggregator/data/recent.h"
#include "aggregator/data/status.h"
#include "aggregator/views/incidents/figures.h"
#include "aggregator/views/values.h"
#include "common/clock.h"
#include "common/plural.h"

#define QUIET_AFTER_NS (600 * CW_SECOND)

enum {
    MOST_QUIET_JOBS = 20,
    MOST_INCIDENTS = 10,
    INCIDENT_FIELDS = 7,
};

static const cw_parameter job_parameter = {"job", "NAME", "one job; by default all of them"};
static const cw_parameter all_parameter = {
    "all", NULL, "every job; by default only the latest 20 of those that are over"};

static const cw_column columns[] = {
    {"job", CW_VALUE_TEXT, "", "its name; the other columns are its latest attempt's"},
    {"state", CW_VALUE_TEXT, "", "running, stalled, finished, failed, silent or imported"},
    {"stalled_s", CW_VALUE_REAL, "s", "how long ranks have waited with nothing moving"},
    {"ranks", CW_VALUE_INT, "", "ranks that have reported"},
    {"step", CW_VALUE_INT, "", "the latest step"},
    {"step_time_ms", CW_VALUE_REAL, "ms", "the median of the last ten steps"},
    {"waiting_percent", CW_VALUE_REAL, "%",
     "the share of those steps, or of the last minute, that a rank waited for others"},
    {"dropped", CW_VALUE_INT, "", "records that were lost on the way"},
    {"open_incidents", CW_VALUE_INT, "", "how many incidents are open"},
    {"summary", CW_VALUE_TEXT, "", "the worst of them: who, and what", true},
    {"recoverable_percent", CW_VALUE_REAL, "%", "the share of step time that it costs", true},
    {"device_hours_lost", CW_VALUE_REAL, "", "what it has cost so far", true},
    {"incidents", CW_VALUE_LIST, "",
     "the worst ten: id, kind, summary, confidence, onset_at, recoverable_percent and "
     "device_hours_lost"},
};

typedef struct {
    const cw_attempt *attempt;
    int64_t active_ns; /* When it was last heard of, or else started. */
    cw_attempt_status status;
    cw_recent recent;
    int64_t ranks, dropped;
    cw_array incidents; /* cw_listed_incident: the open ones, the worst first. */
} job_line;

/* A job that stands still loses all its time. */
static double harm_of(const cw_listed_incident *listed)
{
    const cw_incident_facts *facts = &listed->incident.facts;
    return cw_incident_kind_stops(facts->kind) ? INFINITY : fmax(0, cw_recoverable_percent(facts));
}

static int descending(double a, double b)
{
    return (a < b) - (a > b);
}

static int by_harm(const void *left, const void *right)
{
    const cw_listed_incident *a = left, *b = right;
    int order = descending(harm_of(a), harm_of(b));
    return order ? order : cw_compare(a->incident.facts.id, b->incident.facts.id);
}

static bool is_in_state(const job_line *line, const char *state)
{
    return strcmp(line->status.state, state) == 0;
}

/* Trouble that goes on comes before trouble that is over, and that before jobs that are well. */
static int urgency_of(const job_line *line)
{
    bool runs = is_in_state(line, "running");
    if (is_in_state(line, "stalled") || (runs && line->incidents.count))
        return 3;
    if (line->incidents.count || line->status.stalled_ns != CW_NULL ||
        is_in_state(line, "failed") || is_in_state(line, "silent"))
        return 2;
    return runs;
}

static double job_harm(const job_line *line)
{
    if (line->status.stalled_ns != CW_NULL)
        return INFINITY;
    return line->incidents.count ? harm_of(line->incidents.items) : 0;
}

static int by_urgency(const void *left, const void *right)
{
    const job_line *a = left, *b = right;
    const int orders[] = {
        urgency_of(b) - urgency_of(a),
        descending(job_harm(a), job_harm(b)),
        cw_compare(b->attempt->started_ns, a->attempt->started_ns),
    };
    for (size_t i = 0; i < CW_COUNT(orders); i++) {
        if (orders[i])
            return orders[i];
    }
    return cw_compare(a->attempt->id, b->attempt->id);
}

static int by_activity(const void *left, const void *right)
{
    const job_line *a = left, *b = right;
    int order = cw_compare(b->active_ns, a->active_ns);
    return order ? order : cw_compare(b->attempt->id, a->attempt->id);
}

static cw_error *list_latest_attempts(cw_request *request, cw_array *lines)
{
    const cw_array *attempts = &request->attempts.list;
    for (size_t i = 0; i < attempts->count; i++) {
        const cw_attempt *attempt = CW_AT(attempts, cw_attempt, i);
        if (i + 1 < attempts->count && attempt[1].job == attempt->job)
            continue;
        int64_t heard_ns;
        CW_TRY(cw_recent_heard(request->reader, attempt->id, &heard_ns));
        *CW_PUSH(lines, job_line) = (job_line){attempt, cw_or(heard_ns, attempt->started_ns)};
    }
    return NULL;
}

/* Returns how many it left out. */
static size_t leave_out_old_jobs(cw_array *lines, int64_t now_ns)
{
    cw_array_sort(lines, sizeof(job_line), by_activity);
    size_t count = lines->count, quiet = 0;
    lines->count = 0;
    for (size_t i = 0; i < count; i++) {
        const job_line *line = CW_AT(lines, job_line, i);
        bool is_quiet = !line->attempt->is_live || line->active_ns < now_ns - QUIET_AFTER_NS;
        if (!is_quiet || ++quiet <= MOST_QUIET_JOBS)
            *CW_AT(lines, job_line, lines->count++) = *line;
    }
    return count - lines->count;
}

static cw_error *read_incidents(cw_request *request, job_line *line)
{
    cw_array *incidents = &line->incidents;
    CW_TRY(cw_list_incidents(request, line->attempt, incidents));
    while (incidents->count &&
           CW_AT(incidents, cw_listed_incident, incidents->count - 1)->closure != CW_STILL_OPEN)
        cw_incident_free(&CW_AT(incidents, cw_listed_incident, --incidents->count)->incident);
    cw_array_sort(incidents, sizeof(cw_listed_incident), by_harm);
    return NULL;
}

static cw_error *read_line(cw_request *request, job_line *line)
{
    cw_dataset data;
    cw_error *error = cw_dataset_open(&data, request->reader, line->attempt->id, request->counters);
    if (!error)
        error = cw_status_of_attempt(&data, line->attempt, request->now_ns, &line->status);
    if (!error)
        error = cw_recent_read(&data, request->query->wait_for_analysis, &line->recent);
    line->ranks = (int64_t)data.catalog.ranks.items.count;
    line->dropped = cw_catalog_dropped(&data.catalog, CW_NULL);
    cw_dataset_close(&data);
    return error ? error : read_incidents(request, line);
}

typedef struct {
    cw_phrase id;
    cw_value fields[INCIDENT_FIELDS];
} brief;

static cw_value describe(const cw_listed_incident *listed, brief *memory)
{
    const cw_incident_facts *facts = &listed->incident.facts;
    *memory = (brief){
        cw_incident_id_phrase(facts->id),
        {
            cw_keyed("id", cw_text(memory->id.text)),
            cw_keyed("kind", cw_text(cw_incident_kind_name(facts->kind))),
            cw_keyed("summary", cw_text(cw_listed_text(listed, facts->summary))),
            cw_keyed("confidence", cw_text(cw_confidence_word(facts->confidence))),
            cw_keyed("onset_at", cw_int(facts->onset_ns)),
            cw_keyed("recoverable_percent", cw_real(cw_recoverable_percent(facts))),
            cw_keyed("device_hours_lost", cw_real(cw_device_hours_lost(facts))),
        },
    };
    return cw_object(memory->fields, INCIDENT_FIELDS);
}

static cw_error *write_line(cw_request *request, const job_line *line)
{
    brief memory[MOST_INCIDENTS];
    cw_value briefs[MOST_INCIDENTS];
    size_t count = 0;
    for (; count < line->incidents.count && count < MOST_INCIDENTS; count++)
        briefs[count] =
            describe(CW_AT(&line->incidents, cw_listed_incident, count), &memory[count]);
    const cw_listed_incident *worst = count ? line->incidents.items : NULL;
    return CW_ROW(request, columns, cw_word(&request->attempts.symbols, line->attempt->job),
                  cw_text(line->status.state), cw_real(cw_double(line->status.stalled_ns) / 1e9),
                  cw_int(line->ranks), cw_int(line->recent.step),
                  cw_real(line->recent.step_ns / 1e6), cw_real(100 * line->recent.waiting_share),
                  cw_int(line->dropped), cw_int((int64_t)line->incidents.count),
                  cw_text(worst ? cw_listed_text(worst, worst->incident.facts.summary) : NULL),
                  cw_real(worst ? cw_recoverable_percent(&worst->incident.facts) : NAN),
                  cw_real(worst ? cw_device_hours_lost(&worst->incident.facts) : NAN),
                  cw_list(briefs, count));
}

static cw_error *write_lines(cw_request *request, cw_array *lines)
{
    bool all;
    CW_TRY(cw_request_switch(request, all_parameter.name, &all));
    CW_TRY(cw_query_argument(request->query, job_parameter.name)
               ? cw_request_load_job(request)
               : cw_attempts_load(request->reader, CW_NULL, &request->attempts));
    CW_TRY(list_latest_attempts(request, lines));
    size_t old = all ? 0 : leave_out_old_jobs(lines, request->now_ns);
    CW_EACH (job_line, line, lines)
        CW_TRY(read_line(request, line));
    cw_array_sort(lines, sizeof(job_line), by_urgency);
    CW_EACH (const job_line, line, lines)
        CW_TRY(write_line(request, line));
    return old ? cw_request_note(request, "--all adds %zu older job%s", old, cw_plural(old)) : NULL;
}

static cw_error *list_top(cw_request *request)
{
    cw_array lines = {0};
    cw_error *error = write_lines(request, &lines);
    CW_EACH (job_line, line, &lines)
        cw_listing_free(&line->incidents);
    cw_array_free(&lines);
    return error;
}

const cw_view cw_top_view = {
    .name = "top",
    .summary = "jobs and their open incidents, live, with the troubled ones first",
    .example = "commwatch top --server head:7460\n"
               "commwatch top llama --interval 1\n"
               "commwatch top --format json",
    .layout = CW_LAYOUT_BOARD,
    .is_glance = true,
    CW_PARAMETERS(&job_parameter, &all_parameter),
    CW_COLUMNS(columns),
    .run = list_top,
};
