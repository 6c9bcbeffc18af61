/* Asks gRPC's standard health service, which needs no right. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* NULL if `service`, or for "" the whole server, is serving. */
CW_MUST_USE cw_error *cw_check_health(const char *address, const char *service,
                                      int64_t deadline_ns);
