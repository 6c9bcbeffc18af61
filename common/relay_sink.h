/* The start of a sink that stands before another, and changes or watches only some of the calls. */
#pragma once

#include "common/table.h"

/* Embedded as a first member. */
typedef struct {
    cw_sink sink;
    cw_sink *out;
} cw_relay_sink;

/* For the `sink` of a cw_relay_sink: each passes its call on to `out`. */
cw_error *cw_relay_columns(cw_sink *sink, const cw_column *columns, size_t count);
cw_error *cw_relay_row(cw_sink *sink, const cw_value *cells);
cw_error *cw_relay_note(cw_sink *sink, const char *text);
