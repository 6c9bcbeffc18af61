/* The setting --hang-after, which the aggregator and the CLI share. */
#pragma once

#include <stdint.h>

#include "common/error.h"

#define CW_HANG_AFTER_VARIABLE "COMMWATCH_HANG_AFTER"

/* Reads the flag's value, or else the variable's. Gives 0 if there is neither, and a CW_USAGE error
 * for anything but a number of seconds. */
CW_MUST_USE cw_error *cw_read_hang_after(const char *flag_value, int64_t *hang_after_ns);
