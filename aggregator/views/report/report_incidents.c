/* The part of `report` that tells of incidents. */
#include <stdlib.h>

#include "aggregator/views/counters/quotes.h"
#include "aggregator/views/incidents/selection.h"
#include "aggregator/views/incidents/words.h"
#include "aggregator/views/report/report.h"
#include "common/plural.h"

enum {
    MOST_NAMED = 5,
    MOST_DETAILED = 3,
};

/* Open ones first, then what stopped the job, then the costliest. */
static int by_weight(const void *left, const void *right)
{
    const cw_listed_incident *a = left, *b = right;
    const cw_incident_facts *x = &a->incident.facts, *y = &b->incident.facts;
    const int orders[] = {
        (b->closure == CW_STILL_OPEN) - (a->closure == CW_STILL_OPEN),
        cw_incident_kind_stops(y->kind) - cw_incident_kind_stops(x->kind),
        cw_compare(y->recoverable_ns, x->recoverable_ns),
        cw_compare(x->kind, y->kind),
        cw_compare(x->opened_ns, y->opened_ns),
        cw_compare(x->id, y->id),
    };
    return cw_first_order(orders, CW_COUNT(orders));
}

cw_error *cw_report_load_incidents(cw_report *report)
{
    cw_request *request = report->prose.request;
    cw_selection selection;
    CW_TRY(cw_read_selection(request, &selection));
    selection.catalog = &request->data.catalog;
    CW_TRY(cw_list_incidents(request, request->attempt, &report->incidents));
    report->all_incidents = report->incidents.count;
    CW_EACH (const cw_listed_incident, listed, &report->incidents) {
        int64_t kind = listed->incident.facts.kind;
        report->explains_deaths |= kind == CW_DEAD_RANK;
        report->explains_stall |=
            cw_incident_kind_stops(kind) && listed->closure != CW_CLOSED_BY_DETECTOR;
    }
    cw_listing_narrow(&report->incidents, &selection);
    cw_array_sort(&report->incidents, sizeof(cw_listed_incident), by_weight);
    for (size_t i = 0; i < report->incidents.count && i < MOST_DETAILED; i++)
        CW_TRY(cw_quote_counters(request, CW_AT(&report->incidents, cw_listed_incident, i)));
    return NULL;
}

static void name_incident(cw_report *report, const cw_listed_incident *listed)
{
    static const char *const states[] = {[CW_STILL_OPEN] = "Open",
                                         [CW_CLOSED_BY_DETECTOR] = "Over",
                                         [CW_CLOSED_BY_JOB_END] = "Until the job ended",
                                         [CW_CLOSED_BY_RESTART] = "Until this attempt ended"};
    const cw_incident *incident = &listed->incident;
    int64_t asked = report->prose.request->filter.rank;
    int64_t culprit =
        incident->culprits.count == 1 ? CW_AT(&incident->culprits, cw_culprit, 0)->rank : CW_NULL;
    char *summary = cw_describe_summary(listed);
    cw_prose_line(&report->prose, cw_int(culprit), "%s: %s%s", states[listed->closure], summary,
                  cw_ranges_contain(&incident->victims, asked)
                      ? cw_phrase_of(" Rank %ld is kept waiting by it.", (long)asked).text
                      : "");
    free(summary);
}

void cw_report_name_incidents(cw_report *report)
{
    size_t count = report->incidents.count, hidden = report->all_incidents - count;
    for (size_t i = 0; i < count && i < MOST_NAMED; i++)
        name_incident(report, CW_AT(&report->incidents, cw_listed_incident, i));
    if (count > MOST_NAMED)
        cw_prose_line(&report->prose, CW_NO_VALUE, "More incidents: %zu; 'incidents' lists them.",
                      count - MOST_NAMED);
    if (!count)
        cw_prose_line(&report->prose, CW_NO_VALUE,
                      "No incident matches the filters, but the attempt has %zu; 'incidents' lists "
                      "%s.",
                      hidden, hidden == 1 ? "it" : "them");
}

void cw_report_detail_incidents(cw_report *report)
{
    cw_prose *prose = &report->prose;
    for (size_t i = 0; i < report->incidents.count && i < MOST_DETAILED; i++) {
        const cw_listed_incident *listed = CW_AT(&report->incidents, cw_listed_incident, i);
        cw_phrase heading = cw_incident_heading(&listed->incident.facts);
        const char *next_step = cw_listed_text(listed, listed->incident.facts.next_step);
        prose->section = heading.text;
        cw_prose_incident(prose, listed);
        if (next_step)
            cw_prose_line(prose, CW_NO_VALUE, "Next step: %s", next_step);
        prose->section = NULL;
    }
}
