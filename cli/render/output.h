/* Shows one answer in the format that the user chose. Nothing is written before the first row, so
 * a query that fails early leaves no trace and can be tried again. */
#pragma once

#include "aggregator/views/view.h"
#include "cli/render/terminal.h"
#include "common/array.h"

typedef enum {
    CW_FORMAT_TABLE,
    CW_FORMAT_JSON,
    CW_FORMAT_CSV,
    CW_FORMAT_CHROME,    /* The JSON of a view's variant, whose rows are the events of a trace. */
    CW_FORMAT_RAPIDSMPF, /* Counters as that library writes them. */
} cw_output_format;

typedef enum {
    CW_HEAT_SIZE,
    CW_HEAT_TIME,
    CW_HEAT_BANDWIDTH,
    CW_HEAT_TRANSPORT,
} cw_heat_value;

typedef struct {
    cw_terminal terminal;
    cw_output_format format;
    /* The rest matters to CW_FORMAT_TABLE alone. */
    cw_layout layout;
    cw_heat_value heat_value;
    bool wide;
    double zoom_from_ms, zoom_to_ms; /* The part of a timeline to draw. An end of 0 is open. */
    const cw_query *query;           /* What was asked. May be NULL. */
} cw_output_options;

typedef struct cw_output cw_output;

cw_output *cw_output_new(const cw_output_options *options);

/* Where the answer goes. Borrowed. */
cw_sink *cw_output_sink(cw_output *output);

/* After the whole answer: writes what was held back and flushes. */
CW_MUST_USE cw_error *cw_output_finish(cw_output *output);

bool cw_output_has_rows(const cw_output *output);

/* The answer's notes, kept so that they can follow it on standard error. Of char *; borrowed. */
const cw_array *cw_output_notes(const cw_output *output);

/* Accepts NULL. */
void cw_output_free(cw_output *output);
