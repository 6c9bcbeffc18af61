#pragma once

#include <stdint.h>

#include "common/error.h"

/* Reads a point in time as nanoseconds since 1970, from one of:
 *   90s, 10m, 1.5h, 2d           that long before `now_ns`
 *   2026-03-01[T14:00[:05[.25]]] in this machine's time zone, or with Z or +01:00 after it
 *   @1772373600                  seconds
 *   1772373600000000000          nanoseconds, as in an events file
 * Anything else is a CW_USAGE error. */
CW_MUST_USE cw_error *cw_parse_moment(const char *text, int64_t now_ns, int64_t *time_ns);
