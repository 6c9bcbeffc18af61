/* Opens an incident when a suspect is convicted, keeps its figures, and closes it on recovery. */
#pragma once

#include "aggregator/analysis/slow/trial.h"

typedef struct {
    int64_t attempt_key;
    const cw_catalog *catalog;
    const cw_symbols *links;
    cw_slow_state *state;
    cw_trial *trial;
    cw_array *closed; /* cw_incident; appended to. */
} cw_court;

/* For the step that the state is at, after its trial. */
void cw_hear_cases(const cw_court *court);

/* The id of a subject's latest incident. Late data may move its onset, and leaves this alone. */
static inline int64_t cw_case_id(int64_t attempt_key, const cw_offences *offences)
{
    return cw_incident_id(attempt_key, offences->subject.kind, offences, sizeof *offences);
}
