/* CSV after RFC 4180. */
#include <stdlib.h>
#include <string.h>

#include "cli/render/renderer.h"
#include "cli/render/text.h"
#include "common/json_sink.h"

typedef struct {
    const cw_canvas *canvas;
    cw_array field; /* Scratch. */
    cw_array line;
} csv;

/* Spreadsheets pass over leading spaces before they look for a formula. */
static bool looks_like_formula(const char *text)
{
    text += strspn(text, " \n");
    return *text && strchr("=+-@\t\r", *text);
}

/* Line breaks and tabs are data in CSV; other controls are spelt out, as in a table. */
static void add_text(cw_array *field, const char *text)
{
    if (looks_like_formula(text))
        cw_text_add(field, "'");
    char *copy = cw_strdup(text);
    for (char *part = copy; *part;) {
        char *end = part + strcspn(part, "\r\n\t"), kept = *end;
        *end = '\0';
        cw_text_add_safely(field, part);
        cw_array_append(field, &kept, kept ? 1 : 0);
        part = kept ? end + 1 : end;
    }
    free(copy);
}

static void add_quoted(cw_array *line, const char *text)
{
    *CW_PUSH(line, char) = '"';
    for (; *text; text++) {
        if (*text == '"')
            *CW_PUSH(line, char) = '"';
        *CW_PUSH(line, char) = *text;
    }
    *CW_PUSH(line, char) = '"';
}

static void add_cell(csv *self, size_t column, const cw_value *cell)
{
    if (column)
        cw_text_add(&self->line, ",");
    if (cell->type == CW_VALUE_NULL)
        return;
    self->field.count = 0;
    if (cell->type == CW_VALUE_TEXT)
        add_text(&self->field, cell->text);
    else
        cw_json_append(&self->field, cell);
    *CW_PUSH(&self->field, char) = '\0';
    const char *text = self->field.items;
    /* Empty text is quoted to tell it from null. Some locales split fields at ';' or a tab. */
    (!*text || strpbrk(text, ",\";\t\r\n") ? add_quoted : cw_text_add)(&self->line, text);
}

static void end_line(csv *self)
{
    cw_text_add(&self->line, "\r\n");
    fwrite(self->line.items, 1, self->line.count, self->canvas->options.terminal.stream);
    self->line.count = 0;
}

static void *begin(const cw_canvas *canvas)
{
    csv *self = cw_alloc(sizeof *self);
    self->canvas = canvas;
    for (size_t i = 0; i < canvas->column_count; i++) {
        cw_value name = cw_text(canvas->columns[i].name);
        add_cell(self, i, &name);
    }
    end_line(self);
    return self;
}

static void row(void *state, const cw_value *cells)
{
    csv *self = state;
    for (size_t i = 0; i < self->canvas->column_count; i++)
        add_cell(self, i, &cells[i]);
    end_line(self);
}

static void finish(void *state)
{
    (void)state;
}

static void release(void *state)
{
    csv *self = state;
    cw_array_free(&self->field);
    cw_array_free(&self->line);
    free(self);
}

const cw_renderer cw_csv_renderer = {begin, row, finish, release};
