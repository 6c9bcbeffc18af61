/* Messages for the operator, one line each on standard error. Safe from any thread. */
#pragma once

#include "common/error.h"

typedef enum {
    CW_LOG_INFO,
    CW_LOG_WARNING,
    CW_LOG_ERROR,
} cw_log_level;

/* Hides messages below `level`. Call it before starting threads. */
void cw_log_set_level(cw_log_level level);

/* Control characters in the message are replaced, since it may quote names from a job. */
void cw_log(cw_log_level level, const char *format, ...) CW_PRINTF(2);

/* Logs and frees `error`. Returns the exit status that it calls for: 0 for NULL, else 1 or 2. */
int cw_log_error(cw_error *error);
