/* Integers from decimal text, exactly: times in nanoseconds do not fit a double. */
#pragma once

#include "agent/importers/input.h"

typedef enum {
    CW_DECIMAL_OK,
    CW_DECIMAL_MALFORMED,
    CW_DECIMAL_FRACTION,
    CW_DECIMAL_OVERFLOW, /* INT64_MIN too, which is CW_NULL. */
} cw_decimal_status;

/* Accepts a sign, a fraction and an exponent, as long as the value is whole: 4096.0, 1.5e3. */
cw_decimal_status cw_decimal_parse(cw_bytes text, int64_t *value);
