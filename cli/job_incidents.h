/* A job's incidents, for commands whose answer is something else. */
#pragma once

#include "cli/connection.h"

enum {
    CW_STATUS_INCIDENTS = 3 /* With --exit-code: all went well, and there are incidents. */
};

/* Whether the view `incidents` has a row for the query's arguments. */
CW_MUST_USE cw_error *cw_has_incidents(cw_connection *connection, const cw_query *query, bool *has);

/* Names the incidents of the job's latest attempt on standard error. It gives up after a few
 * seconds, and says nothing if it cannot find out. */
void cw_mention_incidents(const cw_connection *connection, const char *job);
