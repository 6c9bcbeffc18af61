/* The view `incidents`. */
#include <string.h>

#include "aggregator/data/select.h"
#include "aggregator/views/counters/quotes.h"
#include "aggregator/views/filters.h"
#include "aggregator/views/incidents/pointers.h"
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

static const cw_parameter brief_parameter = {"brief", NULL,
                                             "a few columns, which are cheap to ask for often"};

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

/* Of those of cw_incident_columns, and in their order. */
static const cw_column brief_columns[] = {
    {"id", CW_VALUE_TEXT, "", "for --id and for the view 'evidence'"},
    {"job", CW_VALUE_TEXT, "", "the job that it was found in"},
    {"kind", CW_VALUE_TEXT, "", "such as slow_rank, slow_link, hang or stage_imbalance"},
    {"state", CW_VALUE_TEXT, "", "open or closed"},
    {"ranks", CW_VALUE_LIST, "", "the culprits, never their victims"},
    {"hosts", CW_VALUE_LIST, "", "the culprits' hosts"},
    {"links", CW_VALUE_LIST, "", "slow links, each as [src, dst]"},
    {"attempt", CW_VALUE_INT, "", "the job's attempt, from 1"},
};

static cw_error *write_incident(cw_request *request, cw_listed_incident listed, bool is_brief)
{
    if (is_brief)
        listed.incident.victims = listed.incident.chain = (cw_array){0};
    cw_incident_row row;
    cw_incident_row_init(&row, &listed);
    size_t count = 0;
    for (size_t i = 0; i < CW_INCIDENT_COLUMNS; i++) {
        if (!is_brief || (count < CW_COUNT(brief_columns) &&
                          strcmp(row.cells[i].key, brief_columns[count].name) == 0))
            row.cells[count++] = cw_keyed(NULL, row.cells[i]);
    }
    cw_error *error = request->sink->row(request->sink, row.cells);
    cw_incident_row_free(&row);
    return error;
}

/* "No incidents" must not pass for a verdict where the detectors have nothing to go by. */
static cw_error *note_unplaced(cw_request *request)
{
    cw_summary summary;
    cw_summary_init(&summary, CW_WANT_RANKS);
    cw_error *error = cw_select(&request->data, &cw_everything, &summary);
    bool is_placed = false;
    CW_EACH (const cw_activity, activity, &summary.ranks.items)
        is_placed |= activity->communication_ns != CW_NULL;
    cw_summary_free(&summary);
    if (error || is_placed)
        return error;
    return cw_request_note(request, "these operations have no start times, which it takes to find "
                                    "slowness (NCCL_INSPECTOR_DUMP_VERBOSE=1); 'report' and "
                                    "'slow-cards' go by their durations");
}

static cw_error *write_listing(cw_request *request, cw_array *listing)
{
    bool is_brief;
    CW_TRY(cw_request_switch(request, brief_parameter.name, &is_brief));
    CW_EACH (cw_listed_incident, listed, listing) {
        if (!is_brief)
            CW_TRY(cw_quote_counters(request, listed));
        CW_TRY(write_incident(request, *listed, is_brief));
    }
    if (!request->attempt)
        return NULL;
    if (!listing->count && request->attempt->kind == CW_ATTEMPT_INSPECTED)
        CW_TRY(note_unplaced(request));
    CW_TRY(cw_note_earlier_incidents(request));
    return cw_request_note_gaps(request);
}

static cw_error *list_incidents(cw_request *request)
{
    cw_selection selection;
    CW_TRY(read_scope(request));
    CW_TRY(cw_read_selection(request, &selection));
    cw_array listing = {0};
    cw_error *error = cw_list_incidents(request, request->attempt, &listing);
    if (!error) {
        cw_listing_narrow(&listing, &selection);
        error = write_listing(request, &listing);
    }
    cw_listing_free(&listing);
    return error;
}

static const cw_view brief_view = {
    .summary = "which incidents there are, and their states",
    CW_COLUMNS(brief_columns),
    .run = list_incidents,
};

const cw_view cw_incidents_view = {
    .name = "incidents",
    .summary = "what slowed or stopped a job, and who is to blame",
    .example = "commwatch incidents --state open\n"
               "commwatch incidents llama --id 3f9a61c07b\n"
               "commwatch incidents --follow --format json\n"
               "commwatch incidents llama --exit-code",
    .layout = CW_LAYOUT_INCIDENTS,
    .awaits_detectors = true,
    CW_PARAMETERS(&job_parameter, &state_parameter, &cw_kind_parameter, &id_parameter,
                  &host_parameter, &rank_parameter, &group_parameter, &op_parameter,
                  &step_parameter, &since_parameter, &until_parameter, &attempt_parameter,
                  &brief_parameter),
    CW_COLUMNS(cw_incident_columns),
    .run = list_incidents,
    CW_VARIANTS({&brief_parameter, NULL, &brief_view}),
};
