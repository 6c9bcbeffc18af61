/* The first section of `report`. Whatever the detectors have found, or cleared, stands. */
#include "aggregator/data/status.h"
#include "aggregator/views/counters/findings.h"
#include "aggregator/views/report/report.h"

static void name_deaths(cw_report *report)
{
    enum {
        MOST_LISTED = 8
    };
    cw_map statuses;
    cw_error *error =
        cw_status_of_ranks(&report->prose.request->data, report->prose.request->now_ns, &statuses);
    cw_map_sort(&statuses);
    size_t died = 0;
    cw_phrase ranks = {""};
    CW_EACH (const cw_rank_status, status, &statuses.items) {
        if (status->state == CW_STATE_DIED && died++ < MOST_LISTED)
            ranks = cw_phrase_of("%s%s%ld", ranks.text, died > 1 ? ", " : "", (long)status->rank);
    }
    cw_prose_fail(&report->prose, error);
    if (died > MOST_LISTED || (died > 1 && died == statuses.items.count))
        cw_prose_line(&report->prose, CW_NO_VALUE,
                      "The job failed: %zu of its ranks ended without finishing.", died);
    else if (died)
        cw_prose_line(&report->prose, CW_NO_VALUE,
                      "The job failed: rank%s %s ended without finishing.", died > 1 ? "s" : "",
                      ranks.text);
    cw_map_free(&statuses);
}

/* A stall shows long before it becomes an incident, and "no incident" must not hide it. */
static void name_stall(cw_report *report)
{
    cw_request *request = report->prose.request;
    cw_attempt_status status = {.stalled_ns = CW_NULL};
    cw_stall_note note; /* It is far quicker to read. */
    cw_error *error = cw_status_read_stall(request->reader, request->attempt->id, &note);
    if (!error && note.stalled_ns != CW_NULL)
        error = cw_status_of_attempt(&request->data, request->attempt, request->now_ns, &status);
    if (!error && status.stalled_ns != CW_NULL)
        cw_prose_line(
            &report->prose, CW_NO_VALUE,
            "The job is stalled: nothing has moved for %s. That is no incident yet, since "
            "a checkpoint looks the same.",
            cw_time_phrase((double)status.stalled_ns).text);
    cw_prose_fail(&report->prose, error);
}

static cw_error *name_finding(void *prose, cw_advice advice)
{
    if (advice.status == CW_ADVICE_FOUND) {
        const cw_rank_cost *worst = advice.finding->ranks.items.items;
        cw_prose_line(prose, cw_int(worst->rank), "%s", advice.evidence);
    }
    cw_advice_free(&advice);
    return NULL;
}

void cw_report_verdict(cw_report *report)
{
    report->prose.section = "Verdict";
    if (!report->explains_stall)
        name_stall(report);
    if (report->all_incidents)
        cw_report_name_incidents(report);
    if (!report->explains_deaths)
        name_deaths(report);
    cw_prose_fail(&report->prose,
                  cw_advise_on_counters(report->prose.request, name_finding, &report->prose));
    if (report->all_incidents) {
        cw_report_detail_incidents(report);
        return;
    }
    if (cw_report_is_judged(report))
        cw_prose_line(&report->prose, CW_NO_VALUE, "No incident in the %ld steps of this attempt.",
                      (long)report->steps_judged);
    cw_report_card_hints(report);
}
