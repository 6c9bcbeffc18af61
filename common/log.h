/* Messages for the operator, one line each on standard error. Safe from any thread. */
#pragma once

#include "common/error.h"

typedef enum {
    CW_LOG_INFO,
    CW_LOG_WARNING,
    CW_LOG_ERROR,
} cw_log_level;

typedef enum {
    CW_LOG_TEXT,
    CW_LOG_JSON,
} cw_log_format;

/* What a message is about, for those who search logs. Each member that is not NULL becomes a field
 * of a JSON line. A text line has only the message, which must therefore name them too. */
typedef struct {
    const char *job, *peer, *path;
} cw_log_subject;

/* Call these before starting threads. Messages below `level` are hidden. */
void cw_log_set_level(cw_log_level level);
void cw_log_set_format(cw_log_format format);

/* Read a name into a cw_log_level or a cw_log_format, as a cw_option_fn does. */
CW_MUST_USE cw_error *cw_log_parse_level(const char *text, void *level);
CW_MUST_USE cw_error *cw_log_parse_format(const char *text, void *format);

/* Control characters in the message are replaced, since it may quote names from a job. */
void cw_log(cw_log_level level, const char *format, ...) CW_PRINTF(2);
void cw_log_about(cw_log_level level, const cw_log_subject *subject, const char *format, ...)
    CW_PRINTF(3);

/* Logs and frees `error`. Returns the exit status that it calls for: 0 for NULL, else 1 or 2. */
int cw_log_error(cw_error *error);
