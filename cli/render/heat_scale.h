/* Turns a value into a colour or a shade, and explains which means what. */
#pragma once

#include "cli/render/terminal.h"

typedef struct {
    double smallest; /* Of the magnitudes above zero; 0 if there is none. */
    double largest;
    bool is_signed; /* Colours then run both ways from zero. */
} cw_heat_scale;

void cw_heat_scale_add(cw_heat_scale *scale, double value);

/* A style for cw_style_begin(): a background, with a foreground that can be read on it. */
const char *cw_heat_color(const cw_heat_scale *scale, double value);

/* Likewise for one of several kinds that have no order. */
const char *cw_heat_kind_color(size_t kind);

/* One character of one column, for the magnitude. */
const char *cw_heat_shade(const cw_heat_scale *scale, double value, bool unicode);

/* One line on the colours if the terminal has them, else on the shades. */
void cw_heat_write_legend(const cw_heat_scale *scale, const cw_terminal *terminal,
                          const char *unit);
