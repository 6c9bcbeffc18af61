/* What retention knows of an incident. It lies beside the incident, which detectors replace. */
#pragma once

#include "aggregator/data/dataset.h"

typedef struct {
    /* The attempt's latest arrival when it was found or last seen open; CW_NULL until it is known.
     */
    int64_t arrived_ns;
    bool is_sealed;   /* The search that found it cannot be repeated, so none may withdraw it. */
    bool is_stripped; /* The raw events round it are no longer kept. */
} cw_incident_note;

/* Gives a blank one if none is stored. */
CW_MUST_USE cw_error *cw_incident_note_load(const cw_dataset *dataset, int64_t id,
                                            cw_incident_note *note);
void cw_incident_note_put(int64_t attempt, int64_t id, const cw_incident_note *note,
                          cw_write *write);

/* Seals all incidents of slowness, and says how many were not yet. */
CW_MUST_USE cw_error *cw_incident_notes_seal(const cw_dataset *dataset, cw_write *write,
                                             size_t *count);
