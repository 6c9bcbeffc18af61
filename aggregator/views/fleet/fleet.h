/* The history of every host and device, added up from all attempts as they are read. Nothing of it
 * is stored, so it follows whatever late data does to an incident. */
#pragma once

#include "aggregator/views/fleet/blame.h"
#include "aggregator/views/incidents/selection.h"

typedef struct {
    cw_asset_key key;
    cw_culprit place;     /* Where it was last used, */
    int64_t last_used_ns; /* by the start of that attempt. CW_NULL if it has run nothing. */
    int64_t jobs, jobs_blamed;
    int64_t incidents, open; /* Those that blame hardware. The next four are of these. */
    int64_t host_side;       /* A whole host, or the work that a host does for its device. */
    int64_t kinds;           /* A bit for each. */
    int64_t last_incident, last_incident_ns;
    double hours; /* Its share of the costs that are known; NaN if none of them is. */
    int64_t link_incidents;
    double link_hours;
    int64_t program_faults;
    /* So that a job or an incident counts once, however many of its ranks are here. */
    cw_symbol counted_job, counted_blamed_job;
    int64_t counted_incident;
} cw_asset;

typedef struct {
    cw_map hosts, devices; /* cw_asset */
    cw_symbols symbols;
    int64_t counted_incidents;
    int64_t unplaced; /* Incidents that blame a rank of which no host and no UUID is known. */
} cw_fleet;

/* Loads request->attempts, and counts the incidents that `selection` takes. Free the fleet even if
 * this fails. */
CW_MUST_USE cw_error *cw_fleet_load(cw_request *request, const cw_selection *selection,
                                    cw_fleet *fleet);
void cw_fleet_free(cw_fleet *fleet);

/* Finds or adds. */
cw_asset *cw_fleet_asset(cw_map *assets, const cw_asset_key *key);

/* False for the entry that stands for a host's ranks with no known device. */
bool cw_asset_is_device(const cw_asset *asset);

/* Hours to rank it by. */
static inline double cw_known_hours(const cw_asset *asset)
{
    return isnan(asset->hours) ? 0 : asset->hours;
}

/* Negative if `a` has the worse history: blamed in more jobs, then for more hours, then more often.
 */
int cw_asset_compare(const cw_asset *a, const cw_asset *b);

/* Gives `visit` each of request->attempts, with a catalog that has no groups and its incidents
 * (cw_listed_incident). It may take incidents out of that listing. */
typedef cw_error *cw_attempt_fn(void *context, const cw_attempt *attempt, cw_dataset *data,
                                cw_array *listing);
CW_MUST_USE cw_error *cw_visit_attempts(cw_request *request, cw_attempt_fn *visit, void *context);
