/* Short pieces of text for sentences. One lives to the end of the expression that made it. */
#pragma once

#include "common/error.h"

typedef struct {
    char text[256];
} cw_phrase;

/* Cut short if it does not fit, and still valid UTF-8 then. */
cw_phrase cw_phrase_of(const char *format, ...) CW_PRINTF(1);

/* Three significant digits and a unit. */
cw_phrase cw_time_phrase(double ns);
cw_phrase cw_size_phrase(double bytes);

/* As a time, but in minutes or hours if it is long: "42.0 s", "7 min", "3.5 h". */
cw_phrase cw_duration_phrase(double ns);
