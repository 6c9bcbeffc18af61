/* A paragraph for each rule of advice: its verdict, then its evidence, its cost and what to try. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/render/cell.h"
#include "cli/render/renderer.h"
#include "cli/render/text.h"

enum {
    INDENT = 2,
    LABEL_WIDTH = 7,
    WIDEST_LINE = 110, /* Longer lines of prose are hard to read. */
};

typedef struct {
    const cw_canvas *canvas;
    size_t width;
    bool has_rows;
} findings;

static void *begin(const cw_canvas *canvas)
{
    if (cw_canvas_column(canvas, "rule") == CW_NO_COLUMN)
        return NULL;
    findings *self = cw_alloc(sizeof *self);
    size_t width = canvas->options.terminal.width;
    *self = (findings){canvas, width && width < WIDEST_LINE ? width : WIDEST_LINE, false};
    return self;
}

static const cw_value *cell_of(const findings *self, const cw_value *cells, const char *column)
{
    static const cw_value null = {.type = CW_VALUE_NULL};
    size_t index = cw_canvas_column(self->canvas, column);
    return index == CW_NO_COLUMN ? &null : &cells[index];
}

/* Harmless, and with spaces for underscores. The caller frees it. */
static char *words_of(const findings *self, const cw_value *cells, const char *column)
{
    const cw_value *cell = cell_of(self, cells, column);
    char *words = cw_safe_text(cell->type == CW_VALUE_TEXT ? cell->text : "");
    for (char *c = words; (c = strchr(c, '_'));)
        *c = ' ';
    return words;
}

static void write_heading(const findings *self, const cw_value *cells)
{
    const cw_terminal *terminal = &self->canvas->options.terminal;
    char *rule = words_of(self, cells, "rule"), *link_class = words_of(self, cells, "class");
    char *status = words_of(self, cells, "status");
    bool is_found = strcmp(status, "found") == 0;
    rule[0] = (char)toupper((unsigned char)rule[0]);
    cw_style_begin(terminal, is_found ? "1;33" : CW_STYLE_BOLD);
    fprintf(terminal->stream, *link_class ? "%s (%s)" : "%s%s", rule, link_class);
    if (strcmp(status, "info") != 0)
        fprintf(terminal->stream, ": %s", is_found ? "FOUND" : status);
    cw_style_end(terminal);
    fputc('\n', terminal->stream);
    free(rule);
    free(link_class);
    free(status);
}

static void write_part(const findings *self, const char *label, const cw_value *value)
{
    if (value->type == CW_VALUE_NULL || (value->type == CW_VALUE_LIST && !value->count))
        return;
    const cw_terminal *terminal = &self->canvas->options.terminal;
    size_t indent = INDENT + (label ? LABEL_WIDTH : 0);
    cw_array text = {0};
    cw_cell_add(&text, value, "", 0);
    char *line = cw_text_finish(&text);
    cw_style_begin(terminal, CW_STYLE_FAINT);
    fprintf(terminal->stream, "%*s%-*s", INDENT, "", (int)(indent - INDENT), label ? label : "");
    cw_style_end(terminal);
    cw_write_wrapped(terminal->stream, line, indent, indent, self->width);
    free(line);
}

/* So that an operation fits a line. JSON has the rest. */
static bool is_shown(const cw_value *field)
{
    return field->type != CW_VALUE_NULL && field->key && strcmp(field->key, "group") != 0 &&
           strcmp(field->key, "seq") != 0 && strcmp(field->key, "time_ms") != 0;
}

static void write_operator(const findings *self, const char *label, const cw_value *object)
{
    cw_array fields = {0};
    for (size_t i = 0; object->type == CW_VALUE_OBJECT && i < object->count; i++) {
        if (is_shown(&object->items[i]))
            *CW_PUSH(&fields, cw_value) = object->items[i];
    }
    cw_value shown = cw_object(fields.items, fields.count);
    write_part(self, label, &shown);
    cw_array_free(&fields);
}

static void row(void *state, const cw_value *cells)
{
    findings *self = state;
    fputs(self->has_rows ? "\n" : "", self->canvas->options.terminal.stream);
    self->has_rows = true;
    write_heading(self, cells);
    write_part(self, NULL, cell_of(self, cells, "evidence"));
    write_part(self, "Ranks", cell_of(self, cells, "ranks"));
    const cw_value *operators = cell_of(self, cells, "operators");
    for (size_t i = 0; operators->type == CW_VALUE_LIST && i < operators->count; i++)
        write_operator(self, i ? "" : "Worst", &operators->items[i]);
    write_part(self, "Cost", cell_of(self, cells, "cost"));
    write_part(self, "Try", cell_of(self, cells, "suggestion"));
}

static void finish(void *state)
{
    (void)state;
}

const cw_renderer cw_findings_renderer = {begin, row, finish, free};
