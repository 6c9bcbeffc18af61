/* Sections of sentences, and of figures side by side in columns that all sections share. */
#include <stdlib.h>
#include <string.h>

#include "cli/render/cell.h"
#include "cli/render/renderer.h"
#include "cli/render/text.h"

enum {
    INDENT = 2,
    HANGING_INDENT = 4,
    GAP = 2,
    FIGURES = 5,
    TITLED_FIGURES = 3,
    NARROWEST_NAME = 12,
    WIDEST_NAME = 48,
};

static const char *const titles[FIGURES] = {"baseline", "job", "change", "", ""};

/* All its text is harmless. */
typedef struct {
    char *heading; /* Only on the first line of a section. */
    char *name;    /* NULL for a sentence, which has nothing but `text`. */
    char *figures[FIGURES];
    char *text;
} line;

typedef struct {
    const cw_canvas *canvas;
    cw_array lines;
    char *section;
    size_t section_count;
    size_t name_width, widths[FIGURES];
} comparison;

static void *begin(const cw_canvas *canvas)
{
    if (cw_canvas_column(canvas, "section") == CW_NO_COLUMN)
        return NULL;
    comparison *self = cw_alloc(sizeof *self);
    self->canvas = canvas;
    return self;
}

static const char *text_in(const comparison *self, const cw_value *cells, const char *column)
{
    return cw_cell_text(cells, cw_canvas_column(self->canvas, column));
}

static double number_in(const comparison *self, const cw_value *cells, const char *column)
{
    return cw_cell_number(cells, cw_canvas_column(self->canvas, column));
}

static char *figure_text(double value, int decimals, bool is_change, const char *unit)
{
    cw_array text = {0};
    if (fabs(value) < pow(10, -decimals) / 2 && is_change)
        value = 0;
    cw_text_add(&text, is_change && value > 0 ? "+" : "");
    cw_value cell = cw_real(value);
    cw_cell_add(&text, &cell, "", decimals);
    cw_text_add_safely(&text, isnan(value) ? "" : unit);
    return cw_text_finish(&text);
}

static void read_figures(comparison *self, const cw_value *cells, const char *unit, line *added)
{
    double baseline = number_in(self, cells, "baseline_value");
    double value = number_in(self, cells, "value");
    int decimals = strcmp(unit, "ops") == 0 ? 1 : cw_decimals_for(unit, fmax(baseline, value));
    added->figures[0] = figure_text(baseline, decimals, false, "");
    added->figures[1] = figure_text(value, decimals, false, "");
    added->figures[2] = figure_text(value - baseline, decimals, true, "");
    added->figures[3] = cw_safe_text(unit);
    double percent = number_in(self, cells, "diff_percent");
    added->figures[4] = isnan(percent) ? cw_strdup("") : figure_text(percent, 1, true, "%");
}

static char *heading_of(const comparison *self, const cw_value *cells)
{
    const char *per = text_in(self, cells, "per");
    bool is_ranks = strcmp(self->section, "Ranks") == 0;
    char *heading = cw_format("%s%s%s%s", self->section, is_ranks ? " outside communication" : "",
                              per ? ", per " : "", per ? per : "");
    char *safe = cw_safe_text(self->section_count == 1 ? "VERDICT" : heading);
    free(heading);
    return safe;
}

static void row(void *state, const cw_value *cells)
{
    comparison *self = state;
    const char *section = text_in(self, cells, "section"), *name = text_in(self, cells, "name");
    const char *unit = text_in(self, cells, "unit"), *text = text_in(self, cells, "text");
    line *added = CW_PUSH(&self->lines, line);
    *added = (line){.text = cw_safe_text(text ? text : "")};
    if (section && (!self->section || strcmp(section, self->section) != 0)) {
        free(self->section);
        self->section = cw_strdup(section);
        self->section_count++;
        added->heading = heading_of(self, cells);
    }
    if (!unit || !name || self->section_count == 1)
        return;
    added->name = cw_safe_text(name);
    read_figures(self, cells, unit, added);
}

static void lay_out(comparison *self)
{
    CW_EACH (const line, each, &self->lines) {
        if (!each->name)
            continue;
        self->name_width = cw_wider(self->name_width, cw_text_width(each->name));
        if (each->heading)
            self->name_width = cw_wider(self->name_width, cw_text_width(each->heading) - INDENT);
        for (size_t i = 0; i < FIGURES; i++)
            self->widths[i] =
                cw_wider(self->widths[i], cw_wider(strlen(titles[i]), strlen(each->figures[i])));
    }
    int64_t room = (int64_t)self->canvas->options.terminal.width - INDENT;
    for (size_t i = 0; i < FIGURES; i++)
        room -= GAP + (int64_t)self->widths[i];
    int64_t most =
        self->canvas->options.terminal.width ? cw_max(room, NARROWEST_NAME) : WIDEST_NAME;
    self->name_width = (size_t)cw_min((int64_t)self->name_width, cw_min(most, WIDEST_NAME));
}

/* A name that is too long keeps its line to itself, for an id must be seen whole. */
static void write_figures(const comparison *self, size_t at, const char *const *figures,
                          size_t count)
{
    FILE *stream = self->canvas->options.terminal.stream;
    if (at > INDENT + self->name_width) {
        fputc('\n', stream);
        at = 0;
    }
    cw_write_spaces(stream, INDENT + self->name_width - at);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%*s", (int)(GAP + self->widths[i]), figures[i]);
}

static void write_heading(const comparison *self, const line *first, bool with_titles)
{
    const cw_terminal *terminal = &self->canvas->options.terminal;
    fputs(first == self->lines.items ? "" : "\n", terminal->stream);
    cw_style_begin(terminal, CW_STYLE_HEADING);
    fputs(first->heading, terminal->stream);
    cw_style_end(terminal);
    if (with_titles)
        write_figures(self, cw_text_width(first->heading), titles, TITLED_FIGURES);
    fputc('\n', terminal->stream);
}

static void write_line(const comparison *self, const line *each, bool is_verdict)
{
    const cw_terminal *terminal = &self->canvas->options.terminal;
    cw_write_spaces(terminal->stream, INDENT);
    if (!each->name) {
        cw_style_begin(terminal, is_verdict ? CW_STYLE_BOLD : "0");
        cw_write_wrapped(terminal->stream, each->text, INDENT, HANGING_INDENT, terminal->width);
        cw_style_end(terminal);
        return;
    }
    fputs(each->name, terminal->stream);
    size_t end = INDENT + self->name_width + GAP + cw_text_width(each->text);
    for (size_t i = 0; i < FIGURES; i++)
        end += GAP + self->widths[i];
    bool fits = *each->text && (!terminal->width || end <= terminal->width);
    write_figures(self, INDENT + cw_text_width(each->name), (const char *const *)each->figures,
                  fits || *each->figures[FIGURES - 1] ? FIGURES : FIGURES - 1);
    fputs(fits ? "  " : "\n", terminal->stream);
    if (!*each->text)
        return;
    size_t indent = fits ? 0 : HANGING_INDENT + INDENT;
    cw_write_spaces(terminal->stream, indent);
    cw_write_wrapped(terminal->stream, each->text, indent, indent, terminal->width);
}

static void finish(void *state)
{
    comparison *self = state;
    lay_out(self);
    size_t sections = 0;
    CW_EACH (const line, each, &self->lines) {
        if (each->heading) {
            write_heading(self, each, each->name != NULL);
            sections++;
        }
        write_line(self, each, sections == 1);
    }
}

static void release(void *state)
{
    comparison *self = state;
    CW_EACH (line, each, &self->lines) {
        free(each->heading);
        free(each->name);
        free(each->text);
        for (size_t i = 0; i < FIGURES; i++)
            free(each->figures[i]);
    }
    cw_array_free(&self->lines);
    free(self->section);
    free(self);
}

const cw_renderer cw_comparison_renderer = {begin, row, finish, release};
