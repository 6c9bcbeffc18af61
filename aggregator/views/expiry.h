/* Says what an answer lacks because of retention. */
#pragma once

#include "aggregator/views/request.h"

/* To be called once the open attempt's rows are written. */
CW_MUST_USE cw_error *cw_note_expiry(cw_request *request);

/* The steps and times from which all ranks have all their raw events; with `summaries`, those. */
CW_MUST_USE cw_error *cw_reach_of(cw_dataset *dataset, bool summaries, cw_bounds *reach);
