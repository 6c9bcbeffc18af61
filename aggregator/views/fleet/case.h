/* All that is known for and against one device, one host, or the culprits of one incident. */
#pragma once

#include "aggregator/views/fleet/fleet.h"

/* An attempt that the subject took part in. */
typedef struct {
    const cw_attempt *attempt; /* These two are borrowed from request->attempts. */
    const char *job;
    int64_t number;
    cw_culprit place; /* Of the subject's lowest rank in it. */
    cw_symbol versions;
    int64_t ranks, own_ranks;
    int64_t steps; /* In which the detectors compared the ranks. */
    int64_t dropped;
    int64_t incidents;     /* Of the case's. */
    int64_t others_blamed; /* Other ranks that an incident blames for their hardware. */
} cw_run;

typedef struct {
    cw_listed_incident listed;
    double share; /* The subject's, of the cost. */
    int64_t blamed_places;
} cw_exhibit;

typedef struct {
    bool is_of_host;
    cw_fleet fleet;        /* Its symbols have the text of everything here. */
    const cw_asset *asset; /* NULL for an incident, */
    cw_array places;       /* whose culprits or link ends are here (cw_culprit). */
    cw_array runs;         /* cw_run, oldest first. */
    cw_array exhibits; /* cw_exhibit, oldest first. No program's fault counts against an asset. */
} cw_case;

/* `subject` is an incident's id, a UUID, a host or HOST:INDEX. The last means the device that was
 * last seen there. Free the case even if this fails. */
CW_MUST_USE cw_error *cw_case_load(cw_request *request, const char *subject, cw_case *found);
void cw_case_free(cw_case *found);
