/* Asks for a view and prints it. */
#pragma once

#include "cli/connection.h"

/* The answer goes to standard output, and its notes after it to standard error. Unless
 * `has_incidents` is NULL, it is set to whether the view `incidents` has rows for these arguments,
 * even if the reader has left. */
CW_MUST_USE cw_error *cw_show(cw_connection *connection, const cw_query *query,
                              const cw_output_options *options, bool *has_incidents);

/* The command behind every view. */
int cw_show_view(const cw_invocation *invocation);
