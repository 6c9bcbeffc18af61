/* An incident's figures and words, the same in every view. Unknown is NaN or NULL. */
#pragma once

#include "aggregator/analysis/phrase.h"
#include "aggregator/views/incidents/listing.h"

cw_phrase cw_incident_id_phrase(int64_t id);

/* False unless `text` is ten hexadecimal digits. */
bool cw_parse_incident_id(const char *text, int64_t *id);

/* Of the affected steps' time. A job that stands still has no steps to take a share of. */
double cw_recoverable_percent(const cw_incident_facts *facts);

/* The recoverable time, on all the job's devices. */
double cw_device_hours_lost(const cw_incident_facts *facts);

const char *cw_state_word(cw_closure closure);
const char *cw_closure_word(cw_closure closure);
const char *cw_confidence_word(int64_t confidence);
const char *cw_side_word(int64_t side);
