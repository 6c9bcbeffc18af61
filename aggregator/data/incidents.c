#include "aggregator/data/incidents.h"

static cw_error *add_incident(void *incidents, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    return cw_incident_decode(value, size, CW_PUSH(incidents, cw_incident));
}

cw_error *cw_incidents_load(cw_reader *reader, int64_t attempt, cw_array *incidents)
{
    return cw_scan(reader, cw_keys_under(CW_KEY(CW_KEY_INCIDENT, attempt), 1), add_incident,
                   incidents);
}

void cw_incident_put(int64_t attempt, const cw_incident *incident, cw_write *write)
{
    cw_array value = {0};
    cw_incident_encode(incident, &value);
    cw_write_put(write, CW_KEY(CW_KEY_INCIDENT, attempt, incident->facts.id), &value);
    cw_array_free(&value);
}

void cw_incident_delete(int64_t attempt, int64_t id, cw_write *write)
{
    cw_write_delete(write, CW_KEY(CW_KEY_INCIDENT, attempt, id));
}

static cw_error *read_steps(void *steps, const cw_key *key, const void *value, size_t size)
{
    (void)key;
    cw_cursor cursor = cw_cursor_over(value, size);
    *(int64_t *)steps = cw_get_signed(&cursor);
    return NULL;
}

cw_error *cw_steps_judged(const cw_dataset *dataset, int64_t *steps)
{
    *steps = 0;
    return cw_read(dataset->reader, CW_KEY(CW_KEY_JUDGED, dataset->attempt), read_steps, steps);
}

void cw_steps_judged_put(int64_t attempt, int64_t steps, cw_write *write)
{
    cw_array value = {0};
    cw_put_signed(&value, steps);
    cw_write_put(write, CW_KEY(CW_KEY_JUDGED, attempt), &value);
    cw_array_free(&value);
}
