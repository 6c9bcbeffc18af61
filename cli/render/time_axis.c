#include "cli/render/time_axis.h"

#include <math.h>
#include <string.h>

#include "aggregator/analysis/phrase.h"
#include "cli/render/lane_cells.h"
#include "cli/render/text.h"

enum {
    TICK_COLUMNS = 10 /* At least this many lie between two ticks. */
};

void cw_axis_write_label(const cw_time_axis *axis, const char *label)
{
    fprintf(axis->terminal->stream, "%*s ", (int)axis->label_width, label);
}

void cw_axis_place(const cw_time_axis *axis, size_t *at, double time_ms, const char *word)
{
    size_t column = cw_lane_column(time_ms, axis->columns, axis->column_ms);
    if ((*at && column <= *at) || axis->label_width + 1 + column + strlen(word) > axis->width)
        return;
    cw_write_spaces(axis->terminal->stream, column - *at);
    fputs(word, axis->terminal->stream);
    *at = column + strlen(word);
}

/* 1, 2 or 5 times a power of ten, and at least `least`. */
static double round_up(double least)
{
    double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

/* The round time that falls in the column, or NaN. One on an edge belongs to the later column,
 * however it is rounded. */
static double tick_in(const cw_time_axis *axis, size_t column, double tick_ms)
{
    double from_ms = axis->left_ms + ((double)column - 1e-6) * axis->column_ms;
    double time_ms = fabs(ceil(from_ms / tick_ms)) * tick_ms;
    return time_ms < from_ms + axis->column_ms ? time_ms : NAN;
}

void cw_axis_write_scale(const cw_time_axis *axis)
{
    static const char *const marks[2][2] = {{"-", "+"}, {"─", "┬"}};
    FILE *stream = axis->terminal->stream;
    double tick_ms = round_up(axis->column_ms * TICK_COLUMNS);
    cw_axis_write_label(axis, "");
    for (size_t i = 0; i < axis->columns; i++)
        fputs(marks[axis->terminal->unicode][!isnan(tick_in(axis, i, tick_ms))], stream);
    fputc('\n', stream);
    double unit_ms = tick_ms >= 1000 ? 1000 : tick_ms >= 0.1 || axis->left_ms >= 1 ? 1 : 1e-3;
    cw_axis_write_label(axis, unit_ms > 1 ? "s" : unit_ms < 1 ? "us" : "ms");
    for (size_t i = 0, at = 0; i < axis->columns; i++) {
        double time_ms = tick_in(axis, i, tick_ms);
        if (!isnan(time_ms))
            cw_axis_place(axis, &at, ((double)i + 0.5) * axis->column_ms,
                          cw_phrase_of("%.12g", time_ms / unit_ms).text);
    }
    fputc('\n', stream);
}
