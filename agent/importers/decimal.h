/* Integers from decimal text, exactly: times in nanoseconds do not fit a double. */
#pragma once

#include "agent/importers/input.h"
#include "common/number.h"

typedef enum {
    CW_DECIMAL_OK,
    CW_DECIMAL_MALFORMED,
    CW_DECIMAL_FRACTION,
    CW_DECIMAL_OVERFLOW, /* INT64_MIN too, which is CW_NULL. */
} cw_decimal_status;

/* Accepts a sign, a fraction and an exponent, as long as the value is whole: 4096.0, 1.5e3. */
cw_decimal_status cw_decimal_parse(cw_bytes text, int64_t *value);

enum { /* Powers for the next function. */
    CW_US_TO_NS = 3,
    CW_MS_TO_NS = 6,
    CW_MB_TO_BYTES = 6,
};

/* The number times ten to `power`, rounded to the nearest integer, or CW_NULL if `text` is no
 * number or the result does not fit. Blanks around it and any number of decimals are fine. */
int64_t cw_decimal_scaled(cw_bytes text, int power);
