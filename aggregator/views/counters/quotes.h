/* A slow rank's unusual counters, of any library, as evidence for its incident. They are looked up
 * as it is read, for they may arrive long after it was found. */
#pragma once

#include "aggregator/views/incidents/listing.h"

/* Appends a sentence to the incident's evidence if a culprit has far more of something than its
 * peers. */
CW_MUST_USE cw_error *cw_quote_counters(cw_request *request, cw_listed_incident *listed);
