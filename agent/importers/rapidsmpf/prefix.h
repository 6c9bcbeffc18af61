/* What launchers and loggers put before a line of a report. */
#pragma once

#include <stdint.h>

typedef struct {
    int64_t stream;  /* Equal for the lines of one process, as far as the prefix tells. */
    int64_t rank;    /* These two are CW_NULL unless it states them. */
    int64_t time_ns; /* UTC, unless it names a zone. */
} cw_prefix;

/* For both, `line` may go on after its prefix. */
int64_t cw_stream_of(const char *line);
cw_prefix cw_prefix_of(const char *line);

/* Removes the escape sequences that colour a line, and the blanks that end it. No-break spaces,
 * which come with text that is copied from a web page, become plain ones. */
void cw_plain_line(char *line);
