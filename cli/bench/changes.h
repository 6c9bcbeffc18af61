/* Asks the store to change a system. */
#pragma once

#include "cli/connection.h"
#include "proto/bench.pb-c.h"

/* The command's SYSTEM. */
const char *cw_system_operand(const cw_invocation *invocation);

/* Calls a method of the service Bench with a serialised request, and shows its warnings as being
 * about `subject`. */
CW_MUST_USE cw_error *cw_change_system(cw_connection *connection, const char *method,
                                       const cw_array *request, const char *subject,
                                       Commwatch__V1__BenchResponse__Change *change);
