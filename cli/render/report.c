/* Lines of prose under headings. The first section is the verdict. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/render/renderer.h"
#include "cli/render/text.h"

enum {
    INDENT = 2,
    HANGING_INDENT = 4,
};

typedef struct {
    const cw_terminal *terminal;
    size_t section_column;
    size_t text_column;
    char *section; /* NULL before the first. */
    size_t section_count;
} report;

static void *begin(const cw_canvas *canvas)
{
    report found = {
        .terminal = &canvas->options.terminal,
        .section_column = cw_canvas_column(canvas, "section"),
        .text_column = cw_canvas_column(canvas, "text"),
    };
    if (found.section_column == CW_NO_COLUMN || found.text_column == CW_NO_COLUMN)
        return NULL;
    return memcpy(cw_alloc(sizeof found), &found, sizeof found);
}

static void start_section(report *self, const char *section)
{
    free(self->section);
    self->section = cw_strdup(section);
    bool is_verdict = ++self->section_count == 1;
    char *heading = cw_safe_text(section);
    /* Capitals mark the verdict where there is no bold type. */
    for (char *c = heading; *c && (c == heading || is_verdict); c++)
        *c = (char)toupper((unsigned char)*c);
    fputs(is_verdict ? "" : "\n", self->terminal->stream);
    cw_style_begin(self->terminal, CW_STYLE_HEADING);
    fputs(heading, self->terminal->stream);
    cw_style_end(self->terminal);
    fputc('\n', self->terminal->stream);
    free(heading);
}

static void row(void *state, const cw_value *cells)
{
    report *self = state;
    const char *section = cw_cell_text(cells, self->section_column);
    const char *text = cw_cell_text(cells, self->text_column);
    if (section && (!self->section || strcmp(section, self->section) != 0))
        start_section(self, section);
    if (!text)
        return;
    char *line = cw_safe_text(text);
    if (self->section_count == 1)
        cw_style_begin(self->terminal, CW_STYLE_BOLD);
    cw_write_spaces(self->terminal->stream, INDENT);
    cw_write_wrapped(self->terminal->stream, line, INDENT, HANGING_INDENT, self->terminal->width);
    if (self->section_count == 1)
        cw_style_end(self->terminal);
    free(line);
}

static void finish(void *state)
{
    (void)state;
}

static void release(void *state)
{
    report *self = state;
    free(self->section);
    free(self);
}

const cw_renderer cw_report_renderer = {begin, row, finish, release};
