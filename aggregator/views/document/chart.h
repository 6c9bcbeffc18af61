/* A chart of some figure against message size, as SVG that needs no script and no style sheet. */
#pragma once

#include <stdbool.h>

#include "aggregator/analysis/phrase.h"
#include "common/array.h"

typedef struct {
    double bytes, value; /* Both positive. */
    double low, high;    /* 0 without a range. */
} cw_chart_point;

typedef struct {
    cw_phrase name;
    size_t color; /* Lines with the same number have the same colour and marker. */
    bool is_dashed;
    cw_array points; /* cw_chart_point, by size. */
} cw_chart_line;

typedef struct {
    cw_phrase title;
    const char *axis; /* The name of the values. */
    bool is_ratio;    /* A linear axis with a line at 1; otherwise a logarithmic one. */
    cw_array lines;   /* cw_chart_line */
} cw_chart;

/* The line lasts until the next is added. */
cw_chart_line *cw_chart_add_line(cw_chart *chart, cw_phrase name, size_t color, bool is_dashed);

bool cw_chart_is_empty(const cw_chart *chart);

/* Appends an <svg> element to an array of bytes. The chart must not be empty. */
void cw_chart_write(const cw_chart *chart, cw_array *out);

void cw_chart_free(cw_chart *chart);
