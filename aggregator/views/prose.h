/* Writes a view of CW_LAYOUT_REPORT whose columns are section, text and one more. */
#pragma once

#include "aggregator/views/request.h"

typedef struct {
    cw_request *request;
    const char *section;
    cw_error *error; /* The first; lines after it are dropped. */
} cw_prose;

/* Writes one line of the current section, with `third` in the third column. */
void cw_prose_line(cw_prose *prose, cw_value third, const char *format, ...) CW_PRINTF(3);

/* The same for a text, which it frees. NULL writes nothing. */
void cw_prose_take(cw_prose *prose, cw_value third, char *text);

/* Takes over `error`, which may be NULL. */
void cw_prose_fail(cw_prose *prose, cw_error *error);

#define CW_NO_VALUE ((cw_value){.type = CW_VALUE_NULL})
