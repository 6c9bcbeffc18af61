#include "cli/render/heat_cell.h"

#include <stdlib.h>

#include "cli/render/cell.h"
#include "cli/render/text.h"

static bool shows_transport(const cw_heat_cells *cells)
{
    return cells->subject->value == CW_HEAT_TRANSPORT;
}

static double figure_of(const cw_amount *amount, cw_heat_value value)
{
    if (value == CW_HEAT_BANDWIDTH)
        return amount->weighted_bandwidth / amount->weight;
    return value == CW_HEAT_SIZE ? amount->size_mb : amount->time_ms;
}

/* NaN if it is not known. For the transport it is its number. */
static double value_of(const cw_heat_cells *cells, const cw_traffic *traffic)
{
    cw_heat_value value = cells->subject->value;
    if (!traffic || (value == CW_HEAT_TRANSPORT && !traffic->transport))
        return NAN;
    if (value == CW_HEAT_TRANSPORT)
        return (double)traffic->transport;
    if (cells->subject->is_difference && value != CW_HEAT_BANDWIDTH)
        return figure_of(&traffic->difference, value);
    return figure_of(&traffic->own, value) -
           (cells->subject->is_difference ? figure_of(&traffic->baseline, value) : 0);
}

void cw_heat_cells_survey(cw_heat_cells *cells, const cw_traffic *traffic)
{
    double value = value_of(cells, traffic);
    cells->has_empty |= !traffic;
    cells->has_measured |= traffic && !traffic->modelled;
    cells->has_unknown |= traffic && !isfinite(value);
    cells->scale.is_signed = cells->subject->is_difference && !shows_transport(cells);
    if (isfinite(value) && !shows_transport(cells))
        cw_heat_scale_add(&cells->scale, value);
}

const char *cw_heat_unit(const cw_heat_subject *subject)
{
    static const char *const units[] = {[CW_HEAT_SIZE] = "MB",
                                        [CW_HEAT_TIME] = "ms",
                                        [CW_HEAT_BANDWIDTH] = "GB/s",
                                        [CW_HEAT_TRANSPORT] = ""};
    return units[subject->value];
}

static const char *transport_name(const cw_heat_cells *cells, size_t number)
{
    return *CW_AT(cells->subject->transports, char *, number - 1);
}

static char transport_letter(size_t number)
{
    return (char)('A' + number - 1);
}

char *cw_heat_cell_text(const cw_heat_cells *cells, const cw_traffic *traffic)
{
    if (!traffic)
        return cw_strdup(".");
    cw_array text = {0};
    cw_value value = cw_real(value_of(cells, traffic));
    if (traffic->modelled)
        cw_text_add(&text, "~");
    if (value.type == CW_VALUE_NULL) {
        cw_text_add(&text, "?");
    } else if (shows_transport(cells)) {
        cw_text_add(&text, transport_name(cells, traffic->transport));
    } else {
        cw_text_add(&text, cells->scale.is_signed && value.real > 0 ? "+" : "");
        cw_cell_add(&text, &value, "", cells->decimals);
    }
    return cw_text_finish(&text);
}

const char *cw_heat_cell_style(const cw_heat_cells *cells, const cw_traffic *traffic)
{
    double value = value_of(cells, traffic);
    if (!isfinite(value))
        return CW_STYLE_FAINT;
    return shows_transport(cells) ? cw_heat_kind_color((size_t)value)
                                  : cw_heat_color(&cells->scale, value);
}

bool cw_heat_shades_are_marked(const cw_heat_cells *cells)
{
    return cells->has_measured && !cells->scale.is_signed;
}

void cw_heat_write_shade(const cw_heat_cells *cells, const cw_traffic *traffic)
{
    const cw_terminal *terminal = cells->terminal;
    double value = value_of(cells, traffic);
    bool is_marked = traffic && traffic->modelled && cw_heat_shades_are_marked(cells);
    if (!isfinite(value)) {
        fputs(!traffic ? ". " : is_marked ? "?~" : "??", terminal->stream);
    } else if (shows_transport(cells)) {
        fprintf(terminal->stream, "%c%c", transport_letter((size_t)value), is_marked ? '~' : ' ');
    } else if (cells->scale.is_signed && value == 0) {
        fputs("0 ", terminal->stream);
    } else {
        const char *fill =
            terminal->color ? " " : cw_heat_shade(&cells->scale, value, terminal->unicode);
        const char *sign = value > 0 ? "+" : "-";
        fprintf(terminal->stream, "%s%s", cells->scale.is_signed ? sign : fill,
                is_marked ? "~" : fill);
    }
}

static void write_line(const cw_heat_cells *cells, const char *line)
{
    cw_write_wrapped(cells->terminal->stream, line, 0, 2, cells->terminal->width);
}

static void write_letters(const cw_heat_cells *cells)
{
    cw_array text = {0};
    for (size_t number = 1; number <= cells->subject->transports->count; number++)
        cw_text_addf(&text, "%s%c %s", number > 1 ? ", " : "", transport_letter(number),
                     transport_name(cells, number));
    char *line = cw_text_finish(&text);
    if (*line)
        write_line(cells, line);
    free(line);
}

void cw_heat_write_key(const cw_heat_cells *cells, bool in_full)
{
    const cw_heat_subject *subject = cells->subject;
    if (shows_transport(cells) && !in_full)
        write_letters(cells);
    if (cells->scale.largest > 0 && (cells->terminal->color || !in_full))
        cw_heat_write_legend(&cells->scale, cells->terminal, cw_heat_unit(subject));
    if (cells->has_empty)
        write_line(cells, subject->has_range ? ". nothing in the visible range"
                          : subject->pick    ? ". no such operation"
                                             : ". no traffic");
    if (cells->has_unknown)
        write_line(cells, subject->is_difference
                              ? "? one side does not have this figure"
                              : "? traffic for which the source does not give this figure");
}
