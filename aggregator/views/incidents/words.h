/* Sentences about an incident, for `report` and `evidence`. */
#pragma once

#include "aggregator/analysis/phrase.h"
#include "aggregator/views/incidents/listing.h"

/* "2026-03-01 14:00:05 UTC". A time that is plainly not a wall clock's is given as it is. */
cw_phrase cw_moment_phrase(int64_t time_ns);

cw_phrase cw_hours_phrase(double device_hours);

/* As the view `evidence` takes it: the UUID, or else HOST:INDEX, or else the host. */
cw_phrase cw_device_name(const cw_culprit *place, const cw_symbols *symbols);

/* These give whole sentences, or NULL where there is nothing to say. The caller frees them. */
char *cw_describe_course(const cw_listed_incident *listed);
char *cw_describe_culprits(const cw_incident *incident);
char *cw_describe_cost(const cw_incident_facts *facts);
char *cw_describe_chain(const cw_incident *incident);

/* A detector's text, or `otherwise` if it left none, as a sentence. */
char *cw_as_sentence(const char *text, const char *otherwise);
