#include "aggregator/views/incidents/listing.h"

#include <string.h>

#include "aggregator/data/incidents.h"
#include "aggregator/data/status.h"

typedef struct {
    cw_closure closure; /* CW_STILL_OPEN while the attempt may go on. */
    int64_t end_ns;
} ending;

static const cw_attempt *next_of_job(const cw_attempts *attempts, const cw_attempt *attempt)
{
    bool is_last = attempt == CW_AT(&attempts->list, cw_attempt, attempts->list.count - 1);
    return is_last || attempt[1].job != attempt->job ? NULL : attempt + 1;
}

static cw_error *find_ending(cw_request *request, const cw_attempt *attempt, ending *end)
{
    *end = (ending){CW_STILL_OPEN, CW_NULL};
    if (next_of_job(&request->attempts, attempt))
        end->closure = CW_CLOSED_BY_RESTART;
    if (!attempt->is_live)
        return NULL;
    cw_dataset data;
    cw_attempt_status status;
    cw_error *error = cw_dataset_open_ranks(&data, request->reader, attempt->id, request->counters);
    if (!error)
        error = cw_status_of_attempt(&data, attempt, request->now_ns, &status);
    if (!error && status.has_ended) {
        end->end_ns = status.ended_ns;
        if (end->closure == CW_STILL_OPEN)
            end->closure = CW_CLOSED_BY_JOB_END;
    }
    cw_dataset_close(&data);
    return error;
}

/* What stopped a job is not over because the job has ended, but only when it runs again. */
static cw_closure close_at(const ending *end, cw_incident_facts *facts)
{
    if (facts->closed_ns != CW_NULL)
        return CW_CLOSED_BY_DETECTOR;
    if (end->closure == CW_STILL_OPEN ||
        (end->closure == CW_CLOSED_BY_JOB_END && cw_incident_kind_stops(facts->kind)))
        return CW_STILL_OPEN;
    facts->closed_ns = cw_max(end->end_ns, cw_max(facts->seen_ns, facts->opened_ns));
    facts->closed_step = cw_max(facts->seen_step, facts->opened_step);
    return end->closure;
}

static bool any_is_open(const cw_array *incidents)
{
    CW_EACH (const cw_incident, incident, incidents) {
        if (incident->facts.closed_ns == CW_NULL)
            return true;
    }
    return false;
}

static cw_error *add_attempt(cw_request *request, const cw_attempt *attempt, cw_array *listing)
{
    cw_array stored = {0};
    ending end = {CW_STILL_OPEN, CW_NULL};
    cw_error *error = cw_incidents_load(request->reader, attempt->id, &stored);
    if (!error && any_is_open(&stored))
        error = find_ending(request, attempt, &end);
    const char *job = cw_symbols_text(&request->attempts.symbols, attempt->job);
    int64_t number = stored.count ? cw_attempt_number(&request->attempts, attempt) : CW_NULL;
    CW_EACH (cw_incident, incident, &stored) {
        cw_closure closure = close_at(&end, &incident->facts);
        *CW_PUSH(listing, cw_listed_incident) =
            (cw_listed_incident){*incident, closure, job, attempt, number};
    }
    cw_array_free(&stored);
    return error;
}

static int64_t first_culprit(const cw_incident *incident)
{
    return incident->culprits.count ? CW_AT(&incident->culprits, cw_culprit, 0)->rank : CW_NULL;
}

static int by_urgency(const void *left, const void *right)
{
    const cw_listed_incident *a = left, *b = right;
    const int orders[] = {
        (b->closure == CW_STILL_OPEN) - (a->closure == CW_STILL_OPEN),
        cw_compare(b->incident.facts.opened_ns, a->incident.facts.opened_ns),
        strverscmp(a->job, b->job),
        cw_compare(b->attempt_number, a->attempt_number),
        cw_compare(a->incident.facts.kind, b->incident.facts.kind),
        cw_compare(first_culprit(&a->incident), first_culprit(&b->incident)),
        cw_compare(a->incident.facts.id, b->incident.facts.id),
    };
    return cw_first_order(orders, CW_COUNT(orders));
}

cw_error *cw_list_incidents(cw_request *request, const cw_attempt *attempt, cw_array *listing)
{
    const cw_attempt *first = attempt ? attempt : request->attempts.list.items;
    for (size_t i = 0; i < (attempt ? 1 : request->attempts.list.count); i++)
        CW_TRY(add_attempt(request, first + i, listing));
    cw_array_sort(listing, sizeof(cw_listed_incident), by_urgency);
    return NULL;
}

void cw_listing_free(cw_array *listing)
{
    CW_EACH (cw_listed_incident, listed, listing)
        cw_incident_free(&listed->incident);
    cw_array_free(listing);
}

int64_t cw_attempt_number(const cw_attempts *attempts, const cw_attempt *attempt)
{
    const cw_attempt *first = attempt;
    while (first != attempts->list.items && first[-1].job == attempt->job)
        first--;
    return attempt - first + 1;
}
