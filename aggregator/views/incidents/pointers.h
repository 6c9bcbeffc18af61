/* Notes by which other views of the open attempt point at incidents. */
#pragma once

#include "aggregator/views/request.h"

/* For a view that lists victims beside culprits: says what the attempt's incidents blame. */
CW_MUST_USE cw_error *cw_note_incidents(cw_request *request);

/* Says so if the attempt was not asked for by number, and those before it have incidents or
 * hold Inspector's logs, which may be of the same run. */
CW_MUST_USE cw_error *cw_note_earlier_incidents(cw_request *request);
