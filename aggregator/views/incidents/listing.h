/* Incidents as the views show them. Missing data closes nothing in the store, so an incident whose
 * job has ended or started again is closed here, as it is read. */
#pragma once

#include "aggregator/analysis/incident.h"
#include "aggregator/data/incidents.h"
#include "aggregator/views/request.h"

typedef enum {
    CW_STILL_OPEN,
    CW_CLOSED_BY_DETECTOR,
    CW_CLOSED_BY_JOB_END,
    CW_CLOSED_BY_RESTART,
} cw_closure;

typedef struct {
    cw_incident incident; /* Its closed_ns and closed_step agree with `closure`. */
    cw_closure closure;
    const char *job; /* These two are borrowed from request->attempts. */
    const cw_attempt *attempt;
    int64_t attempt_number;
} cw_listed_incident;

/* Appends the incidents (cw_listed_incident) of `attempt`, which is one of request->attempts, or of
 * all of those for NULL. The open ones come first, and then the newest. The caller frees them with
 * cw_listing_free(), even if this fails. */
CW_MUST_USE cw_error *cw_list_incidents(cw_request *request, const cw_attempt *attempt,
                                        cw_array *listing);
void cw_listing_free(cw_array *listing);

/* The attempt's number within its job, from 1. */
int64_t cw_attempt_number(const cw_attempts *attempts, const cw_attempt *attempt);

/* With fewer steps judged, the detectors cannot tell a slow rank from chance. */
enum {
    CW_STEPS_FOR_A_VERDICT = 10
};

/* NULL where there is none. */
static inline const char *cw_listed_text(const cw_listed_incident *listed, cw_symbol symbol)
{
    return cw_symbols_text(&listed->incident.symbols, symbol);
}
