/* Ending a visit of raw events early. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"

/* For a visitor to return when it has seen enough. It sets `*stopped`. */
static inline cw_error *cw_stop_scan(bool *stopped)
{
    *stopped = true;
    return cw_error_new(CW_FAILED, "the scan was stopped");
}

/* The visit's own error, if it was not merely stopped. It clears `*stopped`. */
static inline cw_error *cw_scan_result(cw_error *error, bool *stopped)
{
    if (!*stopped)
        return error;
    *stopped = false;
    cw_error_free(error);
    return NULL;
}
