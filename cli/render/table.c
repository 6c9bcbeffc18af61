/* Aligned columns. The first rows are held back to choose widths and decimals, and later ones pass
 * straight through, so memory is bounded. A later cell that is too wide widens its column from
 * there on: nothing is ever cut. */
#include <stdlib.h>
#include <string.h>

#include "cli/render/cell.h"
#include "cli/render/renderer.h"
#include "cli/render/text.h"

enum {
    SAMPLE_ROWS = 4096,
    SAMPLE_BYTES = 8 << 20,
    GAP = 2,
    WIDEST_COLUMN = 64, /* A cell beyond this shifts the rest of its own row only. */
};

typedef struct {
    char *title; /* The name without its unit. */
    char *unit;
    bool wanted; /* False for a wide column without --wide. */
    bool shown;
    bool right_aligned;
    bool has_cell;    /* Something other than null or details was seen. */
    bool has_details; /* Such a column is lines under each row instead. */
    double largest;
    double smallest; /* Of the reals that are not 0; 0 if there is none. */
    int decimals;
    size_t width;
} table_column;

/* Numbers wait for their column's decimals. Anything else is text already. */
typedef struct {
    cw_value number;
    char *text;
    bool is_details;
} held_cell;

typedef struct {
    const cw_canvas *canvas;
    table_column *columns;
    cw_array held; /* Of held_cell, row after row. */
    size_t held_bytes;
    bool laid_out;
} table;

static void *begin(const cw_canvas *canvas)
{
    table *self = cw_alloc(sizeof *self);
    self->canvas = canvas;
    self->columns = cw_alloc((canvas->column_count + 1) * sizeof *self->columns);
    for (size_t i = 0; i < canvas->column_count; i++) {
        const cw_column *from = &canvas->columns[i];
        table_column *column = &self->columns[i];
        bool is_time = strcmp(from->unit, "time") == 0;
        column->title = cw_safe_text(from->name);
        column->unit = cw_safe_text(is_time ? "" : from->unit);
        const char *named_unit;
        size_t stem = cw_name_stem(column->title, &named_unit);
        if (strcmp(named_unit, from->unit) == 0)
            column->title[stem] = '\0';
        column->wanted = !from->wide || canvas->options.wide;
        column->right_aligned =
            !is_time && (from->type == CW_VALUE_INT || from->type == CW_VALUE_REAL);
    }
    return self;
}

static void note_real(table_column *column, double magnitude)
{
    column->largest = fmax(column->largest, magnitude);
    if (magnitude > 0 && (column->smallest == 0 || magnitude < column->smallest))
        column->smallest = magnitude;
}

static void hold(table *self, size_t index, const cw_value *value)
{
    table_column *column = &self->columns[index];
    held_cell *cell = CW_PUSH(&self->held, held_cell);
    *cell = (held_cell){0};
    if (!column->wanted || value->type == CW_VALUE_NULL)
        return;
    cell->is_details = cw_cell_has_details(value);
    column->has_details |= cell->is_details;
    column->has_cell |= !cell->is_details && (value->type != CW_VALUE_LIST || value->count);
    if (value->type == CW_VALUE_REAL) {
        cell->number = *value;
        note_real(column, fabs(value->real));
        return;
    }
    cw_array text = {0};
    if (cell->is_details)
        cw_cell_add_details(&text, value);
    else
        cw_cell_add(&text, value, self->canvas->columns[index].unit, 0);
    self->held_bytes += text.count;
    cell->text = cw_text_finish(&text);
}

static const char *text_of(const table_column *column, held_cell *cell)
{
    if (cell->is_details)
        return "";
    if (!cell->text) {
        cw_array text = {0};
        cw_cell_add(&text, &cell->number, column->unit, column->decimals);
        cell->text = cw_text_finish(&text);
    }
    return cell->text;
}

static size_t widen(table_column *column, const char *text)
{
    size_t width = cw_text_width(text);
    if (width > column->width && width <= WIDEST_COLUMN)
        column->width = width;
    return width;
}

/* `owed` counts spaces that are written only if something follows, so that no line ends in any. */
static void write_cell(FILE *stream, table_column *column, const char *text, size_t *owed)
{
    size_t width = widen(column, text);
    size_t padding = column->width > width ? column->width - width : 0;
    *owed += column->right_aligned ? padding : 0;
    if (*text) {
        cw_write_spaces(stream, *owed);
        fputs(text, stream);
        *owed = 0;
    }
    *owed += GAP + (column->right_aligned ? 0 : padding);
}

static void write_heading(table *self, bool units)
{
    const cw_terminal *terminal = &self->canvas->options.terminal;
    size_t owed = 0;
    cw_style_begin(terminal, units ? CW_STYLE_FAINT : CW_STYLE_BOLD);
    for (size_t i = 0; i < self->canvas->column_count; i++) {
        table_column *column = &self->columns[i];
        if (column->shown)
            write_cell(terminal->stream, column, units ? column->unit : column->title, &owed);
    }
    cw_style_end(terminal);
    fputc('\n', terminal->stream);
}

/* `complete` says that the held rows are all there are, so that an empty column stays empty. */
static void lay_out(table *self, bool complete)
{
    size_t count = self->canvas->column_count;
    bool has_units = false;
    for (size_t i = 0; i < count; i++) {
        table_column *column = &self->columns[i];
        bool needless = column->has_details || (complete && !self->canvas->options.wide);
        column->shown = column->wanted && (column->has_cell || !needless);
        column->decimals =
            cw_decimals_between(self->canvas->columns[i].unit, column->smallest, column->largest);
        widen(column, column->title);
        widen(column, column->unit);
        for (size_t at = i; column->shown && at < self->held.count; at += count)
            widen(column, text_of(column, CW_AT(&self->held, held_cell, at)));
        has_units |= column->shown && *column->unit;
    }
    write_heading(self, false);
    if (has_units)
        write_heading(self, true);
    self->laid_out = true;
}

static void write_row(table *self, held_cell *cells)
{
    FILE *stream = self->canvas->options.terminal.stream;
    size_t owed = 0;
    for (size_t i = 0; i < self->canvas->column_count; i++) {
        if (self->columns[i].shown)
            write_cell(stream, &self->columns[i], text_of(&self->columns[i], &cells[i]), &owed);
    }
    fputc('\n', stream);
    for (size_t i = 0; i < self->canvas->column_count; i++) {
        if (cells[i].is_details)
            fputs(cells[i].text, stream);
    }
}

static void forget_held(table *self)
{
    CW_EACH (held_cell, cell, &self->held)
        free(cell->text);
    self->held.count = 0;
}

static void write_held(table *self, bool complete)
{
    if (!self->laid_out)
        lay_out(self, complete);
    for (size_t at = 0; at < self->held.count; at += self->canvas->column_count)
        write_row(self, CW_AT(&self->held, held_cell, at));
    forget_held(self);
}

static void row(void *state, const cw_value *cells)
{
    table *self = state;
    size_t count = self->canvas->column_count;
    for (size_t i = 0; i < count; i++)
        hold(self, i, &cells[i]);
    if (self->laid_out || self->held.count >= SAMPLE_ROWS * count ||
        self->held_bytes >= SAMPLE_BYTES)
        write_held(self, false);
}

static void finish(void *state)
{
    write_held(state, true);
}

static void release(void *state)
{
    table *self = state;
    forget_held(self);
    cw_array_free(&self->held);
    for (size_t i = 0; i < self->canvas->column_count; i++) {
        free(self->columns[i].title);
        free(self->columns[i].unit);
    }
    free(self->columns);
    free(self);
}

const cw_renderer cw_table_renderer = {begin, row, finish, release};
