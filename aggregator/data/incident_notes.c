#include "aggregator/data/incident_notes.h"

#include "aggregator/data/incidents.h"

enum {
    SEALED = 1,
    STRIPPED = 2,
};

static cw_error *decode(void *context, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    cw_incident_note *note = context;
    cw_cursor cursor = cw_cursor_over(value, size);
    note->arrived_ns = cw_get_signed(&cursor);
    uint64_t flags = cw_get_varint(&cursor);
    note->is_sealed = flags & SEALED;
    note->is_stripped = flags & STRIPPED;
    return NULL;
}

cw_error *cw_incident_note_load(const cw_dataset *dataset, int64_t id, cw_incident_note *note)
{
    *note = (cw_incident_note){CW_NULL};
    return cw_read(dataset->reader, CW_KEY(CW_KEY_INCIDENT_NOTE, dataset->attempt, id), decode,
                   note);
}

void cw_incident_note_put(int64_t attempt, int64_t id, const cw_incident_note *note,
                          cw_write *write)
{
    cw_array value = {0};
    cw_put_signed(&value, note->arrived_ns);
    cw_put_varint(&value, (note->is_sealed ? SEALED : 0) | (note->is_stripped ? STRIPPED : 0));
    cw_write_put(write, CW_KEY(CW_KEY_INCIDENT_NOTE, attempt, id), &value);
    cw_array_free(&value);
}

cw_error *cw_incident_notes_seal(const cw_dataset *dataset, cw_write *write, size_t *count)
{
    *count = 0;
    cw_array incidents = {0};
    cw_error *error = cw_incidents_load(dataset->reader, dataset->attempt, &incidents);
    for (size_t i = 0; i < incidents.count && !error; i++) {
        const cw_incident_facts *facts = &CW_AT(&incidents, cw_incident, i)->facts;
        cw_incident_note note;
        error = cw_incident_note_load(dataset, facts->id, &note);
        if (error || note.is_sealed || cw_incident_kind_stops(facts->kind))
            continue;
        note.is_sealed = true;
        cw_incident_note_put(dataset->attempt, facts->id, &note, write);
        ++*count;
    }
    cw_incidents_free(&incidents);
    return error;
}
