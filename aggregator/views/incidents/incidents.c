/* The view `incidents`. */
#include <string.h>

#include "aggregator/views/filters.h"
#include "aggregator/views/incidents/row.h"
#include "aggregator/views/incidents/selection.h"
#include "proto/op_types.h"

static const cw_parameter job_parameter = {"job", "NAME", "one job; by default all of them"};
static const cw_parameter attempt_parameter = {
    "attempt", "N|all", "counted from 1; by default a JOB's latest, and without one all"};
static const cw_parameter id_parameter = {"id", "ID", "one incident, of any attempt"};
static const cw_parameter state_parameter = {"state", "open|closed", "only those in this state"};
static const cw_parameter host_parameter = {"host", "HOST",
                                            "those that blame it, or a link that ends there"};
static const cw_parameter rank_parameter = {"rank", "R",
                                            "those that blame it, or a link that ends there"};
static const cw_parameter group_parameter = {"group", "ID",
                                             "those that name it, or whose chain passes it"};
static const cw_parameter op_parameter = {"op", "TYPE", "likewise for a type of operation"};
static const cw_parameter step_parameter = {"step", "N|A:B", "those that lasted into these steps"};
static const cw_parameter since_parameter = {
    "since", "TIME", "those not closed by then: 10m (ago), 2026-03-01T14:00Z, or nanoseconds"};
static const cw_parameter until_parameter = {"until", "TIME", "those that began before then"};

/* With no catalog to look them up in, a group and an operation are taken as they are written. */
static cw_error *read_plain_filters(cw_request *request)
{
    const char *op = cw_query_argument(request->query, "op");
    request->filter.group = cw_symbol_of(cw_query_argument(request->query, "group"));
    request->filter.type = op ? cw_symbol_of(cw_op_type_spelling(op)) : CW_NULL;
    return cw_read_period_and_rank(request);
}

/* Leaves request->attempt NULL if the query covers every attempt that was loaded. */
static cw_error *read_scope(cw_request *request)
{
    const char *job = cw_query_argument(request->query, "job");
    const char *attempt = cw_query_argument(request->query, "attempt");
    bool covers_all =
        attempt ? strcmp(attempt, "all") == 0 : !job || cw_query_argument(request->query, "id");
    if (!covers_all && !job)
        return cw_error_new(CW_USAGE, "attempts are counted within a job, so name one");
    if (!covers_all) {
        CW_TRY(cw_request_open_job(request));
        return cw_read_filters(request);
    }
    CW_TRY(job ? cw_request_load_job(request)
               : cw_attempts_load(request->reader, CW_NULL, &request->attempts));
    return read_plain_filters(request);
}

static cw_error *write_incident(cw_request *request, const cw_listed_incident *listed)
{
    cw_incident_row row;
    cw_incident_row_init(&row, listed);
    for (size_t i = 0; i < CW_INCIDENT_COLUMNS; i++)
        row.cells[i].key = NULL;
    cw_error *error = request->sink->row(request->sink, row.cells);
    cw_incident_row_free(&row);
    return error;
}

static cw_error *write_listing(cw_request *request, const cw_array *listing)
{
    size_t earlier = 0;
    CW_EACH (const cw_listed_incident, listed, listing) {
        if (!request->attempt || listed->attempt == request->attempt)
            CW_TRY(write_incident(request, listed));
        else
            earlier++;
    }
    if (!earlier || cw_query_argument(request->query, "attempt"))
        return NULL;
    return cw_request_note(request, "earlier attempts have %zu incident%s; --attempt all lists %s",
                           earlier, earlier == 1 ? "" : "s", earlier == 1 ? "it" : "them");
}

static cw_error *list_incidents(cw_request *request)
{
    cw_selection selection;
    CW_TRY(read_scope(request));
    CW_TRY(cw_read_selection(request, &selection));
    cw_array listing = {0};
    cw_error *error = cw_list_incidents(request, NULL, &listing);
    if (!error) {
        cw_listing_narrow(&listing, &selection);
        error = write_listing(request, &listing);
    }
    cw_listing_free(&listing);
    return error || !request->attempt ? error : cw_request_note_gaps(request);
}

const cw_view cw_incidents_view = {
    .name = "incidents",
    .summary = "what slowed or stopped a job, and who is to blame",
    .example = "commwatch incidents --state open",
    .layout = CW_LAYOUT_INCIDENTS,
    .awaits_detectors = true,
    CW_PARAMETERS(&job_parameter, &state_parameter, &cw_kind_parameter, &id_parameter,
                  &host_parameter, &rank_parameter, &group_parameter, &op_parameter,
                  &step_parameter, &since_parameter, &until_parameter, &attempt_parameter),
    CW_COLUMNS(cw_incident_columns),
    .run = list_incidents,
};
