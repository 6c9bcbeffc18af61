#include "cli/render/heat_scale.h"

#include <stdlib.h>

#include "cli/render/cell.h"
#include "cli/render/text.h"

enum {
    SHADES = 4,
    MOST_DECIMALS = 6,
    LINEAR_SPAN = 100, /* Past this ratio a linear scale would show all but the largest alike. */
};

/* Blue through green to yellow, ever lighter, so the order is plain without telling hues apart. */
static const char *const colors[] = {
    "38;5;231;48;5;17", "38;5;231;48;5;19", "38;5;231;48;5;25", "38;5;231;48;5;30",
    "38;5;16;48;5;36",  "38;5;16;48;5;78",  "38;5;16;48;5;149", "38;5;16;48;5;226",
};
/* Blue below zero and orange above it, ever stronger. */
static const char *const signed_colors[2][SHADES] = {
    {"38;5;16;48;5;195", "38;5;16;48;5;153", "38;5;16;48;5;75", "38;5;231;48;5;26"},
    {"38;5;16;48;5;230", "38;5;16;48;5;223", "38;5;16;48;5;215", "38;5;231;48;5;166"},
};
static const char *const kind_colors[] = {
    "38;5;16;48;5;250", "38;5;16;48;5;75",  "38;5;16;48;5;215",
    "38;5;16;48;5;78",  "38;5;16;48;5;176", "38;5;16;48;5;226",
};
static const char *const shades[2][SHADES] = {{":", "+", "#", "@"}, {"░", "▒", "▓", "█"}};

static bool is_logarithmic(const cw_heat_scale *scale)
{
    return scale->largest > scale->smallest * LINEAR_SPAN;
}

/* A linear scale starts at zero, so that noise between equal links does not look like a fault. */
static size_t level_of(const cw_heat_scale *scale, double value, size_t levels)
{
    value = fabs(value);
    if (value == 0)
        return 0;
    double share = is_logarithmic(scale)
                       ? log(value / scale->smallest) / log(scale->largest / scale->smallest)
                       : value / scale->largest;
    return (size_t)fmin(fmax(ceil(share * (double)levels), 1), (double)levels) - 1;
}

/* The value at that share of the scale, to three significant digits. */
static void add_bound(cw_array *text, const cw_heat_scale *scale, double share)
{
    double bound = is_logarithmic(scale)
                       ? scale->smallest * pow(scale->largest / scale->smallest, share)
                       : scale->largest * share;
    double decimals = bound > 0 ? fmin(fmax(2 - floor(log10(bound)), 0), MOST_DECIMALS) : 0;
    cw_value value = cw_real(bound);
    cw_cell_add(text, &value, "", (int)decimals);
}

void cw_heat_scale_add(cw_heat_scale *scale, double value)
{
    value = fabs(value);
    if (!(value > 0))
        return;
    scale->smallest = scale->smallest > 0 ? fmin(scale->smallest, value) : value;
    scale->largest = fmax(scale->largest, value);
}

const char *cw_heat_color(const cw_heat_scale *scale, double value)
{
    if (scale->is_signed)
        return value == 0 ? CW_STYLE_FAINT
                          : signed_colors[value > 0][level_of(scale, value, SHADES)];
    return colors[level_of(scale, value, CW_COUNT(colors))];
}

const char *cw_heat_kind_color(size_t kind)
{
    return kind_colors[kind % CW_COUNT(kind_colors)];
}

static void add_signed_colors(cw_array *text, const cw_heat_scale *scale)
{
    cw_text_add(text, "-");
    add_bound(text, scale, 1);
    cw_text_add(text, " ");
    for (size_t i = SHADES; i > 0; i--)
        cw_text_addf(text, "\033[%sm  ", signed_colors[0][i - 1]);
    for (size_t i = 0; i < SHADES; i++)
        cw_text_addf(text, "\033[%sm  ", signed_colors[1][i]);
    cw_text_add(text, "\033[0m +");
    add_bound(text, scale, 1);
}

const char *cw_heat_shade(const cw_heat_scale *scale, double value, bool unicode)
{
    return shades[unicode][level_of(scale, value, SHADES)];
}

void cw_heat_write_legend(const cw_heat_scale *scale, const cw_terminal *terminal, const char *unit)
{
    cw_array text = {0};
    if (terminal->color && scale->is_signed) {
        add_signed_colors(&text, scale);
    } else if (terminal->color) {
        add_bound(&text, scale, 0);
        cw_text_add(&text, " ");
        for (size_t i = 0; i < CW_COUNT(colors); i++)
            cw_text_addf(&text, "\033[%sm  ", colors[i]);
        cw_text_add(&text, "\033[0m ");
        add_bound(&text, scale, 1);
    } else {
        cw_text_add(&text, scale->is_signed ? "after the sign, up to" : "up to");
        for (size_t i = 0; i < SHADES; i++) {
            cw_text_addf(&text, "  %s ", shades[terminal->unicode][i]);
            add_bound(&text, scale, (double)(i + 1) / SHADES);
        }
    }
    cw_text_addf(&text, " %s%s", unit, is_logarithmic(scale) ? " (logarithmic)" : "");
    char *line = cw_text_finish(&text);
    cw_write_wrapped(terminal->stream, line, 0, 2, terminal->color ? 0 : terminal->width);
    free(line);
}
