/* Sizes and lengths of time, as people write them. Anything else is a CW_USAGE error. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* 4096, 500MB or 1.5GiB. MB is decimal and MiB binary, with or without the B. */
CW_MUST_USE cw_error *cw_parse_size(const char *text, int64_t *bytes);

/* 250ms, 90s, 10m, 1.5h or 90d. A bare number counts seconds. */
CW_MUST_USE cw_error *cw_parse_duration(const char *text, int64_t *duration_ns);
