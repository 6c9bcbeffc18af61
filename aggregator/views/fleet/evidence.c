/* The view `evidence`: its summary and its incidents. */
#include "aggregator/views/fleet/evidence.h"

#include <stdlib.h>

#include "aggregator/views/counters/quotes.h"
#include "aggregator/views/incidents/figures.h"
#include "aggregator/views/incidents/row.h"
#include "aggregator/views/incidents/words.h"
#include "aggregator/views/values.h"
#include "common/plural.h"
#include "common/version.h"

static const cw_parameter subject_parameter = {"subject", "ID|UUID|HOST[:INDEX]",
                                               "an incident, a device or a host; required"};

static const cw_column columns[] = {
    {"section", CW_VALUE_TEXT, "", "the heading; the first is Summary"},
    {"text", CW_VALUE_TEXT, "", "one paragraph, in words that may change between releases"},
    {"data", CW_VALUE_OBJECT, "", "its facts, for programs; an incident's are as in 'incidents'"},
};

static size_t count_blamed_hosts(const cw_case *found)
{
    cw_map hosts = CW_MAP(cw_symbol, 1);
    CW_EACH (const cw_exhibit, exhibit, &found->exhibits) {
        if (cw_blame_of(exhibit->listed.incident.facts.kind) != CW_BLAMES_HARDWARE)
            continue;
        CW_EACH (const cw_run, run, &found->runs) {
            if (run->attempt == exhibit->listed.attempt && run->place.host != CW_NULL)
                cw_map_insert(&hosts, &run->place.host, NULL);
        }
    }
    size_t count = hosts.items.count;
    cw_map_free(&hosts);
    return count;
}

/* What the pattern of the incidents adds to each of them. */
static void weigh_history(cw_evidence *evidence)
{
    const cw_case *found = &evidence->found;
    const cw_asset *asset = found->asset;
    size_t hosts = count_blamed_hosts(found);
    if (!found->is_of_host && asset->incidents && asset->host_side == asset->incidents)
        cw_prose_line(&evidence->prose, CW_NO_VALUE,
                      "Each time the whole host was slow, or the trouble lay in the process that "
                      "feeds the device. That points to the host and not to this device.");
    else if (hosts > 1)
        cw_prose_line(&evidence->prose, CW_NO_VALUE,
                      "It was blamed in %zu different hosts, so the trouble moved with it.", hosts);
    else if (asset->jobs_blamed == 1)
        cw_prose_line(&evidence->prose, CW_NO_VALUE,
                      "One job is not enough to rule out that job's own software or data.");
    if (asset->link_incidents)
        cw_prose_line(&evidence->prose, CW_NO_VALUE,
                      "It is an end of a slow link in %ld incident%s, counted apart: the fault may "
                      "lie at either end or between them.",
                      (long)asset->link_incidents, cw_plural(asset->link_incidents));
}

static void summarise_asset(cw_evidence *evidence)
{
    const cw_asset *asset = evidence->found.asset;
    bool is_host = evidence->found.is_of_host;
    cw_phrase name = is_host ? cw_phrase_of("%s", cw_evidence_text(evidence, asset->key.host))
                             : cw_device_name(&asset->place, &evidence->found.fleet.symbols);
    cw_value data = CW_DATA(cw_keyed(is_host ? "host" : "device", cw_text(name.text)),
                            cw_keyed("incidents", cw_int(asset->incidents)),
                            cw_keyed("jobs_blamed", cw_int(asset->jobs_blamed)),
                            cw_keyed("jobs", cw_int(asset->jobs)),
                            cw_keyed("device_hours_lost", cw_real(asset->hours)),
                            cw_keyed("link_incidents", cw_int(asset->link_incidents)));
    if (!asset->incidents)
        cw_prose_line(&evidence->prose, data, "No incident blames %s %s, which ran %ld job%s.",
                      is_host ? "host" : "device", name.text, (long)asset->jobs,
                      cw_plural(asset->jobs));
    else
        cw_prose_line(&evidence->prose, data, "%s %s is blamed in %ld incident%s, in %s.%s",
                      is_host ? "Host" : "Device", name.text, (long)asset->incidents,
                      cw_plural(asset->incidents), cw_blamed_jobs_phrase(asset).text,
                      isnan(asset->hours) ? ""
                                          : cw_phrase_of(" Its share of the cost is %s.",
                                                         cw_hours_phrase(asset->hours).text)
                                                .text);
    weigh_history(evidence);
}

static void summarise_incident(cw_evidence *evidence)
{
    static const char *const cautions[] = {
        [CW_BLAMES_NOTHING] = "It singles out no device or host, and is no ground for a return.",
        [CW_BLAMES_LINK] = "The fault may lie at either end of the link or between them.",
        [CW_BLAMES_PROGRAM] = "This is a fault of the program, and no ground for a return.",
    };
    const cw_listed_incident *listed = &CW_AT(&evidence->found.exhibits, cw_exhibit, 0)->listed;
    const cw_incident_facts *facts = &listed->incident.facts;
    cw_phrase id = cw_incident_id_phrase(facts->id);
    char *summary = cw_describe_summary(listed);
    cw_prose_line(&evidence->prose, CW_DATA(cw_keyed("incident", cw_text(id.text))),
                  "Incident %s, in job %s: %s", id.text, listed->job, summary);
    free(summary);
    if (cautions[cw_blame_of(facts->kind)])
        cw_prose_line(&evidence->prose, CW_NO_VALUE, "%s", cautions[cw_blame_of(facts->kind)]);
}

static void introduce(cw_evidence *evidence)
{
    cw_prose *prose = &evidence->prose;
    int64_t now_ns = prose->request->now_ns;
    prose->section = "About this report";
    cw_prose_line(
        prose,
        CW_DATA(cw_keyed("version", cw_text(CW_VERSION)), cw_keyed("written_at", cw_int(now_ns))),
        "Written at %s by commwatch %s, a monitor that times the communication of distributed "
        "jobs while they run.",
        cw_moment_phrase(now_ns).text, CW_VERSION);
    cw_prose_line(prose, CW_NO_VALUE,
                  "A job runs as many processes, called ranks, as a rule one on each device. They "
                  "repeat the same work in steps and exchange data in each, so one that is slow or "
                  "stuck holds up all the others. An attempt is one launch of a job. A device-hour "
                  "is an hour of one device's time.");
}

static void write_exhibit(cw_evidence *evidence, cw_exhibit *exhibit)
{
    cw_prose_fail(&evidence->prose, cw_quote_counters(evidence->prose.request, &exhibit->listed));
    const cw_listed_incident *listed = &exhibit->listed;
    const cw_incident_facts *facts = &listed->incident.facts;
    cw_prose *prose = &evidence->prose;
    cw_phrase heading = cw_incident_heading(facts);
    cw_incident_row row;
    cw_incident_row_init(&row, listed);
    char *summary = cw_describe_summary(listed);
    prose->section = heading.text;
    cw_prose_line(prose, cw_object(row.cells, CW_INCIDENT_COLUMNS), "Job %s, attempt %ld: %s",
                  listed->job, (long)listed->attempt_number, summary);
    cw_prose_incident(prose, listed);
    double hours = cw_device_hours_lost(facts);
    if (exhibit->share < 1 && !isnan(hours))
        cw_prose_line(prose, CW_NO_VALUE,
                      "The cost is split evenly among the %ld ranks named, which leaves %s here.",
                      (long)exhibit->blamed_places, cw_hours_phrase(hours * exhibit->share).text);
    prose->section = NULL;
    free(summary);
    cw_incident_row_free(&row);
}

static void write_sections(cw_evidence *evidence)
{
    evidence->prose.section = "Summary";
    if (evidence->found.asset)
        summarise_asset(evidence);
    else
        summarise_incident(evidence);
    introduce(evidence);
    cw_evidence_hardware(evidence);
    CW_EACH (cw_exhibit, exhibit, &evidence->found.exhibits)
        write_exhibit(evidence, exhibit);
    cw_evidence_clean_runs(evidence);
    cw_evidence_peers(evidence);
    cw_evidence_method(evidence);
    cw_evidence_limits(evidence);
}

static cw_error *write_evidence(cw_request *request)
{
    const char *subject = cw_query_argument(request->query, "subject");
    if (!subject)
        return cw_error_new(CW_USAGE, "name a subject: an incident's id, a device's UUID, a host "
                                      "or HOST:INDEX; the views 'incidents' and 'nodes' list them");
    cw_evidence evidence = {.prose = {request}};
    evidence.prose.error = cw_case_load(request, subject, &evidence.found);
    if (!evidence.prose.error)
        write_sections(&evidence);
    cw_case_free(&evidence.found);
    return evidence.prose.error;
}

const cw_view cw_evidence_view = {
    .name = "evidence",
    .summary = "the case against a device or host, or of one incident, for a hardware return",
    .example = "commwatch evidence GPU-6b3f0c1e-52a7-4d19-8e40-7c2d91a5b3f8 --output return.txt\n"
               "commwatch evidence node-7:3\n"
               "commwatch evidence 3f9a61c07b --format json",
    .layout = CW_LAYOUT_REPORT,
    .awaits_detectors = true,
    CW_PARAMETERS(&subject_parameter),
    CW_COLUMNS(columns),
    .run = write_evidence,
};
