/* Sentences about an incident, for `report` and `evidence`. */
#pragma once

#include "aggregator/analysis/phrase.h"
#include "aggregator/views/incidents/listing.h"
#include "aggregator/views/prose.h"

/* "2026-03-01 14:00:05 UTC". A time that is plainly not a wall clock's is given as it is. */
cw_phrase cw_moment_phrase(int64_t time_ns);

cw_phrase cw_hours_phrase(double device_hours);

/* As the view `evidence` takes it: the UUID, or else HOST:INDEX, or else the host. */
cw_phrase cw_device_name(const cw_culprit *place, const cw_symbols *symbols);

/* "Incident 3f9a61c07b (slow_rank)" */
cw_phrase cw_incident_heading(const cw_incident_facts *facts);

/* Who and what, as a sentence. The caller frees it. */
char *cw_describe_summary(const cw_listed_incident *listed);

/* Writes who is at fault, when, the evidence, the cost, the chain of waits and the confidence. */
void cw_prose_incident(cw_prose *prose, const cw_listed_incident *listed);
