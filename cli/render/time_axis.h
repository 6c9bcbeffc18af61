/* The columns of a chart over time, and the lines above and below it. Times are milliseconds after
 * the chart's left edge. */
#pragma once

#include "cli/render/terminal.h"

typedef struct {
    const cw_terminal *terminal;
    size_t width;       /* Of a whole line. */
    size_t label_width; /* Of what stands left of the columns, less one space. */
    size_t columns;
    double column_ms;
    double left_ms; /* What the scale says at the left edge. */
} cw_time_axis;

/* Begins a line. */
void cw_axis_write_label(const cw_time_axis *axis, const char *label);

/* Puts a word at its time on a line that is written from left to right, unless it would touch the
 * word before or run off the screen. `*at` is 0 after the label. */
void cw_axis_place(const cw_time_axis *axis, size_t *at, double time_ms, const char *word);

/* A line of ticks, and one of their round times. */
void cw_axis_write_scale(const cw_time_axis *axis);
