#include "aggregator/ingest/findings.h"

#include "aggregator/data/incident_notes.h"
#include "aggregator/data/incidents.h"

/* A sealed one that is open is no longer followed. If its cause lasts, the search finds it anew. */
static cw_error *withdraw(const cw_judge *judge, const cw_dataset *data, cw_incident *incident,
                          cw_write *write)
{
    cw_incident_facts *facts = &incident->facts;
    cw_incident_note note;
    CW_TRY(cw_incident_note_load(data, facts->id, &note));
    if (!note.is_sealed) {
        cw_incident_delete(data->attempt, facts->id, write);
    } else if (facts->closed_ns == CW_NULL && judge->state.job.judged) {
        facts->closed_ns = cw_or(facts->seen_ns, facts->opened_ns);
        facts->closed_step = facts->seen_step;
        cw_incident_put(data->attempt, incident, write);
    }
    return NULL;
}

cw_error *cw_findings_put(cw_judge *judge, const cw_dataset *data, bool is_final, cw_write *write)
{
    cw_array stored = {0};
    cw_map found = CW_MAP(int64_t, 1), known = CW_MAP(int64_t, 1);
    cw_error *error = cw_incidents_load(data->reader, data->attempt, &stored);
    cw_judge_list_ids(judge, &found);
    CW_EACH (cw_incident, incident, &stored) {
        cw_map_insert(&known, &incident->facts.id, NULL);
        if (!error && is_final && !cw_incident_kind_stops(incident->facts.kind) &&
            !cw_map_find(&found, &incident->facts.id))
            error = withdraw(judge, data, incident, write);
    }
    CW_EACH (const cw_incident, incident, &judge->closed)
        cw_incident_put(data->attempt, incident, write);
    const cw_array *open = cw_judge_open_incidents(judge);
    CW_EACH (const cw_incident, incident, open) {
        if (is_final || !cw_map_find(&known, &incident->facts.id))
            cw_incident_put(data->attempt, incident, write);
    }
    cw_incidents_free(&judge->closed);
    cw_incidents_free(&stored);
    cw_map_free(&found);
    cw_map_free(&known);
    return error;
}
