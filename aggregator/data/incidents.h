/* Stored incidents. Each detector replaces and removes its own. */
#pragma once

#include "aggregator/analysis/incident.h"
#include "aggregator/data/dataset.h"

/* Appends the attempt's incidents (cw_incident) in the order of their ids. The caller frees them
 * with cw_incidents_free(), even if this fails. */
CW_MUST_USE cw_error *cw_incidents_load(cw_reader *reader, int64_t attempt, cw_array *incidents);

void cw_incident_put(int64_t attempt, const cw_incident *incident, cw_write *write);
void cw_incident_delete(int64_t attempt, int64_t id, cw_write *write);

/* How many of the attempt's steps the detectors have judged. */
CW_MUST_USE cw_error *cw_steps_judged(const cw_dataset *dataset, int64_t *steps);
void cw_steps_judged_put(int64_t attempt, int64_t steps, cw_write *write);
